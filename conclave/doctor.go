package conclave

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"wardgate/conclave/sandbox"
	"wardgate/internal/term"
	"wardgate/internal/wire"
)

const tlsProbeTimeout = 2 * time.Second

type report struct{ term.Findings }

// Doctor tries each protection on this host, and the key at each broker, and prints what it finds.
// It returns an error if a protection fails or the daemon can never connect. A broker that is away is a warning.
// With the zero Config it checks only the host.
func Doctor(ctx context.Context, config Config, out io.Writer) error {
	d, err := newDaemon(config, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	defer d.pool.Close()
	r := &report{term.Findings{Out: out}}
	r.OK("workspace %s, unless the broker gives a cwd", d.hello.Workspace)
	r.OK("state in %s", d.config.StateDir)
	for _, secret := range config.Secrets {
		if info, err := os.Stat(secret); err == nil && info.Mode()&0o004 != 0 {
			r.Warn("%s holds the key and every user can read it; chmod 600 it", secret)
		}
	}
	r.checkSandbox(ctx, d.pool)
	if len(config.Server) > 0 {
		r.checkBrokers(ctx, config)
	}
	return r.Err()
}

func (r *report) checkSandbox(ctx context.Context, pool *sandbox.Pool) {
	enforcement := pool.Enforces()
	r.OK("backend %s", enforcement.Summary)
	for _, lack := range enforcement.Lacks {
		r.Warn("on this host %s", lack)
	}
	checks, err := pool.Doctor(ctx)
	if err != nil {
		r.Fail("trying the sandbox: %v", err)
	}
	for _, check := range checks {
		switch {
		case check.Held:
			r.OK("%s", check.Name)
		case check.Promised:
			r.Fail("not enforced: %s (%s)", check.Name, check.Detail)
		default:
			r.Warn("not enforced: %s (%s)", check.Name, check.Detail)
		}
	}
}

func (r *report) checkBrokers(ctx context.Context, config Config) {
	targets, err := config.targets()
	if err != nil {
		r.Fail("%v", err)
	}
	for _, target := range targets {
		conn, err := wire.Dial(ctx, target, new(wire.Memory)) // with no Hello, it is sent no commands
		if err == nil {
			conn.Close()
			r.OK("%s accepts the key of %q", target.URL, target.Name)
		} else if advice := tlsAdvice(ctx, target, err); advice != "" {
			r.Fail("%s: %v; %s", target.URL, err, advice)
		} else if brokerIsAway(err) {
			r.Warn("%s: %v", target.URL, err)
		} else {
			r.Fail("%s: %v", target.URL, err)
		}
	}
}

// brokerIsAway reports whether a dial could succeed later with no change to any config.
func brokerIsAway(err error) bool {
	if status, ok := errors.AsType[*wire.StatusError](err); ok {
		return status.Code >= http.StatusInternalServerError || status.Code == http.StatusTooManyRequests
	}
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return !lookup.IsNotFound
	}
	passing := []error{
		syscall.ECONNREFUSED, syscall.EHOSTUNREACH, syscall.EHOSTDOWN, syscall.ENETUNREACH, syscall.ENETDOWN,
		syscall.ECONNRESET, syscall.EPIPE, io.EOF, io.ErrUnexpectedEOF, // from a TCP proxy with nothing behind it
	}
	return os.IsTimeout(err) || slices.ContainsFunc(passing, func(cause error) bool { return errors.Is(err, cause) })
}

// tlsAdvice says what to change if the dial failed because daemon and broker disagree about TLS.
func tlsAdvice(ctx context.Context, target wire.Target, err error) string {
	switch {
	case errors.As(err, new(x509.UnknownAuthorityError)):
		return "put the broker's certificate, or its issuer's, in ca_file"
	case errors.As(err, new(tls.RecordHeaderError)):
		return "that address does not speak TLS, so use ws:// or another port"
	case strings.HasPrefix(target.URL, "ws:") && !os.IsTimeout(err) && speaksTLS(ctx, target):
		return "that address speaks TLS, so use wss://"
	}
	return ""
}

// speaksTLS tries a TLS handshake, since a TLS server may answer plain HTTP by only hanging up.
func speaksTLS(ctx context.Context, target wire.Target) bool {
	u, _ := url.Parse(target.URL) // linkURL has parsed it
	dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: tlsProbeTimeout}, Config: target.TLS}
	conn, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "80")))
	if err == nil {
		conn.Close()
	}
	return err == nil || errors.As(err, new(*tls.CertificateVerificationError))
}
