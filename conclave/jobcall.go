package conclave

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"math"
	"net"
	"slices"
	"strconv"
	"time"

	"wardgate/conclave/jobs"
	"wardgate/internal/api"
	"wardgate/internal/wire"
)

const forwardDialTimeout = 5 * time.Second

// jobCall is a Start that is about a job, a line or a session. It starts no process, and so takes no slot.
type jobCall struct {
	*daemon
	stream *wire.Stream
	start  *wire.Start
}

func isJobCall(tool string) bool {
	return api.ClassOf(tool) == api.ClassJob ||
		tool == wire.ToolAttach || tool == wire.ToolAbandon || tool == wire.ToolFind || tool == wire.ToolForward
}

func (c jobCall) serve() {
	ctx := c.stream.Context()
	if timeout := c.start.Timeout; timeout > 0 {
		var stop context.CancelFunc
		timedOut := api.TimedOut.Errorf("timed out after %s; the job goes on", timeout)
		ctx, stop = context.WithTimeoutCause(ctx, timeout, timedOut)
		defer stop()
	}
	exit, err := c.answer(ctx)
	switch {
	case err == nil && c.start.Tool == wire.ToolAttach:
		return // the line has the stream
	case errors.Is(err, jobs.ErrSuperseded):
		exit = wire.Exit{Detached: true}
	case err != nil:
		exit = exitFor(err)
	}
	_ = c.stream.Exit(exit) // whoever would be told has left
	c.stream.Close()
}

func (c jobCall) answer(ctx context.Context) (wire.Exit, error) {
	switch c.start.Tool {
	case api.ToolJobs:
		return wire.Exit{}, json.NewEncoder(c.stdout()).Encode(c.table.List(c.start.Agent))
	case wire.ToolFind:
		return c.find()
	case wire.ToolForward:
		return wire.Exit{}, c.forward(ctx)
	case wire.ToolAttach, wire.ToolAbandon:
		line := c.table.Line(c.start.Agent, c.start.Args.Job)
		if line == nil {
			return wire.Exit{}, api.NoSuch.Errorf("the conclave no longer has the command")
		}
		if c.start.Tool == wire.ToolAttach {
			return wire.Exit{}, line.Attach(c.stream, c.start)
		}
		line.Abandon(c.start)
		return wire.Exit{}, nil
	}
	job := c.table.Job(c.start.Agent, c.start.Args.Job)
	if job == nil {
		return wire.Exit{}, api.NoSuch.Errorf("the conclave has no job %s: it was no job, ended more than %v or %d jobs "+
			"ago, or ended with its daemon", c.start.Args.Job, jobs.KeepEnded, jobs.MaxEnded)
	}
	if c.start.Tool == api.ToolJobOutput {
		return job.Read(ctx, c.stream, c.start)
	}
	err := c.steer(ctx, job)
	return wire.Exit{Job: new(job.Report())}, err
}

// steer gives a job input, or waits for its end, which a kill brings about.
func (c jobCall) steer(ctx context.Context, job *jobs.Job) error {
	switch c.start.Tool {
	case api.ToolJobInput:
		return job.Type(ctx, c.stdin(c.config.MaxInputBytes), c.start.Args.EOF)
	case api.ToolJobKill:
		job.Kill(jobs.Killed(c.start.Args.Reason))
	}
	select {
	case <-job.Done():
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (c jobCall) find() (wire.Exit, error) {
	if name := c.start.Args.Session; name != "" {
		if state := c.table.Session(c.start.Agent, name); state != nil {
			return wire.Exit{Path: state.Dir(), Dir: c.table.SessionDir(c.start.Agent, name)}, nil
		}
	} else if report, ok := c.table.Find(c.start.Agent, c.start.Args.Job); ok {
		return wire.Exit{Job: &report}, nil
	}
	return wire.Exit{}, api.NoSuch.Errorf("this daemon does not have it")
}

// stdout sends each write at once.
func (c jobCall) stdout() io.Writer {
	return api.WriterFunc(func(p []byte) (int, error) {
		if err := c.stream.Send(wire.KindStdout, p); err != nil {
			return 0, err
		}
		return len(p), c.stream.Flush()
	})
}

// stdin returns what the broker sends with the call, or nil.
func (c jobCall) stdin(limit int64) io.Reader {
	if !c.start.Input {
		return nil
	}
	next := func() ([]byte, error) {
		f, err := c.stream.Next(nil)
		if f.Kind == wire.KindEndInput {
			return nil, io.EOF
		}
		return f.Data, err
	}
	return &input{source: next, stop: func(error) {}, limit: limit}
}

// forward joins the stream to a port on which one of the agent's jobs listens. It reaches no other,
// since without a private network the agent's loopback is the host's.
func (c jobCall) forward(ctx context.Context) error {
	agent, port := c.start.Agent, c.start.Port
	listed := c.table.List(agent)
	i := slices.IndexFunc(listed, func(job wire.Job) bool { return slices.Contains(job.Ports, port) })
	if agent == "" || i < 0 || !c.start.Input {
		return api.NoSuch.Errorf("no job of agent %s listens on port %d", agent, port)
	}
	conn, err := c.pool.Dial(agent, port)
	if err != nil && listed[i].Network {
		conn, err = net.DialTimeout("tcp", net.JoinHostPort("localhost", strconv.Itoa(port)), forwardDialTimeout)
	}
	if err != nil {
		return api.Failed.Errorf("the job does not answer on its loopback: %v", err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	defer context.AfterFunc(c.stopping, func() { conn.Close() })()
	if err := cmp.Or(c.stream.Position(wire.Position{}), c.stream.Flush()); err != nil {
		return err
	}
	go func() {
		_, err := io.Copy(conn, c.stdin(math.MaxInt64))
		if half, ok := conn.(interface{ CloseWrite() error }); err == nil && ok {
			_ = half.CloseWrite() // the job may have hung up
		}
	}()
	_, err = io.Copy(c.stdout(), conn)
	return err
}
