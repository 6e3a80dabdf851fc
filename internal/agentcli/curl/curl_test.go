package curl

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"runtime"
	"strings"
	"testing"

	"wardgate/internal/api"
)

func TestWrongCallsSendNothing(t *testing.T) {
	b, other := newBroker(t), newBroker(t)
	host := strings.TrimPrefix(b.URL, "http://")
	writeFiles(t, map[string]string{"huge": ""})
	if err := os.Truncate("huge", api.MaxBody+1); err != nil {
		t.Fatal(err)
	}
	for _, tt := range []struct {
		want string
		args []string
	}{
		{"path is missing", []string{"-s"}},
		{`"/b" is a second`, []string{"/a", "/b"}},
		{"-X (--request) needs a value", []string{"/a", "-sX"}},
		{"takes no value", []string{"/a", "--silent=no"}},
		{`the nearest is "--header"`, []string{"/a", "--heder", "x"}},
		{`"-Z" is not supported`, []string{"/a", "-sZ"}},
		{"not an HTTP method", []string{"/a", "-X", "GET /b"}},
		{"number of seconds", []string{"/a", "-m", "NaN"}},
		{"-d and -F", []string{"/a", "-d", "x", "-F", "y=1"}},
		{"-T and -I", []string{"/a", "-T", "x", "-I"}},
		{"once", []string{"/a", "-T", "x", "-T", "y"}},
		{"pose as the broker", []string{"-sk", "/a"}},
		{"pose as the broker", []string{"-insecure", "/a"}},
		{"where the request goes", []string{"-x", other.URL, "/a"}},
		{"where the request goes", []string{"--resolve=a:1:b", "/a"}},
		{"adds the endpoint's credential", []string{"-u", "a:b", "/a"}},
		{"Host header is refused", []string{"-H", "host: other", "/a"}},
		{"broker alone", []string{other.URL + "/a"}},
		{"broker alone", []string{strings.TrimPrefix(other.URL, "http:") + "/a"}},
		{"broker alone", []string{"https://" + host + "/a"}},
		{"broker alone", []string{"http://" + host + "@" + strings.TrimPrefix(other.URL, "http://")}},
		{"give a path such as", []string{"tasks/1"}},
		{"invalid URL escape", []string{"/100%"}},
		{"Name: value", []string{"-H", "no colon", "/a"}},
		{"line break", []string{"-H", "A: b\r\nC: d", "/a"}},
		{"no such file", []string{"-d", "@missing", "/a"}},
		{"no such file", []string{"-o", "missing/out", "/a"}},
		{"is a directory", []string{"-T", ".", "/a"}},
		{"100 MiB at most", []string{"-T", "huge", "/a"}},
		{"only one flag can read stdin", []string{"-d", "@-", "-d", "@-", "/a"}},
		{"--form-string", []string{"-F", "text=one; two", "/a"}},
		{"NAME=VALUE", []string{"-F", "text", "/a"}},
		{`the nearest is "http_code"`, []string{"-w", "%{httpcode}", "/a"}},
		{"with no }", []string{"-w", "%{http_code", "/a"}},
	} {
		got := run(t, b.URL, strings.NewReader(""), tt.args...)
		if got.exit != 2 || !strings.Contains(got.stderr, tt.want) {
			t.Errorf("%q: got %+v, want exit 2 and %q", tt.args, got, tt.want)
		}
	}
	if sent := append(b.take(), other.take()...); len(sent) > 0 {
		t.Errorf("sent %+v", sent)
	}
}

func TestExitCodesAndMessages(t *testing.T) {
	b := newBroker(t)
	for _, tt := range []struct {
		args []string
		want result
	}{
		{[]string{"/a"}, result{0, "reply\n", "HTTP/1.1 200 OK\n"}},
		{[]string{"-s", b.URL + "/status/399"}, result{0, "reply\n", ""}},
		{[]string{"-silent", "-request", "PUT", "--write-out=%{method} %header{content-length}", "/a"},
			result{0, "reply\nPUT 6", ""}},
		{[]string{"-sS", "/status/400"}, result{1, "reply\n", ""}},
		{[]string{"-sf", "/status/403"}, result{1, "", ""}},
		{[]string{"-sSf", "/status/403"}, result{1, "", "the answer was 403 Forbidden"}},
		{[]string{"-sSL", "/status/302?to="}, result{0, "reply\n", ""}},
		{[]string{"-sSL", "/status/302?to=%23"}, result{1, "", "stopped after 10 redirects"}},
		{[]string{"-sS", "-d", "{}", "/status/415"}, result{1, "reply\n",
			"the answer was 415 Unsupported Media Type. -d sends a form, as curl does; to send JSON use --json"}},
	} {
		if got := run(t, b.URL, nil, tt.args...); got != tt.want {
			t.Errorf("%q: got %+v, want %+v", tt.args, got, tt.want)
		}
	}
}

func TestEscapedSlashSurvivesBesideASpace(t *testing.T) {
	b := newBroker(t)
	run(t, b.URL, nil, "/a%2Fb/c d|é?q=x y")
	if got, want := b.take()[0].Target, "/a%2Fb/c%20d%7C%C3%A9?q=x%20y"; got != want {
		t.Errorf("sent %s, want %s", got, want)
	}
}

