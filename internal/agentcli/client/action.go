package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"wardgate/internal/api"
)

const (
	resumeInterval = 250 * time.Millisecond
	usualFrameSize = 256 << 10
	maxFrameSize   = 64 << 20 // output that a filter has held back comes in one frame
	maxEventSize   = api.MaxBuffered
)

// Output takes what an action produces, as it happens.
type Output struct {
	Stdout, Stderr io.Writer
	Waiting        func(api.Waiting)
	Head           func(api.Head)
	Notice         func(string) // tells of a wait for a broker
}

// call follows one action to its end, over several connections if it waits for an approver.
type call struct {
	client *Client
	ctx    context.Context
	cancel context.CancelCauseFunc // set if there is input
	id     string
	out    Output
	input  io.Reader
	early  *earlyInput // set if input is read before the broker asks
	frame  []byte      // holds the output that is being copied

	committed bool         // a broker has taken the input or saved an approval, so the request cannot be sent anew
	waiting   *api.Waiting // set while it is safe to reconnect

	reattachment
}

// Do performs an action. input is read only if req.StreamInput is set. All but the start of a command's input is read
// only when the broker asks.
func (c *Client) Do(ctx context.Context, req api.Request, input io.Reader, out Output) api.Result {
	if req.ID == "" {
		req.ID = api.NewID()
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	call := &call{client: c, ctx: ctx, cancel: cancel, id: req.ID, out: out, input: input}
	if req.StreamInput && api.ClassOf(req.Tool) == api.ClassExec && !IsDevice(input) {
		call.early = readEarly(input)
		call.input = call.early
	}
	call.prepareToReattach(&req)
	result := call.resumeIfInterrupted(call.submitAcrossRestart(req))
	return call.reattachIfBroken(req, result)
}

// submit offers the request to each broker in turn, for as long as nothing has started.
func (c *call) submit(req api.Request) (result api.Result) {
	for _, server := range c.client.servers {
		result = c.post(server, req)
		if !c.mayTryNextBroker(req, result.Cause) {
			break
		}
	}
	return result
}

func (c *call) mayTryNextBroker(req api.Request, cause api.Cause) bool {
	if c.reattaching {
		return c.broken(cause)
	}
	if c.kept != nil {
		return false
	}
	if req.Resume {
		return cause == api.Unavailable || cause == api.NoSuch || c.interrupted(cause)
	}
	return cause == api.Unavailable && !c.committed
}

// interrupted reports whether a wait for approval ended without an answer from an approver.
func (c *call) interrupted(cause api.Cause) bool {
	return c.waiting != nil && (cause == api.Unavailable || cause == api.Unknown || cause == api.RateLimited)
}

func (c *call) post(server *url.URL, action api.Request) api.Result {
	c.answered = false
	conn := c.client.Idle.take(server)
	if conn == nil {
		var err error
		if conn, err = c.client.connect(c.ctx, server); err != nil {
			return c.failure(err)
		}
	}
	req, err := c.encode(action)
	if err != nil {
		conn.Close()
		return c.failure(err)
	}
	resp, err := c.client.exchangeOn(conn, server, req, maxSilence)
	if err != nil {
		return c.failure(err)
	}
	defer resp.Body.Close()
	if resp.Header.Get("Content-Type") != api.StreamType {
		return c.failure(unexpected(resp))
	}
	result := c.readFrames(server, resp.Body)
	if body, ok := resp.Body.(*responseBody); ok && c.client.Idle != nil && c.answered && !resp.Close {
		body.release(c.client.Idle, server)
	}
	return result
}

// encode makes the HTTP request of an action, with the input in it if that is small and has ended.
func (c *call) encode(action api.Request) (*http.Request, error) {
	if c.early != nil && action.StreamInput && action.Attach == nil {
		action.Bytes = c.early.whole()
		if action.Bytes != nil {
			action.StreamInput, action.InputSize = false, 0
		}
	}
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(action); err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(c.ctx, http.MethodPost, api.ActionsPath, &body)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set(api.StreamHeader, api.StreamFormat)
	return req, nil
}

// resumeIfInterrupted reconnects if the link broke while the request waited for approval.
// Resuming never starts an action twice: the broker tells what became of it.
func (c *call) resumeIfInterrupted(result api.Result) api.Result {
	for c.interrupted(result.Cause) {
		if time.Now().After(c.waiting.ExpiresAt) {
			// A broker that is out of reach may still have been given the approval, and have acted on it.
			return c.failure(api.Unknown.Errorf("outcome unknown: the wait for approval broke off, "+
				"and could not be taken up again (%s). "+
				"To learn what became of the action, which runs at most once: wardgate-cli resume %s",
				strings.TrimPrefix(result.Message, "did not start: "), c.id))
		}
		select {
		case <-c.ctx.Done():
			return result
		case <-time.After(resumeInterval):
		}
		result = c.submit(api.Request{ID: c.id, Resume: true, Reattachable: true})
	}
	return result
}

// readFrames reads frames up to the result.
func (c *call) readFrames(server *url.URL, stream io.Reader) api.Result {
	for {
		frame, size, err := api.ReadFrame(stream)
		if err != nil {
			return c.failure(err)
		}
		payload := &io.LimitedReader{R: stream, N: size}
		if size > maxFrameSize {
			return c.failure(errors.New("the broker sent a frame that is too large"))
		}
		switch frame {
		case api.FrameStdout:
			err = c.copyOutput(c.out.Stdout, payload, &c.offsets.Stdout)
		case api.FrameStderr:
			err = c.copyOutput(c.out.Stderr, payload, &c.offsets.Stderr)
		case api.FrameOffset:
			c.hasOffset = true
			_, err = io.ReadFull(payload, c.offset[:])
		case api.FrameKept:
			err = c.keep(payload)
		case api.FrameWaiting:
			err = c.wait(payload)
		case api.FrameApproved:
			c.waiting = nil
		case api.FrameInput:
			err = c.startInput(server, payload)
		case api.FrameHead:
			var head api.Head
			if err = decode(payload, &head); err == nil {
				c.out.Head(head)
			}
		case api.FrameResult:
			var result api.Result
			if err = decode(payload, &result); err == nil {
				if result.Cause != api.Unavailable {
					c.waiting = nil
				}
				c.answered = !result.Detached
				return result
			}
		}
		if err == nil && payload.N > 0 {
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			return c.failure(err)
		}
	}
}

func (c *call) wait(payload io.Reader) error {
	var waiting api.Waiting
	if err := decode(payload, &waiting); err != nil {
		return err
	}
	if waiting.ID != c.id { // a child's: the action has started, and cannot be resumed
		c.out.Waiting(waiting)
		return nil
	}
	if c.waiting == nil {
		c.out.Waiting(waiting)
	}
	c.waiting, c.committed = &waiting, true
	return nil
}

// startInput begins to send the input, from the offset in payload if there is one.
func (c *call) startInput(server *url.URL, payload *io.LimitedReader) error {
	var offset int64
	if payload.N > 0 {
		if err := decode(payload, &offset); err != nil {
			return err
		}
	}
	input := c.input
	if c.replay != nil {
		input = c.replay.From(offset)
	}
	if input == nil {
		return api.Unknown.Errorf("outcome unknown: %v, so the action was ended", api.ErrNotKept)
	}
	c.committed = true
	go c.sendInput(server, api.InputPath(c.id), input)
	return nil
}

// sendInput posts the input beside the stream, since proxies do not carry one request both ways
// at once. If it breaks off, the broker sees that and fails the action. If it cannot get there at
// all, the action is ended from here.
func (c *call) sendInput(server *url.URL, path string, input io.Reader) {
	req, err := http.NewRequestWithContext(c.ctx, http.MethodPost, path, io.NopCloser(input))
	if err != nil {
		c.cancel(err)
		return
	}
	resp, err := c.client.exchange(server, req, maxSilenceUnpinged)
	if _, unsent := errors.AsType[*api.Error](err); unsent {
		c.cancel(errors.New("the broker cannot be reached with the input"))
	} else if err == nil {
		defer resp.Body.Close()
		if resp.StatusCode >= http.StatusBadRequest && resp.StatusCode < http.StatusInternalServerError {
			c.cancel(errors.New("the input was answered with " + resp.Status))
		}
	}
}

// copyOutput writes a frame of output once all of it has arrived, so that reached is always exact.
func (c *call) copyOutput(w io.Writer, payload *io.LimitedReader, reached *int64) error {
	if int64(len(c.frame)) < payload.N {
		c.frame = make([]byte, max(payload.N, min(2*payload.N, usualFrameSize)))
	}
	data := c.frame[:payload.N]
	if _, err := io.ReadFull(payload, data); err != nil {
		return err
	}
	if _, err := w.Write(data); err != nil {
		return api.Cut.Errorf("cannot write the output, so the action was ended: %v", err)
	}
	if c.hasOffset {
		*reached = int64(binary.BigEndian.Uint64(c.offset[:]))
		c.hasOffset = false
	}
	return nil
}

func decode(payload io.Reader, v any) error {
	data, err := io.ReadAll(io.LimitReader(payload, maxEventSize))
	if err != nil {
		return err
	}
	return json.Unmarshal(data, v)
}

func (c *call) failure(err error) api.Result {
	known, ok := errors.AsType[*api.Error](err)
	if !ok {
		known = api.Unknown.Errorf("outcome unknown: the link to the broker broke (%v); "+
			"look at what the action did before you repeat it", cmp.Or(context.Cause(c.ctx), err))
	}
	result := api.Failure(known)
	result.ID = c.id
	return result
}
