package curl

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
)

// outputs are where the body and, for -D, the headers go.
type outputs struct {
	body, headers io.Writer
	files         []*outputFile
}

func (t *transfer) openOutputs() (*outputs, error) {
	out := new(outputs)
	var bodyErr, headersErr error
	out.body, bodyErr = out.open(t.output, t.stdout, t.stdout)
	out.headers, headersErr = out.open(t.dump, t.stdout, io.Discard)
	if err := errors.Join(bodyErr, headersErr); err != nil {
		return nil, errors.Join(err, out.close())
	}
	return out, nil
}

func (out *outputs) open(name string, stdout, unnamed io.Writer) (io.Writer, error) {
	switch name {
	case "":
		return unnamed, nil
	case "-", "/dev/stdout":
		return stdout, nil
	}
	_, statErr := os.Lstat(name)
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return nil, err
	}
	f := &outputFile{file: file, created: errors.Is(statErr, os.ErrNotExist)}
	out.files = append(out.files, f)
	return f, nil
}

func (out *outputs) close() (err error) {
	for _, f := range out.files {
		err = errors.Join(err, f.close())
	}
	return err
}

// outputFile is opened before the request and emptied at its first write, even one of no bytes,
// so that a request that fails leaves the file as it was.
type outputFile struct {
	file             *os.File
	created, written bool
}

func (f *outputFile) Write(p []byte) (int, error) {
	if !f.written {
		f.written = true
		if info, err := f.file.Stat(); err == nil && info.Mode().IsRegular() {
			if err := f.file.Truncate(0); err != nil {
				return 0, err
			}
		}
	}
	return f.file.Write(p)
}

func (f *outputFile) close() error {
	if f.created && !f.written {
		defer os.Remove(f.file.Name())
	}
	return f.file.Close()
}

// deliver writes the last response, as it arrives.
func (t *transfer) deliver(out *outputs) error {
	if _, err := out.headers.Write(t.headers.Bytes()); err != nil {
		return err
	}
	var headers []byte
	if t.include || t.head {
		headers = t.headers.Bytes()
	}
	failed := t.fail && t.response.StatusCode >= http.StatusBadRequest
	if failed && headers == nil {
		return nil
	}
	if _, err := out.body.Write(headers); err != nil || failed {
		return err
	}
	if !t.silent && !t.verbose && t.output == "" && headers == nil {
		fmt.Fprintln(t.stderr, statusLine(t.response))
	}
	var err error
	if t.downloaded, err = io.Copy(out.body, t.response.Body); err != nil {
		return fmt.Errorf("the output is incomplete after %d bytes: %w", t.downloaded, err)
	}
	return nil
}

func statusLine(response *http.Response) string { return response.Proto + " " + response.Status }

func headerBlock(first string, header http.Header) string {
	var block strings.Builder
	_ = header.Write(&block) // a Builder does not fail
	return first + "\r\n" + block.String() + "\r\n"
}

func (t *transfer) noteResponse() {
	block := headerBlock(statusLine(t.response), t.response.Header)
	t.headers.WriteString(block)
	t.trace("<", block)
}

// traceRequest shows the request before the RoundTripper adds the key.
func (t *transfer) traceRequest(req *http.Request) {
	t.trace(">", headerBlock(req.Method+" "+req.URL.RequestURI()+" "+req.Proto+"\r\nHost: "+req.Host, req.Header))
}

func (t *transfer) trace(direction, block string) {
	if !t.verbose {
		return
	}
	for line := range strings.Lines(block) {
		fmt.Fprintln(t.stderr, direction, strings.TrimSpace(line))
	}
}