func TestRedirectToAnotherServerIsRefused(t *testing.T) {
	b, other := newBroker(t), newBroker(t)
	for _, to := range []string{other.URL, strings.TrimPrefix(other.URL, "http:")} {
		got := run(t, b.URL, nil, "-sL", "/status/307?to="+url.QueryEscape(to))
		if got.exit != 1 || !strings.Contains(got.stderr, "broker alone") || len(other.take()) > 0 {
			t.Errorf("to %s: got %+v", to, got)
		}
	}
}

func TestVerboseNeverPrintsTheKey(t *testing.T) {
	got := run(t, newBroker(t).URL, nil, "-v", "-H", "authorization: Bearer "+agentKey, "-H", "X-Custom: shown", "/a")
	for _, want := range []string{"> GET /a HTTP/1.1\n", "> X-Custom: shown\n", "< HTTP/1.1 200 OK\n"} {
		if !strings.Contains(got.stderr, want) {
			t.Errorf("stderr lacks %q: %s", want, got.stderr)
		}
	}
	if strings.Contains(got.stdout+got.stderr, agentKey) {
		t.Errorf("printed the key: %+v", got)
	}
}

func TestOutputFileIsReplacedOnlyByAnAnswer(t *testing.T) {
	b := newBroker(t)
	writeFiles(t, map[string]string{"out": "what was there before"})
	for _, tt := range [][2]string{{"/status/500", "what was there before"}, {"/a", "reply\n"}, {"/status/204", ""}} {
		run(t, b.URL, nil, "-f", "-o", "out", tt[0])
		if got, err := os.ReadFile("out"); string(got) != tt[1] || err != nil {
			t.Errorf("after %s the file holds %q, %v; want %q", tt[0], got, err, tt[1])
		}
	}
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

func TestLargeUploadsAreStreamedWithTheirLength(t *testing.T) {
	const size = 32 << 20
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		n, _ := io.Copy(io.Discard, r.Body)
		fmt.Fprint(w, n >= size && n == r.ContentLength)
	}))
	defer server.Close()
	writeFiles(t, map[string]string{"big": ""})
	if err := os.Truncate("big", size); err != nil {
		t.Fatal(err)
	}
	for _, args := range [][]string{{"-T", "big"}, {"-F", "f=@big"}, {"--data-binary", "@-"}} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		got := run(t, server.URL, io.LimitReader(zeros{}, size), append(args, "/a")...)
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; got.stdout != "true" || allocated > size/4 {
			t.Errorf("%q: got %+v after allocating %d bytes", args, got, allocated)
		}
	}
}

// stalls sends one line, and then nothing until its client leaves.
func stalls(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(w, "first")
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestOutputIsStreamed(t *testing.T) {
	c, err := Parse([]string{"/a"})
	if err != nil {
		t.Fatal(err)
	}
	r, w := io.Pipe()
	go c.Run(t.Context(), withKey{}, mustURL(t, stalls(t)), nil, w, io.Discard) //nolint:errcheck // it ends with the test
	if line, err := bufio.NewReader(r).ReadString('\n'); line != "first\n" {
		t.Errorf("got %q, %v", line, err)
	}
}

func TestMaxTime(t *testing.T) {
	if got := run(t, stalls(t), nil, "-m", "0.05", "/a"); got.exit != 1 ||
		!strings.Contains(got.stderr, "timed out after 50ms") {
		t.Errorf("got %+v", got)
	}
}

func TestCutResponseFails(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "10")
		fmt.Fprint(w, "half")
	}))
	defer server.Close()
	if got := run(t, server.URL, nil, "/a"); got.exit != 1 || !strings.Contains(got.stderr, "incomplete after 4 bytes") {
		t.Errorf("got %+v", got)
	}
}

// FuzzParse holds that no arguments crash the parsers or lead to another server.
func FuzzParse(f *testing.F) {
	for _, args := range sameAsCurl {
		f.Add(strings.Join(args, "\x00"))
	}
	server := mustURL(f, "https://broker.test")
	f.Fuzz(func(t *testing.T, joined string) {
		// Without @ and <, and with no upload, no file is opened.
		c, err := Parse(strings.Split(strings.NewReplacer("@", "", "<", "").Replace(joined), "\x00"))
		if err != nil || c.upload != "" {
			return
		}
		_, _ = parseWriteOut(c.writeOut, new(inputs))
		r, err := c.build(server, new(inputs))
		if err != nil {
			return
		}
		req, err := r.http(t.Context())
		if err != nil || req.URL.Scheme != "https" || req.Host != "broker.test" {
			t.Fatalf("%q gives %v, %v", joined, r.url, err)
		}
	})
}

func BenchmarkParse(b *testing.B) {
	for b.Loop() {
		if _, err := Parse([]string{"-sSL", "-XPOST", "--json", "{}", "/todoist/tasks"}); err != nil {
			b.Fatal(err)
		}
	}
}
