// Package curl is the client side of `wardgate-cli [curl flags] PATH`: it makes the request that
// curl would make, to the broker and to no other server.
//
// [Parse] reads the arguments and [Command.Run] sends the request. The package never sees the
// agent's key, which the RoundTripper adds, and it checks no rule: the broker does.
package curl

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"wardgate/internal/api"
)

// exitFailed is the exit code of a request that failed or got a status of 400 or above.
const exitFailed = 1

// transfer is one run of a Command.
type transfer struct {
	*Command
	server         *url.URL
	stdout, stderr io.Writer

	request    request
	response   *http.Response // the last one
	headers    bytes.Buffer   // of every response, as -i prints them
	redirects  int
	downloaded int64
	started    time.Time
}

// Run makes the request through rt to the broker at server. The caller prints err, if there is
// one, and exits with exit: 1 for a failure or a status of 400 and above, 2 for a wrong call,
// 125 for a binary body that a filter changed.
func (c *Command) Run(
	ctx context.Context, rt http.RoundTripper, server *url.URL, stdin io.Reader, stdout, stderr io.Writer,
) (exit int, err error) {
	t := &transfer{Command: c, server: server, stdout: stdout, stderr: stderr, started: time.Now()}
	in := &inputs{stdin: stdin}
	defer in.close()
	if t.request, err = c.build(server, in); err != nil {
		return api.ExitUsage, err
	}
	report, err := parseWriteOut(c.writeOut, in)
	if err != nil {
		return api.ExitUsage, err
	}
	// The files are opened first, so that no request is sent whose response cannot be saved.
	out, err := t.openOutputs()
	if err != nil {
		return api.ExitUsage, err
	}
	if c.maxTime > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.maxTime)
		defer cancel()
	}
	err = errors.Join(t.exchange(ctx, rt, out), out.close())
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = fmt.Errorf("timed out after %v (--max-time); the request may have been carried out", c.maxTime)
	}
	reportErr := report.write(t)
	return t.outcome(cmp.Or(err, reportErr))
}

func (t *transfer) exchange(ctx context.Context, rt http.RoundTripper, out *outputs) error {
	for {
		if err := t.send(ctx, rt); err != nil {
			return err
		}
		if !t.location || t.redirectTarget() == nil {
			defer t.response.Body.Close()
			return t.deliver(out)
		}
		t.response.Body.Close()
		if err := t.redirect(); err != nil {
			return err
		}
	}
}

func (t *transfer) send(ctx context.Context, rt http.RoundTripper) error {
	req, err := t.request.http(ctx)
	if err != nil {
		return err
	}
	t.traceRequest(req)
	response, err := rt.RoundTrip(req) //nolint:bodyclose // exchange closes it
	if err != nil {
		return err
	}
	t.response = response
	t.noteResponse()
	return nil
}

// outcome gives the exit code, and the message that -s and -S call for.
func (t *transfer) outcome(err error) (int, error) {
	if err == nil && t.response.StatusCode < http.StatusBadRequest {
		return 0, nil
	}
	// curl has no such failure, so -s does not hide it.
	if failure, ok := errors.AsType[*api.Error](err); ok && failure.Cause == api.Corrupted {
		return api.ExitSystem, failure
	}
	if t.silent && !t.showError && !errors.Is(err, errOtherServer) {
		return exitFailed, nil
	}
	switch {
	case err != nil:
		return exitFailed, err
	case t.request.jsonAsForm && isAboutContent(t.response.StatusCode):
		return exitFailed, fmt.Errorf("the answer was %s. -d sends a form, as curl does; to send JSON use --json",
			t.response.Status)
	case t.fail || t.failWithBody || t.output != "":
		return exitFailed, fmt.Errorf("the answer was %s", t.response.Status)
	}
	return exitFailed, nil
}

func isAboutContent(status int) bool {
	return status == http.StatusBadRequest || status == http.StatusUnsupportedMediaType ||
		status == http.StatusUnprocessableEntity
}
