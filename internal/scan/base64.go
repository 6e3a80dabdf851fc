package scan

// base64Runs decodes each run of base64 in a stream, in either alphabet and across the line
// breaks that wrap it, raw or in a JSON string. Words decode to noise, in which nothing is found.
type base64Runs struct {
	length  int  // characters in this run
	bits    uint // the latest of them
	escaped bool // the last byte was a backslash
	out     []byte
}

// decode returns the runs in block with a line break after each, valid until the next call.
func (d *base64Runs) decode(block []byte) []byte {
	const shortestLine = 60
	d.out = d.out[:0]
	for _, b := range block {
		lineBreak := b == '\n' || b == '\r' || d.escaped && (b == 'n' || b == 'r')
		d.escaped = b == '\\'
		switch value, ok := base64Value(b); {
		case d.escaped, lineBreak && d.length >= shortestLine && d.length%4 == 0:
		case ok && !lineBreak:
			d.bits, d.length = d.bits<<6|uint(value), d.length+1
			if spare := d.length * 6 % 8; spare < 6 {
				d.out = append(d.out, byte(d.bits>>spare))
			}
		case d.length > 0:
			d.out, d.length = append(d.out, '\n'), 0
		}
	}
	return d.out
}

func base64Value(b byte) (byte, bool) {
	switch {
	case isUpper(b):
		return b - 'A', true
	case isLower(b):
		return b - 'a' + 26, true
	case isDigit(b):
		return b - '0' + 52, true
	case b == '+', b == '-':
		return 62, true
	}
	return 63, b == '/' || b == '_'
}
