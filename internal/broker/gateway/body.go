package gateway

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"slices"
	"strings"

	"wardgate/internal/api"
)

// maxFieldName is longer than any spelling of a name that [checkField] knows.
const maxFieldName = 128

// Content returns r's body as the upstream will read it, decompressed. It fails, at once or in
// Read, with an *api.Error.
func (r *Request) Content(body io.Reader) (io.Reader, error) {
	codings := r.Header.Values("Content-Encoding")
	if codings == nil {
		return body, nil
	}
	plain, err := decompress(body, codings)
	if err != nil {
		return nil, errUnreadable()
	}
	return &content{plain: plain}, nil
}

func errUnreadable() error {
	return badRequest("the body cannot be checked: send it uncompressed, "+
		"or as valid gzip or deflate of at most %d MiB unpacked", api.MaxBody>>20)
}

type content struct {
	plain io.Reader
	size  int
}

func (c *content) Read(p []byte) (int, error) {
	n, err := c.plain.Read(p)
	c.size += n
	if c.size > api.MaxBody || err != nil && !errors.Is(err, io.EOF) {
		return n, errUnreadable()
	}
	return n, err
}

// CheckBody refuses a POST with a field by which frameworks such as Rails and Laravel replace the method.
func (r *Request) CheckBody(body io.Reader) error {
	if r.Method != http.MethodPost {
		return nil
	}
	if len(r.Header.Values("Content-Type")) > 1 {
		return badRequest("the request has more than one Content-Type")
	}
	contentType := r.Header.Get("Content-Type")
	var check func(io.Reader) error
	kind := strings.ToLower(strings.TrimSpace(contentType))
	switch {
	case kind == "", strings.HasPrefix(kind, "application/x-www-form-urlencoded"):
		check = checkForm
	case strings.HasPrefix(kind, "multipart/"):
		check = func(body io.Reader) error { return checkParts(body, contentType) }
	case strings.Contains(kind, "/json"), strings.Contains(kind, "+json"):
		check = checkJSON
	default:
		return nil
	}
	body, err := r.Content(body)
	if err != nil {
		return err
	}
	return check(body)
}

// checkField takes the decoded name of a field in a query or a body. PHP skips a name's leading
// spaces, ends it at a NUL, and reads a dot as an underscore.
func checkField(name string) error {
	name, _, _ = strings.Cut(strings.TrimLeft(name, " +"), "\x00")
	if overrides(strings.ReplaceAll(name, ".", "_")) {
		return badRequest("the field %q could change the method or the path after the check; send the real ones", name)
	}
	return nil
}

// checkForm looks at the names in a URL-encoded body.
func checkForm(form io.Reader) error {
	var name []byte
	inName := true
	return eachByte(form, func(c byte) error {
		switch {
		case c == '&' || c == ';':
			name, inName = name[:0], true
		case !inName:
		case c == '=':
			inName = false
			return checkField(unescape(string(name)))
		case len(name) < maxFieldName:
			name = append(name, c)
			if slices.Contains([]string{" ", "+", "%20"}, string(name)) {
				name = name[:0]
			}
		}
		return nil
	})
}

// checkJSON looks at the keys of the outermost object. A decoder would hold each value in memory.
func checkJSON(document io.Reader) error {
	var text []byte // the start of the last string
	var depth int
	var inString, escaped bool
	return eachByte(document, func(c byte) error {
		switch {
		case inString:
			if len(text) < maxFieldName {
				text = append(text, c)
			}
			inString = escaped || c != '"'
			escaped = !escaped && c == '\\'
		case c == '"':
			text, inString = append(text[:0], c), true
		case c == '{':
			depth++
		case c == '}':
			depth--
		case c == ':' && depth == 1:
			var key string
			if json.Unmarshal(text, &key) == nil {
				return checkField(key)
			}
		}
		return nil
	})
}

func checkParts(body io.Reader, contentType string) error {
	_, params, _ := mime.ParseMediaType(contentType) // with no boundary, NextRawPart fails
	parts := multipart.NewReader(body, params["boundary"])
	for {
		part, err := parts.NextRawPart()
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is a body that ends too soon
			return nil
		}
		var disposition map[string]string
		if err == nil && part.Header.Get("Content-Disposition") != "" {
			_, disposition, err = mime.ParseMediaType(part.Header.Get("Content-Disposition"))
		}
		if err != nil {
			return badRequest("the body cannot be checked: it is not the multipart body that its Content-Type names")
		}
		if err := checkField(disposition["name"]); err != nil {
			return err
		}
	}
}

// eachByte passes r to use, until either fails.
func eachByte(r io.Reader, use func(byte) error) error {
	buffered := bufio.NewReaderSize(r, 1024)
	for {
		c, err := buffered.ReadByte()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = use(c)
		}
		if err != nil {
			return err
		}
	}
}
