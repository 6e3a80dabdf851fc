package curl

import (
	"bytes"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
)

const agentKey = "key-of-the-test-agent"

// seen is a request as the server got it, with a multipart boundary made constant.
type seen struct {
	Method, Target, ContentType, Accept, Body string
	Custom                                    []string
}

// broker records requests. /status/N answers N, and redirects to the query's "to".
type broker struct {
	*httptest.Server
	mu  sync.Mutex
	log []seen
}

func newBroker(t *testing.T) *broker {
	b := new(broker)
	b.Server = httptest.NewServer(http.HandlerFunc(b.serve))
	t.Cleanup(b.Close)
	return b
}

func (b *broker) serve(w http.ResponseWriter, r *http.Request) {
	content, _ := io.ReadAll(r.Body)
	s := seen{r.Method, r.RequestURI, r.Header.Get("Content-Type"), r.Header.Get("Accept"), string(content),
		r.Header["X-Custom"]}
	if _, params, _ := mime.ParseMediaType(s.ContentType); params["boundary"] != "" {
		s.ContentType = strings.ReplaceAll(s.ContentType, params["boundary"], "B")
		s.Body = strings.ReplaceAll(s.Body, params["boundary"], "B")
	}
	if agent := r.UserAgent(); !strings.HasPrefix(agent, "curl/") && !strings.HasPrefix(agent, "wardgate-cli/") {
		s.Custom = append(s.Custom, agent)
	}
	b.mu.Lock()
	b.log = append(b.log, s)
	b.mu.Unlock()

	// The headers are those that net/http writes in sorted order, so that -i can be compared.
	w.Header()["Date"] = nil
	w.Header().Set("Content-Type", "text/plain")
	w.Header().Set("Content-Length", "6")
	if r.URL.Query().Has("to") {
		w.Header().Set("Location", r.URL.Query().Get("to"))
	}
	if code, err := strconv.Atoi(strings.TrimPrefix(r.URL.Path, "/status/")); err == nil {
		w.WriteHeader(code)
	}
	fmt.Fprintln(w, "reply")
}

// take returns and forgets the requests so far.
func (b *broker) take() []seen {
	b.mu.Lock()
	defer b.mu.Unlock()
	log := b.log
	b.log = nil
	return log
}

// withKey adds the key as the real transport does.
type withKey struct{}

func (withKey) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Set("Authorization", "Bearer "+agentKey)
	return (&http.Transport{DisableCompression: true}).RoundTrip(req)
}

type result struct {
	exit           int
	stdout, stderr string
}

// run is wardgate-cli: an error goes to stderr, and one from Parse exits 2.
func run(t *testing.T, server string, stdin io.Reader, args ...string) result {
	t.Helper()
	c, err := Parse(args)
	if err != nil {
		return result{2, "", err.Error()}
	}
	var stdout, stderr bytes.Buffer
	exit, err := c.Run(t.Context(), withKey{}, mustURL(t, server), stdin, &stdout, &stderr)
	if err != nil {
		stderr.WriteString(err.Error())
	}
	return result{exit, stdout.String(), stderr.String()}
}

func mustURL(t testing.TB, text string) *url.URL {
	t.Helper()
	u, err := url.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return u
}

func writeFiles(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, content := range files {
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}
