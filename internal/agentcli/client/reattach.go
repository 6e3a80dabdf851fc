package client

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"time"

	"wardgate/internal/api"
)

const (
	// restartGap is how long a new action waits for a broker that may be restarting.
	restartGap    = 750 * time.Millisecond
	retryInterval = 50 * time.Millisecond
	// maxInputInFlight is how much of a command's input can be sent again: more than the sockets on its way hold.
	maxInputInFlight = 16 << 20
)

// reattachment is what a call needs to take up a command, or the reading of a job, through any broker.
type reattachment struct {
	kept    *api.Kept   // set once a broker has said that the action can be taken up again
	offsets api.Offsets // up to which the output has been written
	replay  *api.Replay // of a command's input

	offset    [8]byte // from a FrameOffset, for the next frame
	hasOffset bool

	answered    bool // the last connection ended with the action's own result
	reattaching bool // the connection broke, and no broker has taken the action up yet
}

func (c *call) prepareToReattach(req *api.Request) {
	req.Reattachable = true
	c.offsets = req.Offsets
	switch {
	case api.ClassOf(req.Tool) != api.ClassExec:
	case req.StreamInput:
		c.replay = api.NewReplay(c.input, maxInputInFlight)
	case req.Bytes != nil:
		c.replay = api.NewReplay(bytes.NewReader(req.Bytes), maxInputInFlight)
	}
}

func (c *call) keep(payload io.Reader) error {
	c.kept, c.reattaching = new(api.Kept), false
	return decode(payload, c.kept)
}

// submitAcrossRestart submits a new action, and again for a moment while no broker takes it.
func (c *call) submitAcrossRestart(req api.Request) api.Result {
	deadline := time.Now().Add(restartGap)
	for {
		result := c.submit(req)
		unheard := result.Cause == api.Unavailable && !c.answered && !c.committed && c.kept == nil
		if !unheard || !c.pauseUntil(deadline) {
			return result
		}
	}
}

// pauseUntil waits before another attempt, and reports whether there is time for one.
func (c *call) pauseUntil(deadline time.Time) bool {
	select {
	case <-c.ctx.Done():
		return false
	case <-time.After(retryInterval):
		return time.Now().Before(deadline)
	}
}

// broken reports whether a connection ended without the action having ended.
func (c *call) broken(cause api.Cause) bool {
	if c.kept == nil || c.ctx.Err() != nil {
		return false
	}
	return cause == api.Unavailable || cause == api.RateLimited || cause == api.Unknown && !c.answered
}

// reattachIfBroken goes on from where the output broke off. It also reads on where a job has more output.
func (c *call) reattachIfBroken(req api.Request, result api.Result) api.Result {
	var deadline time.Time
	for {
		switch {
		case result.More && result.Next != nil:
			c.offsets = *result.Next
			c.notify(result.Notices...)
		case !c.broken(result.Cause):
			return result
		case !c.reattaching:
			c.reattaching = true
			grace := time.Duration(c.kept.Grace)
			deadline = time.Now().Add(grace)
			c.notify(fmt.Sprintf("the connection broke, and the command goes on; waiting up to %v to take it up again", grace))
		case !c.pauseUntil(deadline):
			return c.failure(api.Unknown.Errorf("outcome unknown: the connection broke, and could not be taken up again "+
				"(%s); look at what the action did before you repeat it", strings.TrimPrefix(result.Message, "did not start: ")))
		}
		c.hasOffset = false
		result = c.submit(c.continuation(req))
	}
}

// continuation is the request that goes on where req broke off.
func (c *call) continuation(req api.Request) api.Request {
	if api.ClassOf(req.Tool) == api.ClassJob {
		// Each reading of a job is an action of its own, so the broker makes the id.
		req.ID, req.Offsets = "", c.offsets
		return req
	}
	attach := &api.Attach{Kept: *c.kept, Offsets: c.offsets}
	return api.Request{ID: c.id, Attach: attach, Reattachable: true, StreamInput: true}
}

func (c *call) notify(notices ...string) {
	for _, notice := range notices {
		if c.out.Notice != nil {
			c.out.Notice(notice)
		}
	}
}
