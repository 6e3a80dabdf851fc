package scan

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"errors"
	"io"
	"strings"
)

func maskRules() []rule {
	rules := rule{name: apiKeys}.each(builtins()[apiKeys]())
	rules = append(rules, rule{name: privateKeys}.each(maskedKeys())...)
	return append(rules, rule{name: passwords}.each(maskedPasswords())...)
}

func leakRules() (rules []rule) {
	rules = rule{name: apiKeys}.each(keys())
	for _, name := range []string{privateKeys, creditCards, ssn} {
		rules = append(rules, rule{name: name}.each(builtins()[name]())...)
	}
	return rules
}

// Mask hides keys, passwords and the broker's secrets in text meant for a record, an approver or a model.
// It hides no shell operator except the line breaks within a private key, so mask each segment of
// a line on its own as well, to show an approver every command.
func (c *Compiler) Mask(text string) string {
	sc := c.masking().scanner()
	defer sc.release()
	return sc.mask(text)
}

// mask scans all of text, and returns it with DefaultReplacement in place of each finding.
func (s *scanner) mask(text string) string {
	var masked strings.Builder
	done := 0
	replace := func(found []span) {
		for _, f := range found {
			if f.start >= done {
				masked.WriteString(text[done:f.start])
				masked.WriteString(DefaultReplacement)
			}
			done = max(done, f.end)
		}
	}
	for from := 0; from < len(text); from += maxBlock {
		replace(s.feed([]byte(text[from:min(from+maxBlock, len(text))])))
	}
	replace(s.finish())
	return masked.String() + text[done:]
}

// Leak returns the name of the first key, card number, SSN or secret of the broker in r, or "".
// It reads r as it is and URL-decoded, and the base64 in both, and stops at a finding.
func (c *Compiler) Leak(r io.Reader) (string, error) {
	set := c.leaks()
	raw, decoded := newLeakFinder(set), newLeakFinder(set)
	defer raw.release()
	defer decoded.release()
	// pending is the start of an escape that the last block cut, or a short text that has had none so far.
	var pending []byte
	same := true // decoding has changed nothing, and decoded has been fed nothing
	err := eachBlock(r, func(block []byte) bool {
		raw.feed(block)
		text := append(pending, block...)
		const short = 4 << 10
		same = same && len(text) <= short && !bytes.ContainsAny(block, "%+")
		if same {
			pending = text
			return raw.name == ""
		}
		size, rest := unescape(text)
		decoded.feed(text[:size])
		pending = append(text[:0], rest...)
		return raw.name == "" && decoded.name == ""
	})
	if err != nil {
		return "", err
	}
	if same {
		return raw.finish(), nil
	}
	decoded.feed(pending)
	return cmp.Or(raw.finish(), decoded.finish()), nil
}

// leakFinder looks for a first finding in one text and in the base64 within it.
type leakFinder struct {
	plain, inner *scanner
	base64       base64Runs
	name         string
}

func newLeakFinder(set *ruleset) *leakFinder {
	return &leakFinder{plain: set.scanner(), inner: set.scanner()}
}

func (f *leakFinder) release() {
	f.plain.release()
	f.inner.release()
}

func (f *leakFinder) feed(block []byte) {
	f.note(f.plain.feed(block))
	f.note(f.inner.feed(f.base64.decode(block)))
}

func (f *leakFinder) finish() string {
	f.note(f.plain.finish())
	f.note(f.inner.finish())
	return f.name
}

func (f *leakFinder) note(found []span) {
	if f.name == "" && len(found) > 0 {
		f.name = found[0].rule.name
	}
}

// unescape URL-decodes text in place, up to an unfinished escape, which it returns as rest.
// Unlike url.QueryUnescape it takes any text, and leaves a stray % as it is.
func unescape(text []byte) (size int, rest []byte) {
	for i := 0; i < len(text); i, size = i+1, size+1 {
		switch b := text[i]; {
		case b == '+':
			text[size] = ' '
		case b == '%' && i+2 >= len(text):
			return size, text[i:]
		case b == '%' && isHex(text[i+1]) && isHex(text[i+2]):
			_, _ = hex.Decode(text[size:size+1], text[i+1:i+3]) // both digits were checked
			i += 2
		default:
			text[size] = b
		}
	}
	return size, nil
}

// Score screens the text in r and returns its score and the passage that earned it.
func Score(r io.Reader) (score float64, passage string, err error) {
	sc := screenOnly().scanner()
	defer sc.release()
	if err := eachBlock(r, func(block []byte) bool { sc.feed(block); return true }); err != nil {
		return 0, "", err
	}
	sc.finish()
	return sc.screen.score, sc.screen.passage(), nil
}

// eachBlock passes what it reads from r to use, until that returns false.
func eachBlock(r io.Reader, use func([]byte) bool) error {
	for buf := make([]byte, 512); ; {
		n, err := r.Read(buf)
		if !use(buf[:n]) || errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if n == len(buf) && n < maxBlock {
			buf = make([]byte, 4*n)
		}
	}
}
