package conclave

import (
	"fmt"
	"sync/atomic"

	"wardgate/internal/api"
	"wardgate/internal/wire"
)

const (
	tailSize   = 64 << 10 // how much of the end of stdout, and of stderr, is kept once the output has passed its limit
	recentSize = 2 << 10  // how much is searched for the cause of a failure
)

// sink is an action's line or its job.
type sink interface {
	Send(kind wire.Kind, p []byte) error
}

// output sends an action's stdout and stderr until they reach a limit together.
// From then on it keeps only their ends.
type output struct {
	to             sink
	limit          int64
	onLimit        func() // if set, is called for each write past the limit
	total          atomic.Int64
	stdout, stderr channel
}

// channel is stdout or stderr. One goroutine at a time writes to it.
type channel struct {
	output *output
	kind   wire.Kind
	tail   []byte // the end of what came past the limit
	recent []byte // the end of all that came
}

func newOutput(to sink, limit int64) *output {
	o := &output{to: to, limit: limit}
	o.stdout = channel{output: o, kind: wire.KindStdout}
	o.stderr = channel{output: o, kind: wire.KindStderr}
	return o
}

func (c *channel) Write(p []byte) (int, error) {
	size := int64(len(p))
	over := min(size, max(0, c.output.total.Add(size)-c.output.limit))
	c.tail = keepLast(tailSize, c.tail, p[size-over:])
	c.recent = keepLast(recentSize, c.recent, p)
	if over > 0 && c.output.onLimit != nil {
		c.output.onLimit()
	}
	return len(p), c.output.to.Send(c.kind, p[:size-over])
}

// keepLast returns the last n bytes of kept followed by p.
func keepLast(n int, kept, p []byte) []byte {
	if len(p) >= n {
		return append(kept[:0], p[len(p)-n:]...)
	}
	kept = append(kept, p...)
	return kept[max(0, len(kept)-n):]
}

// end sends the tails, and turns exit into a failure if the output has passed its limit since the last call.
func (o *output) end(exit wire.Exit) wire.Exit {
	dropped := o.total.Load() - o.limit
	if dropped <= 0 {
		return exit
	}
	o.total.Store(o.limit)
	for _, c := range []*channel{&o.stdout, &o.stderr} {
		dropped -= int64(len(c.tail))
		_ = o.to.Send(c.kind, c.tail) // if the stream is gone, so is whoever would be told
		c.tail = nil
	}
	notice := fmt.Sprintf("output passed max_output_bytes (%d): "+
		"%d bytes were dropped between its start and its last 64 KiB",
		o.limit, dropped)
	if exit.Cause == "" {
		notice += fmt.Sprintf("; the command's own exit code was %d", exit.Code)
		exit.Cause, exit.Code = api.Cut, api.Cut.ExitCode()
	}
	if exit.Message != "" {
		notice = exit.Message + "\n" + notice
	}
	exit.Message, exit.Dropped = notice, dropped
	return exit
}
