package tunnel

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"

	"wardgate/internal/wire"
	"wardgate/policy"
)

// tlsHandshake is the first byte of a TLS connection.
const tlsHandshake = 0x16

// copyChecked copies what a client sends. Nothing that names another host gets through: a TLS handshake,
// or any plain HTTP request. The ports of the web carry only those two, and SSH.
// A refusal is a *policy.Refusal.
func copyChecked(to io.Writer, from io.Reader, host policy.Host) error {
	in := bufio.NewReader(from)
	for mustBeHTTP := host.IsWeb(); ; {
		first, err := in.Peek(1)
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case first[0] == tlsHandshake:
			if err := copyHello(to, in, host); err != nil {
				return err
			}
		case !mustBeHTTP && (first[0] == '\r' || first[0] == '\n'): // servers skip these before a request
			if _, err := io.CopyN(to, in, 1); err != nil {
				return err
			}
			continue
		case startsHTTP(in) || mustBeHTTP && !startsWith(in, "SSH-2.0-"):
			upgrades, err := copyRequest(to, &in, host)
			if err != nil {
				return err
			}
			mustBeHTTP = !upgrades
			continue
		}
		_, err = in.WriteTo(to)
		return err
	}
}

// startsWith waits only while what has come could still be the start of text.
func startsWith(in *bufio.Reader, text string) bool {
	for size := 1; size <= len(text); size++ {
		if seen, err := in.Peek(size); err != nil || seen[size-1] != text[size-1] {
			return false
		}
	}
	return true
}

// startsHTTP reports whether the first line is that of a request. It waits for the end of the line only after
// a usual method, since another protocol may be waiting for an answer by then.
func startsHTTP(in *bufio.Reader) bool {
	methods := []string{"GET ", "HEAD ", "POST ", "PUT ", "PATCH ", "DELETE ", "OPTIONS ", "CONNECT "}
	waits := slices.ContainsFunc(methods, func(method string) bool { return startsWith(in, method) })
	for {
		seen, _ := in.Peek(in.Buffered()) // they are at hand
		line, _, whole := bytes.Cut(seen, []byte("\n"))
		if whole || !waits {
			return bytes.Contains(line, []byte(" HTTP/"))
		}
		if _, err := in.Peek(len(seen) + 1); err != nil {
			return errors.Is(err, bufio.ErrBufferFull)
		}
	}
}

// copyRequest copies one request. upgrades tells whether another protocol may follow it.
func copyRequest(to io.Writer, in **bufio.Reader, host policy.Host) (upgrades bool, err error) {
	req, err := wire.ReadHTTP(in)
	switch {
	case errors.Is(err, io.EOF):
		return false, nil
	case errors.Is(err, wire.ErrBadHTTP):
		return false, &policy.Refusal{Reason: fmt.Sprintf("%s: what was sent is %v", host, err), Hint: "use TLS or HTTP/1"}
	case err != nil:
		return false, err
	}
	if err := CheckRequest(req, host); err != nil {
		return false, err
	}
	return req.Header.Get("Upgrade") != "", req.Forward(to)
}

// CheckRequest refuses a request that names another host. Its error is a *policy.Refusal.
func CheckRequest(req *wire.HTTPRequest, host policy.Host) error {
	for _, name := range []string{req.Host, req.URL.Host} {
		if name != "" && !host.IsNamed(name) {
			reason := fmt.Sprintf("%s: the request's Host, %.300q, is another", host, name)
			return &policy.Refusal{Reason: reason, Hint: policy.HintOneHost}
		}
	}
	if target := req.Target(); !strings.HasPrefix(target, "/") && target != "*" {
		return &policy.Refusal{Reason: fmt.Sprintf("%s: %.300q is not a path", host, target), Hint: policy.HintOneHost}
	}
	return nil
}

// copyHello copies the start of a TLS handshake, if its name is the host's.
func copyHello(to io.Writer, in io.Reader, host policy.Host) error {
	var seen bytes.Buffer
	var verdict error = &policy.Refusal{Reason: host.String() + ": its TLS handshake cannot be read"}
	_ = tls.Server(readOnlyConn{in: io.TeeReader(in, &seen)}, &tls.Config{
		GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			verdict = host.CheckTLSName(hello.ServerName)
			return nil, io.EOF
		},
	}).Handshake() // it always fails, once it has the name or cannot get it
	if verdict != nil {
		return verdict
	}
	_, err := seen.WriteTo(to)
	return err
}

// readOnlyConn lets package tls read a handshake that it does not answer.
type readOnlyConn struct {
	net.Conn
	in io.Reader
}

func (c readOnlyConn) Read(p []byte) (int, error)  { return c.in.Read(p) }
func (c readOnlyConn) Write(p []byte) (int, error) { return len(p), nil }
