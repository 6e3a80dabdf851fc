package gateway

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

func TestBodyGoesWithItsLengthOnAPooledConnection(t *testing.T) {
	e := compile(t, bearer+serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprint(w, r.ContentLength, " ", string(body), " from ", r.RemoteAddr)
	}))
	peers := map[string]bool{}
	for _, body := range []string{"", "hello", "again"} {
		r, _ := plan(e, "POST /")
		response, err := e.Send(t.Context(), r, io.NopCloser(strings.NewReader(body)), int64(len(body)), "coder", "")
		if err != nil {
			t.Fatal(err)
		}
		answer, _ := io.ReadAll(response.Body)
		response.Body.Close()
		got, peer, _ := strings.Cut(string(answer), " from ")
		peers[peer] = true
		if got != fmt.Sprint(len(body), " ", body) {
			t.Errorf("%q arrived as %q", body, got)
		}
	}
	if len(peers) != 1 {
		t.Errorf("used the connections %v", peers)
	}
}

func TestRedirectIsReturnedAndNotFollowed(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("followed") }))
	defer other.Close()
	e := compile(t, bearer+serve(t, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, other.URL, http.StatusTemporaryRedirect)
	}))
	if response, _, err := fetch(t, e, "GET /"); err != nil || response.Status != 307 ||
		response.Header.Get("Location") != other.URL {
		t.Errorf("got %+v, %v", response, err)
	}
}

func packed[W io.WriteCloser](newWriter func(io.Writer) W, text string) string {
	var out bytes.Buffer
	w := newWriter(&out)
	fmt.Fprint(w, text)
	w.Close()
	return out.String()
}

func answering(t testing.TB, status int, body string, header ...string) *Endpoint {
	return compile(t, bearer+serve(t, func(w http.ResponseWriter, _ *http.Request) {
		for name, values := range headers(header...) {
			w.Header()[name] = values
		}
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}))
}

func TestFiltersGetAReadableBodyOrNone(t *testing.T) {
	const plain = "key"
	zipped := packed(gzip.NewWriter, plain)
	for _, tt := range []struct {
		status       int
		header, body string
		readable     bool
	}{
		{200, "Content-Encoding: identity", plain, true},
		{200, "Content-Encoding: GZIP", zipped, true},
		{500, "Content-Encoding: deflate", packed(zlib.NewWriter, plain), true},
		{200, "Content-Encoding: gzip, deflate", packed(zlib.NewWriter, zipped), true},
		{200, "Content-Type: text/plain; charset=UTF-16", "\xfe\xff\x00k\x00e\x00y", true},
		{200, "Content-Type: text/plain; charset=utf-16le", "k\x00e\x00y\x00", true},
		{206, "Content-Range: items 0-0/9", plain, true},
		{206, "Content-Range: bytes 0-2/9", plain, false},
		{206, "Content-Type: multipart/byteranges", plain, false},
		{200, "Content-Encoding: " + token, plain, false},
		{200, "Content-Encoding: gzip", plain, false},
		{200, "Content-Encoding: gzip", zipped[:len(zipped)-4], false},
		{200, "Content-Encoding: gzip,gzip,gzip", packed(gzip.NewWriter, packed(gzip.NewWriter, zipped)), false},
		{200, "Content-Type: text/plain; charset=utf-32", plain, false},
		{200, "Content-Length: 9", plain, false},
	} {
		response, body, err := fetch(t, answering(t, tt.status, tt.body, tt.header), "GET /")
		switch {
		case !tt.readable && (statusOf(err) != 502 || strings.Contains(err.Error(), token)):
			t.Errorf("%s: got %q, %v; want 502", tt.header, body, err)
		case !tt.readable:
		case err != nil || body != plain || response.Size != -1 && response.Size != int64(len(plain)):
			t.Errorf("%s: got %+v, %q, %v", tt.header, response, body, err)
		case response.Header["Content-Encoding"] != nil || strings.Contains(response.Header.Get("Content-Type"), "16"):
			t.Errorf("%s: the headers still describe the encoded body: %v", tt.header, response.Header)
		}
	}
}

func TestResponseHeaders(t *testing.T) {
	e := answering(t, 200, "body", "Accept-Ranges: bytes", "Connection: X-Private", "X-Private: 1", "Wardgate-Id: 1",
		"Link: <https://example.com/next>")
	for method, length := range map[string]string{"GET": "", "HEAD": "4"} {
		response, _, err := fetch(t, e, method+" /")
		if err != nil {
			t.Fatal(err)
		}
		h := response.Header
		if h.Get("Link") != "<https://example.com/next>" || h.Get("Content-Length") != length ||
			h.Get("Accept-Ranges")+h.Get("X-Private")+h.Get("Wardgate-Id") != "" {
			t.Errorf("%s: got %v", method, h)
		}
	}
}

func TestUnreachableUpstreams(t *testing.T) {
	untrusted := httptest.NewUnstartedServer(http.NotFoundHandler())
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	for upstream, want := range map[string]string{
		"upstream: " + untrusted.URL + "\n":                                                "certificate",
		serve(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }): "did not answer",
	} {
		if _, err := send(t, compile(t, upstream+bearer), "GET /"); statusOf(err) != 502 ||
			!strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// dripping sends the lines that it is given, as they come.
func dripping(t *testing.T, contentType string, lines <-chan string) string {
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", contentType)
		for {
			select {
			case line := <-lines:
				fmt.Fprintln(w, line)
				w.(http.Flusher).Flush()
			case <-r.Context().Done():
				return
			}
		}
	})
}

func TestTimeoutCoversTheWholeExchange(t *testing.T) {
	for sent := range 2 {
		lines := make(chan string, 1)
		for range sent {
			lines <- "a start"
		}
		e := compile(t, dripping(t, "text/plain", lines)+bearer+"timeout: 50ms")
		if _, _, err := fetch(t, e, "GET /"); statusOf(err) != 504 {
			t.Errorf("after %d lines: got %v", sent, err)
		}
	}
}

func TestEventStreamOutlivesTheTimeoutButNotItsSilence(t *testing.T) {
	lines := make(chan string, 1)
	lines <- "data: 1"
	e := compile(t, dripping(t, "text/event-stream; charset=utf-8", lines)+bearer+"timeout: 1s")
	response, err := send(t, e, "GET /")
	if err != nil || !response.Live {
		t.Fatalf("got %+v, %v", response, err)
	}
	defer response.Body.Close()
	body := bufio.NewReader(response.Body)
	if line, err := body.ReadString('\n'); line != "data: 1\n" {
		t.Fatalf("got %q, %v", line, err)
	}
	time.AfterFunc(e.timeout+100*time.Millisecond, func() { lines <- "data: 2" })
	if line, err := body.ReadString('\n'); line != "data: 2\n" {
		t.Fatalf("after the timeout: got %q, %v", line, err)
	}
	response.Body.(*exchange).limit = time.Millisecond
	if _, err := body.ReadString('\n'); statusOf(err) != 504 {
		t.Errorf("after the silence: got %v", err)
	}
}

func BenchmarkSend(b *testing.B) {
	e := answering(b, 200, strings.Repeat("x", 4<<10), "Content-Type: application/json")
	b.ReportAllocs()
	for b.Loop() {
		response, err := send(b, e, "GET /tasks")
		if err != nil {
			b.Fatal(err)
		}
		_, _ = io.Copy(io.Discard, response.Body)
		response.Body.Close()
	}
}
