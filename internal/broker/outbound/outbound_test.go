package outbound

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"wardgate/internal/testkit/fake"
)

func TestRetries(t *testing.T) {
	ok, tomorrow := fake.Reply(200, "done"), time.Now().Add(24*time.Hour).UTC().Format(http.TimeFormat)
	for name, c := range map[string]struct {
		replies []http.HandlerFunc
		tries   int
		want    string // in the reply or the error
	}{
		"a passing failure":           {[]http.HandlerFunc{fake.Reply(503, ""), ok}, 2, "done"},
		"a failure that stays":        {[]http.HandlerFunc{fake.Reply(500, "")}, 3, "500"},
		"a refusal":                   {[]http.HandlerFunc{fake.Reply(403, ""), ok}, 1, "403"},
		"a redirect":                  {[]http.HandlerFunc{fake.Reply(307, "", "Location", "/next"), ok}, 1, "307"},
		"too long a reply":            {[]http.HandlerFunc{fake.Reply(200, strings.Repeat("x", MaxReply+1)), ok}, 1, "longer than 1 MiB"},
		"a reply that breaks off":     {[]http.HandlerFunc{fake.Reply(200, "do", "Content-Length", "4"), ok}, 2, "done"},
		"a pause beyond the deadline": {[]http.HandlerFunc{fake.Reply(429, "", "Retry-After", "3600"), ok}, 1, "429"},
		"the same as a date":          {[]http.HandlerFunc{fake.Reply(429, "", "Retry-After", tomorrow), ok}, 1, "429"},
		"a pause that is no time":     {[]http.HandlerFunc{fake.Reply(429, "", "Retry-After", "soon"), ok}, 2, "done"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			server := fake.NewServer(t, c.replies...)
			got, err := New().Do(ctx, Call{URL: server.URL, JSON: []byte("{}"), Timeout: time.Minute, Retries: 2})
			if err != nil {
				got = []byte(err.Error())
			}
			requests := server.Requests()
			if !strings.Contains(string(got), c.want) || len(requests) != c.tries || requests[c.tries-1].Body != "{}" {
				t.Errorf("want %q after %d tries; got %.80q after %+v", c.want, c.tries, got, requests)
			}
		})
	}
}

func TestRetryAfterIsWaitedOut(t *testing.T) {
	t.Parallel()
	server := fake.NewServer(t, fake.Reply(429, "", "Retry-After", "2"), fake.Reply(204, ""))
	if _, err := New().Do(t.Context(), Call{URL: server.URL, Timeout: time.Minute, Retries: 1}); err != nil {
		t.Fatal(err)
	}
	if requests := server.Requests(); requests[1].Time.Sub(requests[0].Time) < 2*time.Second {
		t.Error("the second try came early")
	}
}

func TestErrorsNameNoPartOfTheURL(t *testing.T) {
	gone, untrusted := httptest.NewServer(nil), httptest.NewTLSServer(nil)
	defer untrusted.Close()
	gone.Close()
	for address, cause := range map[string]string{gone.URL: "refused", untrusted.URL: "certificate", "http://127.0.0.1:x": "not valid"} {
		address += "/hush?token=hush"
		_, sent := New().Do(t.Context(), Call{URL: address, Timeout: time.Minute})
		for _, err := range []error{sent, Reach(t.Context(), address)} {
			if err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "hush") || strings.Contains(err.Error(), "127.0.0.1") {
				t.Errorf("want only the cause, %q; got %v", cause, err)
			}
		}
	}
}
