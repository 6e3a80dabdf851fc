// Package outbound makes the broker's own HTTP calls: to webhooks, Slack and models.
// [Client.Do] is the entry point.
//
// It uses no proxy, follows no redirect and bounds the reply. A URL may be a secret, so its errors
// name no part of one. It does not limit where a URL leads: the operator wrote it.
package outbound

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v7"

	"wardgate/internal/version"
)

// MaxReply is the size of the largest reply that is read.
const MaxReply = 1 << 20

const (
	maxIdle      = time.Minute
	maxErrorBody = 4 << 10
)

// Client makes calls. Its idle connections close by themselves.
type Client struct{ HTTP *http.Client }

// New returns a Client.
func New() Client {
	return Client{&http.Client{
		Transport:     &http.Transport{IdleConnTimeout: maxIdle, ForceAttemptHTTP2: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// Call is one request.
type Call struct {
	URL     string
	Header  http.Header
	JSON    []byte        // what is posted
	Timeout time.Duration // of each try
	Retries uint          // after a network error, or status 408, 429 or 5xx
}

// StatusError is a reply whose status is not 2xx.
type StatusError struct {
	Status     int
	Body       []byte // its start, which may quote the request: Error leaves it out
	retryAfter time.Duration
}

func (e *StatusError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("the server answered %d %s", e.Status, http.StatusText(e.Status)))
}

func (e *StatusError) passing() bool {
	return e.Status == http.StatusRequestTimeout || e.Status == http.StatusTooManyRequests ||
		e.Status >= http.StatusInternalServerError
}

var (
	errTooLong = fmt.Errorf("the reply is longer than %d MiB", MaxReply>>20)
	errSilent  = errors.New("the server did not answer in time")
)

// Do returns the body of a 2xx reply. It does not begin a pause that would outlast ctx.
func (c Client) Do(ctx context.Context, call Call) ([]byte, error) {
	options := []backoff.RetryOption{backoff.WithMaxTries(call.Retries + 1)}
	if deadline, ok := ctx.Deadline(); ok {
		options = append(options, backoff.WithMaxElapsedTime(time.Until(deadline)))
	}
	var last error
	reply, _ := backoff.Retry(ctx, func() (reply []byte, _ error) {
		reply, last = c.try(ctx, call)
		status, answered := errors.AsType[*StatusError](last)
		switch {
		case answered && !status.passing(), errors.Is(last, errTooLong):
			return nil, backoff.Permanent(last)
		case answered && status.retryAfter > 0:
			return nil, backoff.RetryAfter(status.retryAfter, last)
		}
		return reply, last
	}, options...)
	return reply, last
}

func (c Client) try(ctx context.Context, call Call) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, call.Timeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, call.URL, bytes.NewReader(call.JSON))
	if err != nil {
		return nil, errURL
	}
	req.Header.Set("User-Agent", "wardgate/"+version.String())
	req.Header.Set("Content-Type", "application/json")
	for name, values := range call.Header {
		req.Header[http.CanonicalHeaderKey(name)] = values
	}
	resp, err := c.HTTP.Do(req)
	if err != nil {
		return nil, anonymous(err, req.URL)
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		body, _ := io.ReadAll(io.LimitReader(resp.Body, maxErrorBody)) // the status is the error in any case
		return nil, &StatusError{resp.StatusCode, body, retryAfter(resp.Header.Get("Retry-After"))}
	}
	reply, err := io.ReadAll(io.LimitReader(resp.Body, MaxReply+1))
	if err != nil {
		return nil, anonymous(err, req.URL)
	}
	if len(reply) > MaxReply {
		return nil, errTooLong
	}
	return reply, nil
}

var errURL = errors.New("the URL is not valid")

// retryAfter reads both forms of that header: seconds, and a date.
func retryAfter(value string) time.Duration {
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(value); err == nil {
		return time.Until(date)
	}
	return 0
}

// anonymous keeps the cause of a failure, without the address.
func anonymous(err error, target *url.URL) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return errSilent
	}
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err
	}
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		err = failure.Err
	}
	return errors.New(strings.ReplaceAll(err.Error(), target.Hostname(), "its host"))
}

// Reach connects to a URL's server, checks its certificate if it has one, and sends nothing.
func Reach(ctx context.Context, address string) error {
	target, err := url.Parse(address)
	if err != nil {
		return errURL
	}
	dial, port := new(net.Dialer).DialContext, target.Port()
	if target.Scheme == "https" {
		dial = new(tls.Dialer).DialContext
	}
	if port == "" {
		port = target.Scheme // a service name, which Go knows
	}
	conn, err := dial(ctx, "tcp", net.JoinHostPort(target.Hostname(), port))
	if err != nil {
		return anonymous(err, target)
	}
	return conn.Close()
}
