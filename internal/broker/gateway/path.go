package gateway

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxDecodings is how many times the servers behind an upstream are assumed to decode one path.
const maxDecodings = 3

func unreserved(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '-' || c == '.' ||
		c == '_' || c == '~'
}

// canonicalPath returns the one spelling of an escaped path that is both matched and sent: escaped
// letters are decoded, dot segments resolved and repeated slashes joined. %2F and a last slash stay.
func canonicalPath(raw string) (string, error) {
	if raw != "" && raw[0] != '/' {
		return "", errors.New("must start with /")
	}
	escaped, err := normalizeEscapes(raw)
	if err != nil {
		return "", err
	}
	segments := make([]string, 0, 8)
	directory := false
	for segment := range strings.SplitSeq(escaped, "/") {
		directory = segment == "" || segment == "." || segment == ".."
		switch {
		case segment == ".." && len(segments) == 0:
			return "", errors.New("has a .. that climbs out of the endpoint")
		case segment == "..":
			segments = segments[:len(segments)-1]
		case !directory:
			if err := checkSegment(segment); err != nil {
				return "", err
			}
			segments = append(segments, segment)
		}
	}
	if directory {
		segments = append(segments, "")
	}
	return "/" + strings.Join(segments, "/"), nil
}

// normalizeEscapes decodes unreserved bytes, and escapes in upper case those that a path cannot
// hold. A delimiter such as ":" keeps the form it came in, since the two may differ upstream.
func normalizeEscapes(raw string) (string, error) {
	out := make([]byte, 0, len(raw))
	for i := 0; i < len(raw); i++ {
		c := raw[i]
		plain := strings.IndexByte("/!$&'()*+,;=:@", c) >= 0
		if c == '%' {
			decoded, err := url.PathUnescape(raw[i:min(i+3, len(raw))])
			if err != nil {
				return "", errors.New("has a % that is not followed by two hex digits; write %25")
			}
			c, i = decoded[0], i+2
		}
		if plain || unreserved(c) {
			out = append(out, c)
		} else {
			out = fmt.Appendf(out, "%%%02X", c)
		}
	}
	return string(out), nil
}

// checkSegment refuses a segment that some servers would read as a step to another directory.
func checkSegment(segment string) error {
	if !strings.ContainsAny(segment, "%;") {
		return nil
	}
	if text := unescape(segment); !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
		return errors.New("holds a control character, or bytes that are not UTF-8")
	}
	if segment[0] == ';' {
		return errors.New("has a segment with parameters and no name")
	}
	for _, reading := range otherReadings(segment) {
		if slices.ContainsFunc(strings.Split(reading, "/"), isDots) {
			return fmt.Errorf("hides a dot segment in %.80q", segment)
		}
	}
	return nil
}

func isDots(segment string) bool {
	segment = strings.TrimSpace(segment)
	return segment == "." || segment == ".."
}

// unescape decodes as lenient servers do: a % that starts no escape stays.
func unescape(text string) string {
	var out strings.Builder
	for {
		i := strings.IndexByte(text, '%')
		if i < 0 || i+3 > len(text) {
			return out.String() + text
		}
		out.WriteString(text[:i])
		if decoded, err := url.PathUnescape(text[i : i+3]); err == nil {
			out.WriteString(decoded)
			text = text[i+3:]
		} else {
			out.WriteByte('%')
			text = text[i+1:]
		}
	}
}

// otherReadings lists what else an upstream may take a canonical path for: it may decode %2F, decode
// more than once, read a backslash as a slash, and cut off parameters before or after decoding.
func otherReadings(path string) []string {
	if !strings.ContainsAny(path, "%;") {
		return nil
	}
	var readings []string
	for _, text := range []string{path, cutParameters(path)} {
		for range maxDecodings {
			text = unescape(text)
			slashed := strings.ReplaceAll(text, `\`, "/")
			readings = append(readings, joinSlashes(slashed), joinSlashes(cutParameters(slashed)))
		}
	}
	slices.Sort(readings)
	return slices.Compact(readings)
}

func cutParameters(path string) string {
	segments := strings.Split(path, "/")
	for i, segment := range segments {
		segments[i], _, _ = strings.Cut(segment, ";")
	}
	return strings.Join(segments, "/")
}

func joinSlashes(path string) string {
	for strings.Contains(path, "//") {
		path = strings.ReplaceAll(path, "//", "/")
	}
	return path
}
