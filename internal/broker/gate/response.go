package gate

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"wardgate/internal/api"
	"wardgate/internal/broker/approval"
	"wardgate/internal/broker/gateway"
	"wardgate/internal/broker/store"
	"wardgate/internal/scan"
	"wardgate/policy"
)

// maxWholeResponse is the size up to which a response is filtered whole, and sent with its length.
const maxWholeResponse = 64 << 10

// response sends an endpoint's head just before its first byte, so that a body which is blocked
// can still become a refusal.
type response struct {
	out   Output
	head  api.Head
	sent  bool
	whole *bytes.Buffer // if set, the body gathers here
}

func (r *response) sendHead() {
	if !r.sent {
		r.sent = true
		r.out.Head(r.head)
	}
}

func (r *response) Write(p []byte) (int, error) {
	if r.whole != nil {
		return r.whole.Write(p)
	}
	r.sendHead()
	return r.out.Stdout().Write(p)
}

// relay passes an endpoint's response through the scan to the caller.
func (t *task) relay(ctx context.Context, upstream *gateway.Response) error {
	r := &response{out: t.out, head: api.Head{Status: upstream.Status, Header: t.scrub(upstream.Header)}}
	headerNotices, options := slices.Clone(t.result.Notices), t.agent.Scan
	options.Live, options.CanAsk = upstream.Live, true
	options.Secrets = t.opened
	output := t.scan(ctx, options)
	if !upstream.Live && upstream.Size > 0 && upstream.Size <= maxWholeResponse {
		r.whole = bytes.NewBuffer(make([]byte, 0, upstream.Size))
	} else if !output.Holds() || upstream.Live {
		r.sendHead()
	}
	_, err := io.CopyBuffer(output.stdout(r), struct{ io.Reader }{upstream.Body}, make([]byte, bufferFor(upstream.Size)))
	report := output.end(ctx)
	if stopped := output.stopped(report); stopped != nil || err != nil {
		if errors.Is(err, scan.ErrStopped) {
			err = nil
		}
		return cmp.Or(stopped, err)
	}
	if err := corrupted(report); err != nil {
		return err
	}
	if report.NeedsApproval {
		r.whole = &bytes.Buffer{}
		if err := output.Release(); err != nil {
			return err
		}
		output.sum()
		if err := t.approveResponse(ctx, bytes.NewReader(r.whole.Bytes())); err != nil {
			return err
		}
		report.NeedsApproval = false // what was redacted or flagged is still to be said
		t.result.Notices = append(headerNotices, report.Notices()...)
	}
	if r.whole == nil {
		r.sendHead()
		return nil
	}
	return t.sendWhole(r, bytes.NewReader(r.whole.Bytes()))
}

// wholeBody is a response that is at hand, in memory or in a spool.
type wholeBody interface {
	io.Reader
	io.ReaderAt
	Size() int64
}

// sendWhole sends a response that has gathered, with its length and the notices.
func (t *task) sendWhole(r *response, body wholeBody) error {
	r.head.Header.Set("Content-Length", strconv.FormatInt(body.Size(), 10))
	for _, notice := range t.result.Notices {
		r.head.Header.Add(api.NoticeHeader, notice)
	}
	r.sendHead()
	_, err := io.Copy(t.out.Stdout(), body)
	return err
}

// scrub redacts a response's headers, which can echo a credential as well as its body can.
func (t *task) scrub(header http.Header) http.Header {
	redact := func(text string) string {
		var clean strings.Builder
		pass := t.setup.Filter.Begin(scan.PassOptions{Off: t.agent.Scan.Off, Secrets: t.opened})
		_, _ = io.WriteString(pass.Writer(&clean), text) // a Builder takes all
		pass.End()
		return clean.String()
	}
	var all strings.Builder
	for _, values := range header {
		for _, value := range values {
			all.WriteString(value)
			all.WriteByte('\n')
		}
	}
	if redact(all.String()) == all.String() {
		return header
	}
	for _, values := range header {
		for i, value := range values {
			values[i] = redact(value)
		}
	}
	t.result.Notices = append(t.result.Notices, "redacted from the response's headers: a secret")
	return header
}

// approveResponse asks whether the caller may see a response in which an `ask` filter found something.
func (t *task) approveResponse(ctx context.Context, body wholeBody) error {
	found := strings.Join(t.result.Notices, "; ")
	switch approval.Immediate(t.approvers, false) {
	case policy.Deny:
		return api.Refused.Errorf("the action ran; %s, and nobody approves requests here (auto-reject)", found)
	case policy.Allow:
		return nil
	}
	view := t.view()
	view.Reason = "the request was sent, and its response waits: " + found
	if err := (&input{whole: body, size: body.Size()}).show(&view); err != nil {
		return err
	}
	view.BodyDigest = t.record.OutputDigest
	// The response is tool output, which no model is shown, and it cannot wait for a later broker.
	a := &store.Approval{ID: api.NewID(), HumanOnly: true}
	if err := t.saveApproval(ctx, a, approval.Held{View: view}, nil); err != nil {
		return err
	}
	err := t.wait(ctx, a, false)
	t.out.Approved()
	if err != nil {
		if t.gate.draining.Err() != nil {
			t.withdraw(ctx, a)
			return api.Failed.Errorf("the action ran, and its response is lost: the broker stopped while it waited for approval")
		}
		return api.Refused.Errorf("the action ran, and its response was not released: %v", err)
	}
	if _, err := t.gate.opts.Store.Use(ctx, a.ID); err != nil {
		return err
	}
	return t.gate.opts.Store.Release(ctx, a.ID)
}
