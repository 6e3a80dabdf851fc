package curl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"wardgate/internal/api"
	"wardgate/internal/version"
)

const formData = "multipart/form-data"

// request is what the flags ask for.
type request struct {
	method      string
	url         *url.URL
	header      http.Header // a name with no values is not sent, not even by default
	body        body
	contentType string // the body's own; header wins over it
	jsonAsForm  bool   // the body looks like JSON and is labelled a form
}

func (c *Command) build(server *url.URL, in *inputs) (r request, err error) {
	r.method = http.MethodGet
	if r.url, err = c.resolve(server); err != nil {
		return r, err
	}
	if r.header, err = parseHeaders(c.headers, in); err != nil {
		return r, err
	}
	if c.data != nil {
		err = r.addData(c.data, c.get, in)
	}
	switch {
	case err != nil:
	case c.form != nil:
		err = r.addForm(c.form, in)
	case c.upload != "":
		err = r.addUpload(c.upload, in)
	case c.head:
		r.method = http.MethodHead
	}
	r.method = cmp.Or(c.method, r.method)
	r.setDefault("Accept", "*/*")
	r.setDefault("User-Agent", "wardgate-cli/"+version.String())
	return r, cmp.Or(err, checkSize(r.body.size()))
}

func (r *request) setDefault(name, value string) {
	if _, given := r.header[name]; !given {
		r.header.Set(name, value)
	}
}

func (r *request) addData(items []item, asQuery bool, in *inputs) error {
	data, err := joinData(items, in)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(items, func(i item) bool { return i.flag == "json" }) {
		r.setDefault("Content-Type", "application/json")
		r.setDefault("Accept", "application/json")
	}
	if !asQuery {
		r.method = http.MethodPost
		r.body = data
		r.contentType = "application/x-www-form-urlencoded"
		r.jsonAsForm = r.header["Content-Type"] == nil && looksLikeJSON(data)
		return nil
	}
	query, err := data.text()
	if r.url.RawQuery != "" && query != "" {
		r.url.RawQuery += "&"
	}
	r.url.RawQuery += api.LowerEscapes(api.Escape(query, "#"))
	return err
}

func (r *request) addForm(items []item, in *inputs) error {
	contentType, disposition := cmp.Or(r.header.Get("Content-Type"), formData), "form-data"
	if !strings.HasPrefix(strings.ToLower(contentType), formData) {
		disposition = "attachment"
	}
	form, boundary, err := joinForm(items, disposition, in)
	r.method = http.MethodPost
	r.body = form
	r.contentType = contentType + "; boundary=" + boundary
	r.header.Del("Content-Type")
	return err
}

// addUpload adds the file's name to a path that ends in a slash.
func (r *request) addUpload(name string, in *inputs) error {
	content, err := in.open(name)
	if err != nil {
		return err
	}
	r.method, r.body = http.MethodPut, body{content}
	if path := r.url.EscapedPath(); name != "-" && strings.HasSuffix(path, "/") {
		r.url.Path += filepath.Base(name)
		r.url.RawPath = path + strings.ReplaceAll(url.QueryEscape(filepath.Base(name)), "+", "%20")
	}
	return nil
}

func (r *request) http(ctx context.Context) (*http.Request, error) {
	req, err := http.NewRequestWithContext(ctx, r.method, r.url.String(), nil)
	if err != nil {
		return nil, err
	}
	if r.contentType != "" {
		req.Header.Set("Content-Type", r.contentType)
	}
	maps.Copy(req.Header, r.header)
	req.ContentLength = r.body.size()
	if req.ContentLength > 0 {
		req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(r.body.reader()), nil }
		req.Body = io.NopCloser(r.body.reader())
	}
	return req, nil
}

// parseHeaders reads the values of -H. "@FILE" stands for the file's lines.
func parseHeaders(values []string, in *inputs) (http.Header, error) {
	header := http.Header{}
	for _, value := range values {
		lines := []string{value}
		if file, ok := strings.CutPrefix(value, "@"); ok {
			content, err := in.readText(file)
			if err != nil {
				return nil, err
			}
			lines = strings.Split(strings.TrimPrefix(content, "\uFEFF"), "\n")
		}
		for _, line := range lines {
			if err := addHeader(header, strings.TrimSpace(line)); err != nil {
				return nil, err
			}
		}
	}
	return header, nil
}

// addHeader reads "Name: value", "Name:" to send none, or "Name;" to send an empty one.
// Its errors do not quote the value, which may be a secret.
func addHeader(header http.Header, line string) error {
	if line == "" {
		return nil
	}
	name, value, colon := strings.Cut(line, ":")
	name, empty := strings.CutSuffix(name, ";")
	name, value = http.CanonicalHeaderKey(name), strings.TrimSpace(value)
	switch {
	case colon == empty || !isToken(name): // a line has either ":" or a last ";"
		return errors.New(`-H takes "Name: value"`)
	case strings.ContainsFunc(value, func(c rune) bool { return c < ' ' && c != '\t' || c == 0x7f }):
		return fmt.Errorf("the value of the header %s holds a line break or another control character", name)
	case name == "Host":
		return fmt.Errorf("the Host header is refused: it would change the destination, and %w", errOtherServer)
	case name == "Authorization", name == "Content-Length", name == "Transfer-Encoding", name == "Expect":
		// These are the transport's to set.
	case value != "" || empty:
		header.Add(name, value)
	case header[name] == nil:
		header[name] = []string{}
	}
	return nil
}
