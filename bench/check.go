package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
)

// A check reads an answer to its end, and fails unless it is right.
type check func(io.Reader) error

// exactly compares as it reads, so that a long answer costs the load generator little.
func exactly(want []byte) check {
	buffers := sync.Pool{New: func() any { return new([64 << 10]byte) }}
	return func(answer io.Reader) error {
		buffer := buffers.Get().(*[64 << 10]byte)
		defer buffers.Put(buffer)
		for rest := want; ; {
			n, err := answer.Read(buffer[:])
			if !bytes.HasPrefix(rest, buffer[:n]) {
				return fmt.Errorf("the answer goes wrong after byte %d: %.200q", len(want)-len(rest), buffer[:n])
			}
			if rest = rest[n:]; err == io.EOF && len(rest) == 0 {
				return nil
			} else if err != nil {
				return fmt.Errorf("the answer lacks %d of %d bytes: %w", len(rest), len(want), err)
			}
		}
	}
}

// whole makes a check of a function that needs all of the answer.
func whole(verify func([]byte) error) check {
	return func(answer io.Reader) error {
		data, err := io.ReadAll(answer)
		if err != nil {
			return err
		}
		return verify(data)
	}
}

func containing(want string) check {
	return whole(func(answer []byte) error {
		if !bytes.Contains(answer, []byte(want)) {
			return fmt.Errorf("the answer lacks %q: %.300q", want, answer)
		}
		return nil
	})
}

// replying wants a reply of the JSON API that tells of success, with output that passes stdout.
func replying(stdout check) check {
	return whole(func(answer []byte) error {
		var reply struct {
			Action, Stdout string
			ExitCode       int `json:"exit_code"`
		}
		if err := json.Unmarshal(answer, &reply); err != nil || reply.Action != "allow" || reply.ExitCode != 0 {
			return fmt.Errorf("the action failed: %.300q", answer)
		}
		return stdout(strings.NewReader(reply.Stdout))
	})
}

// filtered wants the original without the token. Filters differ in what else they take for a
// secret, so the first answer is examined, and each later one must be the same.
func filtered(original []byte) check {
	var same atomic.Pointer[check]
	return func(answer io.Reader) error {
		if known := same.Load(); known != nil {
			return (*known)(answer)
		}
		return whole(func(first []byte) error {
			same.Store(new(exactly(first)))
			return onlyRedacted(original, first)
		})(answer)
	}
}

// onlyRedacted fails unless answer is original with markers in place of the token and little else.
func onlyRedacted(original, answer []byte) error {
	if bytes.Contains(answer, []byte(token)) {
		return errors.New("the token was not redacted")
	}
	pieces := bytes.Split(answer, []byte(marker))
	rest := original
	kept := 0
	for _, piece := range pieces {
		var found bool
		if _, rest, found = bytes.Cut(rest, piece); !found {
			return fmt.Errorf("the answer has text that the original lacks: %.200q", piece)
		}
		kept += len(piece)
	}
	if !bytes.HasPrefix(original, pieces[0]) || !bytes.HasSuffix(original, pieces[len(pieces)-1]) ||
		kept < len(original)*98/100 {
		return fmt.Errorf("the answer is cut: it keeps %d of %d bytes", kept, len(original))
	}
	return nil
}
