package api

import (
	"fmt"
	"net/url"
	"strings"
)

// Escape percent-encodes what a request line cannot hold, and the bytes in also.
func Escape(text, also string) string {
	out := make([]byte, 0, len(text))
	for _, c := range []byte(text) {
		if c <= ' ' || c > '~' || strings.IndexByte(also, c) >= 0 {
			out = fmt.Appendf(out, "%%%02X", c)
		} else {
			out = append(out, c)
		}
	}
	return string(out)
}

// LowerEscapes puts the digits of each URL escape in lower case, as curl writes the query of -G.
func LowerEscapes(text string) string {
	parts := strings.Split(text, "%")
	for i, part := range parts[1:] {
		if _, err := url.QueryUnescape("%" + part); err == nil {
			parts[i+1] = strings.ToLower(part[:2]) + part[2:]
		}
	}
	return strings.Join(parts, "%")
}
