package wire

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// MaxHead is the longest head of an HTTP request on a command's connection.
const MaxHead = 128 << 10

// ErrBadHTTP marks a request that servers could read in several ways, or in none.
var ErrBadHTTP = errors.New("not a clear HTTP/1 request")

// HTTPRequest is a request on a command's connection. Its Host is that of the header, even if the URL has another.
type HTTPRequest struct {
	*http.Request
	fields []byte // as they came, without those for the proxy
}

// ReadHTTP reads the head of the next request, or returns io.EOF if the input ends before one.
// It puts a larger reader in the place of *in if the head needs that.
func ReadHTTP(in **bufio.Reader) (*HTTPRequest, error) {
	head, err := peekHead(in)
	if err != nil {
		return nil, err
	}
	r := &HTTPRequest{}
	var hosts []string
	framings := 0
	_, fields, _ := bytes.Cut(head, []byte("\n"))
	for line := range strings.Lines(string(fields)) {
		field := strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
		name, value, _ := strings.Cut(field, ":")
		if field == "" {
			break
		}
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, ErrBadHTTP
		}
		switch strings.ToLower(name) {
		case "proxy-authorization", "proxy-connection":
			continue
		case "host":
			hosts = append(hosts, strings.TrimSpace(value))
		case "content-length", "transfer-encoding":
			framings++
		}
		r.fields = append(append(r.fields, field...), "\r\n"...)
	}
	if r.Request, err = http.ReadRequest(*in); err != nil || r.ProtoMajor != 1 || len(hosts) > 1 {
		return nil, ErrBadHTTP
	}
	if framings > 1 || framings == 1 && r.TransferEncoding == nil && r.Header["Content-Length"] == nil {
		return nil, ErrBadHTTP
	}
	if len(hosts) == 1 {
		r.Host = hosts[0]
	} else if r.Host != "" {
		r.fields = fmt.Appendf(r.fields, "Host: %s\r\n", r.Host)
	}
	return r, nil
}

// peekHead returns the head of the next request, and leaves it unread. It skips empty lines before it.
func peekHead(in **bufio.Reader) ([]byte, error) {
	searched := 0 // to the start of a line
	for size := 1; size <= MaxHead; size++ {
		if size > (*in).Size() {
			*in = bufio.NewReaderSize(*in, MaxHead)
		}
		if seen, err := (*in).Peek(size); len(seen) > 0 && errors.Is(err, io.EOF) {
			return nil, io.ErrUnexpectedEOF
		} else if err != nil {
			return nil, err
		}
		seen, _ := (*in).Peek((*in).Buffered()) // they are at hand
		if blank := len(seen) - len(bytes.TrimLeft(seen, "\r\n")); blank > 0 {
			_, _ = (*in).Discard(blank)
			size = 0
			continue
		}
		for line := range bytes.Lines(seen[searched:]) {
			if string(line) == "\r\n" || string(line) == "\n" {
				return seen[:searched+len(line)], nil
			}
			if line[len(line)-1] == '\n' {
				searched += len(line)
			}
		}
		size = len(seen)
	}
	return nil, fmt.Errorf("%w: its head is longer than %d KiB", ErrBadHTTP, MaxHead>>10)
}

// Target is the path and the query, as they came.
func (r *HTTPRequest) Target() string {
	if !r.URL.IsAbs() {
		return r.RequestURI
	}
	_, rest, _ := strings.Cut(r.RequestURI, "://")
	if end := strings.IndexAny(rest, "/?"); end >= 0 {
		return "/" + strings.TrimPrefix(rest[end:], "/")
	}
	return "/"
}

// Forward passes the request on to its server, with its body.
func (r *HTTPRequest) Forward(w io.Writer) error {
	if _, err := fmt.Fprintf(w, "%s %s %s\r\n%s\r\n", r.Method, r.Target(), r.Proto, r.fields); err != nil {
		return err
	}
	if r.TransferEncoding == nil {
		_, err := io.Copy(w, r.Body)
		return err
	}
	chunks := httputil.NewChunkedWriter(w)
	if _, err := io.Copy(chunks, r.Body); err != nil {
		return err
	}
	_, err := io.WriteString(w, "0\r\n\r\n")
	return err
}

// WriteRefusal writes a last response, whose body is the message.
func WriteRefusal(w io.Writer, status int, header http.Header, message string) error {
	message = "wardgate: " + message + "\n"
	header.Set("Content-Type", "text/plain; charset=utf-8")
	response := http.Response{
		StatusCode:    status,
		ProtoMajor:    1,
		ProtoMinor:    1,
		Header:        header,
		Close:         true,
		ContentLength: int64(len(message)),
		Body:          io.NopCloser(strings.NewReader(message)),
	}
	var whole bytes.Buffer
	_ = response.Write(&whole) // a Buffer takes all
	_, err := whole.WriteTo(w)
	return err
}
