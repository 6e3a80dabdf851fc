package tunnel

import (
	"bufio"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"

	"wardgate/internal/wire"
	"wardgate/policy"
)

const (
	ours   = "GET /a HTTP/1.1\r\nHost: example.com\r\n\r\n"
	theirs = "GET /b HTTP/1.1\r\nHost: other.example.com\r\n\r\n"
)

var web, other = policy.Host{Name: "example.com", Port: 80}, policy.Host{Name: "example.com", Port: 8080}

func pass(host policy.Host, sent io.Reader) (string, error) {
	var passed strings.Builder
	err := copyChecked(&passed, sent, host)
	return passed.String(), err
}

func TestWhatNamesTheHostPassesUnchanged(t *testing.T) {
	post := "POST /%2f?a=|b HTTP/1.1\r\nhost: EXAMPLE.com:80\r\nx-ODD:  kept\r\nContent-Length: 44\r\n\r\n" + theirs
	for _, c := range []struct {
		host policy.Host
		sent string
	}{
		{web, ours + post + ours},
		{web, "GET / HTTP/1.0\r\n\r\n"},
		{web, "GET / HTTP/1.1\r\nHost: example.com\r\nCookie: " + strings.Repeat("c", 20_000) + "\r\n\r\n"},
		{web, "GET / HTTP/1.1\r\nHost: example.com\r\nUpgrade: websocket\r\n\r\n\x81\x02hi"},
		{web, "SSH-2.0-OpenSSH\r\n\x00\x01"},
		{other, "GET key\r\nPING\r\n"},
		{other, "\n\x00binary"},
	} {
		for _, sent := range []io.Reader{strings.NewReader(c.sent), iotest.OneByteReader(strings.NewReader(c.sent))} {
			if got, err := pass(c.host, sent); err != nil || got != c.sent {
				t.Errorf("%.200q became %.200q, %v", c.sent, got, err)
			}
		}
	}
}

func TestWhatNamesAnotherIsRefused(t *testing.T) {
	const post = "POST / HTTP/1.1\r\nHost: example.com\r\n"
	for _, sent := range []string{
		theirs,
		"\r\n" + theirs,
		ours + theirs,
		post + "Transfer-Encoding: chunked\r\n\r\n1\r\nx\r\n0\r\n\r\n" + theirs,
		post + "Upgrade: websocket\r\n\r\n" + theirs,
		post + "Host: other.example.com\r\n\r\n",
		post + "Host : other.example.com\r\n\r\n",
		post + "A: b\rHost: other.example.com\r\n\r\n",
		post + "Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
		"POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n",
		post + "A: " + strings.Repeat("a", wire.MaxHead),
		"GET http://other.example.com/ HTTP/1.1\r\nHost: example.com\r\n\r\n",
		"GET http://example.com/ HTTP/1.1\r\nHost: other.example.com\r\n\r\n",
		"GET / HTTP/1.1\r\nHost: example.com:81\r\n\r\n",
		"CONNECT other.example.com:443 HTTP/1.1\r\n\r\n",
		"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
		"\x16\x03\x01\x00\x01x",
	} {
		for _, host := range []policy.Host{web, other} {
			got, err := pass(host, strings.NewReader(sent))
			if _, refused := errors.AsType[*policy.Refusal](err); !refused || strings.Contains(got, "other.") {
				t.Errorf("%.200q to %s: passed %.200q, %v", sent, host, got, err)
			}
		}
	}
}

// FuzzHosts holds that a server which reads what was passed finds no other host in it.
func FuzzHosts(f *testing.F) {
	f.Add(ours + theirs)
	f.Add("POST / HTTP/1.1\nContent-Length: 3\n\nabc" + theirs)
	f.Fuzz(func(t *testing.T, sent string) {
		passed, _ := pass(web, strings.NewReader(sent))
		for in := bufio.NewReader(strings.NewReader(passed)); ; {
			req, err := http.ReadRequest(in)
			if err != nil {
				return
			}
			if req.Host != "" && !web.IsNamed(req.Host) {
				t.Fatalf("%q reached %q", sent, req.Host)
			}
			_, _ = io.Copy(io.Discard, req.Body)
		}
	})
}
