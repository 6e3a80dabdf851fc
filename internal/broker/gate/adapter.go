package gate

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/broker/approval"
	"wardgate/internal/broker/gateway/adapter"
	"wardgate/internal/broker/httpio"
	"wardgate/internal/broker/spool"
	"wardgate/internal/scan"
	"wardgate/policy"
)

// maxAdapterReply is the largest mail, as source and as text, with every byte escaped.
const maxAdapterReply = 12 * adapter.MaxMessage

// adapterWork is a request to a mailbox, a mail server or an SSH host.
type adapterWork struct {
	*requestWork
	call *adapter.Call // nil until the body has been read
}

// inspect reads the body, which can turn an allow into an ask.
func (w *adapterWork) inspect(t *task) error {
	if err := w.checkInput(t); err != nil {
		return err
	}
	reason := w.call.Asks
	if w.call.Mail {
		texts := t.filter.Texts(scan.PassOptions{Off: t.agent.Scan.Off})
		if texts.Label(w.call.Sends) != w.call.Sends {
			reason = strings.TrimPrefix(reason+"; the filter finds sensitive data in the mail", "; ")
		}
	}
	if reason != "" && !t.gate.opts.Flags.SkipPermissions {
		t.decision.Verdict, t.decision.Grant = policy.Ask, ""
		t.decision.Reason += "; " + reason
	}
	return nil
}

// checkInput prepares the call, once for each config that the action is decided under.
func (w *adapterWork) checkInput(t *task) (err error) {
	if w.call != nil {
		return nil
	}
	if err := t.input.spool(t.room(), t.maxInput); err != nil {
		return err
	}
	if err := t.reserve(t.request, &t.holds.plan, counted(decodedSize*t.input.size)); err != nil {
		return err
	}
	w.call, err = w.endpoint.Prepare(w.request, t.input.reader())
	return w.failed(t.request, t, err)
}

func (w *adapterWork) describe(view *approval.View) {
	w.requestWork.describe(view)
	if w.call != nil && w.call.Summary != "" {
		view.Line += " " + w.call.Summary
	}
}

func (w *adapterWork) describeRecord(t *task) {
	w.requestWork.describeRecord(t)
	if w.call != nil {
		t.record.Line = t.mask(w.call.Summary)
	}
}

// matches leaves out the summary. It follows from the body, to which the approval is bound as well.
func (w *adapterWork) matches(shown approval.View) bool {
	return strings.HasPrefix(shown.Line+" ", w.line()+" ")
}

// coveringGrants offers a grant only for reading. One for a path would cover every mail, command or destination.
func (w *adapterWork) coveringGrants() []policy.Grant {
	if w.request.Method != http.MethodGet {
		return nil
	}
	return w.requestWork.coveringGrants()
}

func (w *adapterWork) outgoing(policy.Decision, *input) (io.Reader, error) {
	if w.call == nil {
		return strings.NewReader(w.head()), nil
	}
	return strings.NewReader(w.head() + "\n" + w.call.Sends), nil
}

func (w *adapterWork) content(in *input) (*input, error) {
	if w.call == nil || w.call.Content == nil {
		return &input{}, nil
	}
	text := w.call.Content()
	return &input{whole: strings.NewReader(text), size: int64(len(text))}, nil
}

// start makes the call, and returns once the upstream has answered.
func (w *adapterWork) start(ctx context.Context, t *task) (attachFunc, error) {
	limit := w.call.Timeout
	if t.req.Timeout > 0 {
		limit = min(limit, time.Duration(t.req.Timeout))
	}
	callCtx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	t.record.InputBytes = t.input.size
	room := sync.OnceValue(func() error { return t.holds.output.Wait(callCtx, outputMemory) })
	reply, err := w.call.Do(adapter.WithRoom(callCtx, room))
	if err != nil && errors.Is(callCtx.Err(), context.DeadlineExceeded) {
		return nil, api.TimedOut.Errorf("the upstream took longer than the limit of %v, and may still be at work; "+
			"look at what it did before you repeat it", limit)
	}
	if err != nil {
		return nil, w.failed(ctx, t, err)
	}
	t.record.Status = http.StatusOK
	return func(ctx context.Context) error { return t.relayReply(ctx, reply) }, nil
}

// relayReply passes an adapter's reply through the scan to the caller. Its texts are scanned before
// they become JSON, whose escapes could hide a finding.
func (t *task) relayReply(ctx context.Context, reply adapter.Reply) error {
	options := t.agent.Scan
	options.CanAsk = true
	texts := t.filter.Texts(options)
	body, digest := spool.New(t.room(), 0, maxAdapterReply), sha256.New()
	defer body.Close()
	if err := httpio.Encode(io.MultiWriter(body, digest), reply(texts)); err != nil {
		return api.Failed.Errorf("%v", spoolError("the action ran, and the broker cannot spool its response", err))
	}
	body.End()
	t.holds.output.Release()
	earlier, report := slices.Clone(t.result.Notices), texts.End()
	t.noteFindings(ctx, report)
	if err := t.stopped(report); err != nil {
		return err
	}
	if t.gathers() {
		if err := t.gathering(ctx)(int(body.Size())); err != nil {
			return err
		}
	}
	t.record.OutputBytes, t.record.OutputDigest = body.Size(), hex.EncodeToString(digest.Sum(nil))
	if report.NeedsApproval {
		if err := t.approveResponse(ctx, body.Reader()); err != nil {
			return err
		}
		report.NeedsApproval = false
		t.result.Notices = append(earlier, report.Notices()...)
	}
	head := api.Head{Status: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}}
	return t.sendWhole(&response{out: t.out, head: head}, body.Reader())
}
