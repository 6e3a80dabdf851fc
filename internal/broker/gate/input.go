package gate

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/broker/approval"
	"wardgate/internal/broker/spool"
)

// maxBodySilence is how long input that must be read whole may send nothing.
const maxBodySilence = 30 * time.Second

// input is an action's stdin, content or body. It is a stream, read once, until it is spooled.
type input struct {
	stream  io.ReadCloser
	whole   io.ReaderAt // set if all of it is at hand
	size    int64       // exact if whole is set; else what the caller declared, or 0
	spooled *spool.Spool
	peeked  *bufio.Reader
	sum     string // of whole, once digest has made it
}

func newInput(action *Action) input {
	data := action.Bytes
	if action.Content != nil {
		data = []byte(*action.Content)
	}
	if action.Content != nil || action.Bytes != nil {
		return input{whole: bytes.NewReader(data), size: int64(len(data))}
	}
	return input{stream: action.Input, size: action.InputSize}
}

func (in *input) present() bool { return in.whole != nil || in.stream != nil }

func (in *input) close() {
	if in.stream != nil {
		in.stream.Close()
	}
	if in.spooled != nil {
		in.spooled.Close()
	}
}

// check refuses input that is missing, unwanted or said to be too large.
func (in *input) check(toolName string, limit int64) error {
	tool, _ := api.FindTool(toolName)
	switch {
	case in.size > limit:
		return tooLarge(limit)
	case tool.Class == api.ClassWrite && tool.Content != "" && !in.present():
		return api.Usage.Errorf("%s needs content or content_base64: %s", tool.Name, tool.Content)
	case tool.Content == "" && tool.Class != api.ClassExec && in.present():
		return api.Usage.Errorf("%s takes no content", tool.Name)
	}
	return nil
}

func tooLarge(limit int64) error {
	return api.TooLarge.Errorf("refused: the input is larger than the limit of %d bytes; send less at a time", limit)
}

// reader gives the input from its start, or nil if there is none.
func (in *input) reader() io.Reader {
	switch {
	case in.whole != nil:
		return io.NewSectionReader(in.whole, 0, in.size)
	case in.peeked != nil:
		return in.peeked
	case in.stream != nil:
		return in.stream
	}
	return nil
}

// spool reads the stream to its end, so that it can be checked before it is used.
func (in *input) spool(room spool.Room, limit int64) error {
	if in.whole != nil || in.stream == nil {
		return nil
	}
	limit = min(limit, api.MaxBody)
	if in.size > limit {
		return tooLarge(limit)
	}
	in.spooled = spool.New(room, in.size, limit+1)
	silence := time.AfterFunc(maxBodySilence, func() { in.stream.Close() })
	defer silence.Stop()
	var sinkErr error
	size, err := io.CopyBuffer(api.WriterFunc(func(p []byte) (n int, _ error) {
		silence.Stop() // the spool may wait for room
		defer silence.Reset(maxBodySilence)
		n, sinkErr = in.spooled.Write(p)
		return n, sinkErr
	}), io.LimitReader(in.stream, limit+1), make([]byte, bufferFor(in.size)))
	switch {
	case sinkErr != nil:
		return spoolError("did not start: the broker cannot spool the input", sinkErr)
	case err != nil:
		return api.Failed.Errorf("did not start: this action needs all its input first, "+
			"and the input broke off or was silent for %v", maxBodySilence)
	case size > limit:
		return tooLarge(limit)
	}
	in.spooled.End()
	in.whole, in.size = in.spooled, size
	return nil
}

// bufferFor sizes a copy buffer for size bytes, or for a stream if size is not known.
func bufferFor(size int64) int64 {
	const most = 64 << 10
	if size > 0 && size < most {
		return size + 1
	}
	return most
}

// digest is the SHA-256 of spooled input, or "" if there is none.
func (in *input) digest() (string, error) {
	if in.whole == nil || in.sum != "" {
		return in.sum, nil
	}
	hash := sha256.New()
	if _, err := io.CopyBuffer(hash, in.reader(), make([]byte, bufferFor(in.size))); err != nil {
		return "", err
	}
	in.sum = hex.EncodeToString(hash.Sum(nil))
	return in.sum, nil
}

// show puts the start of the input into a view.
func (in *input) show(view *approval.View) error {
	if !in.present() {
		return nil
	}
	start := bufio.NewReaderSize(in.reader(), approval.MaxShown+1)
	if in.whole == nil {
		in.peeked = start
	}
	text, err := start.Peek(approval.MaxShown + 1)
	if err != nil && !errors.Is(err, io.EOF) {
		return api.Failed.Errorf("did not start: the input broke off")
	}
	view.SetBody(text, in.size)
	return nil
}
