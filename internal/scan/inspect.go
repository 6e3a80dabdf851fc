package scan

import (
	"encoding/hex"
	"errors"
	"io"
	"strings"
)

func maskRules() []rule {
	rules := rule{name: apiKeys}.each(builtins()[apiKeys]())
	rules = append(rules, rule{name: privateKeys}.each(tightKeys())...)
	return append(rules, rule{name: passwords}.each(tightPasswords())...)
}

func leakRules() (rules []rule) {
	for _, name := range []string{apiKeys, privateKeys, creditCards, ssn} {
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
		replace(sc.feed([]byte(text[from:min(from+maxBlock, len(text))])))
	}
	replace(sc.finish())
	return masked.String() + text[done:]
}

// Leak returns the name of the first key, card number, SSN or secret of the broker in r, or "".
// It reads r both as it is and URL-decoded, and stops at a finding.
func (c *Compiler) Leak(r io.Reader) (string, error) {
	d := &leakDetector{raw: c.leaks().scanner(), decoded: c.leaks().scanner()}
	defer d.raw.release()
	defer d.decoded.release()
	if err := eachBlock(r, d.feed); err != nil {
		return "", err
	}
	d.note(d.raw.finish())
	d.note(d.decoded.feed(d.pending))
	d.note(d.decoded.finish())
	return d.name, nil
}

type leakDetector struct {
	raw, decoded *scanner
	pending      []byte // the start of an escape that the last block cut
	name         string
}

func (d *leakDetector) feed(block []byte) (more bool) {
	d.note(d.raw.feed(block))
	text := append(d.pending, block...)
	size, rest := unescape(text)
	d.note(d.decoded.feed(text[:size]))
	d.pending = append(text[:0], rest...)
	return d.name == ""
}

func (d *leakDetector) note(found []span) {
	if d.name == "" && len(found) > 0 {
		d.name = found[0].rule.name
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
