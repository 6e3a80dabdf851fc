package gateway

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"strings"
	"testing"

	"wardgate/internal/api"
)

func TestAFieldCannotReplaceTheMethod(t *testing.T) {
	const form, parts = "application/x-www-form-urlencoded", "multipart/form-data; boundary=b"
	part := func(name string) string {
		return "--b\r\nContent-Disposition: form-data; name=" + name + "\r\n\r\n_method=DELETE\r\n"
	}
	for _, c := range []struct{ contentType, body, want string }{
		{form, "a=1&_method=DELETE", "could change the method"},
		{"", "%5Fmethod=DELETE", "could change the method"},
		{form + "; charset=utf-8", "a=1&" + strings.Repeat("+%20", 200) + ".method=PUT", "could change the method"},
		{form, "payment_method=card&note=_method=x&method=GET", ""},
		{parts, part("a") + part(`"_method"`) + "--b--", "could change the method"},
		{parts, part("a") + "--b--", ""},
		{parts, "a=1", "not the multipart body"},
		{"application/json", `{"a":"\\","\u005fmethod" : "DELETE"}`, "could change the method"},
		{"application/json", `{"a":{"_method":1},"b":"_method","c":"\"_method\":"}`, ""},
		{"text/plain", "_method=DELETE", ""},
	} {
		r := &Request{Method: http.MethodPost, Header: http.Header{"Content-Type": {c.contentType}}}
		err := r.CheckBody(strings.NewReader(c.body))
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s %q: got %v, want %q", c.contentType, c.body, err, c.want)
		}
	}
}

func TestContentIsBoundedWhenUnpacked(t *testing.T) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write(make([]byte, 1<<20))
	w.Close()
	r := &Request{Header: http.Header{"Content-Encoding": {"gzip"}}}
	for members, fits := range map[int]bool{api.MaxBody >> 20: true, api.MaxBody>>20 + 1: false} {
		plain, err := r.Content(bytes.NewReader(bytes.Repeat(packed.Bytes(), members)))
		if err == nil {
			_, err = io.Copy(io.Discard, plain)
		}
		if (err == nil) != fits {
			t.Errorf("%d MiB: %v", members, err)
		}
	}
}
