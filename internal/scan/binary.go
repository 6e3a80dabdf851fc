package scan

import (
	"bytes"
	"unicode/utf8"
)

// binaryCheck finds out whether a stream is something other than text, which is UTF-8 without NUL.
// A stream that ends inside a character, as the output of "head -c" can, is still text.
type binaryCheck struct {
	binary  bool
	partial []byte // the start of a character that the last block cut
}

func (c *binaryCheck) read(block []byte) {
	for len(c.partial) > 0 && len(block) > 0 && !c.binary {
		c.partial = append(c.partial, block[0])
		block = block[1:]
		if utf8.FullRune(c.partial) {
			c.binary = !utf8.Valid(c.partial)
			c.partial = c.partial[:0]
		}
	}
	if c.binary {
		return
	}
	for i := max(0, len(block)-utf8.UTFMax+1); i < len(block); i++ {
		if !utf8.FullRune(block[i:]) {
			c.partial = append(c.partial, block[i:]...)
			block = block[:i]
		}
	}
	c.binary = !utf8.Valid(block) || bytes.IndexByte(block, 0) >= 0
}
