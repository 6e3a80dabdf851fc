package conclave

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"wardgate/conclave/jobs"
	"wardgate/internal/api"
	"wardgate/internal/wire"
	"wardgate/policy"
)

// The pause before dialling again doubles from minRetry to maxRetry, and is never longer, however long
// the broker stays away.
const (
	minRetry = 50 * time.Millisecond
	maxRetry = time.Second
)

const (
	errStopping = jobs.Killed("killed, since the daemon stopped")
	errRevoked  = jobs.Killed("killed, since the conclave's key was revoked")
)

// stayConnected keeps a link to one broker until ctx ends. When the broker begins to drain a link, it
// dials a new one.
func (d *daemon) stayConnected(ctx context.Context, target wire.Target) {
	log := d.log.With("server", target.URL)
	hello := d.hello
	hello.Dialler = api.NewID()
	var reported string
	var refused bool
	for pause := minRetry; ctx.Err() == nil; pause = min(2*pause, maxRetry) {
		conn, err := wire.Dial(ctx, target, &d.memory)
		if err == nil || errors.Is(err, wire.ErrKey) {
			d.noteKey(refused, err != nil)
			refused = err != nil
		}
		if err == nil {
			log.Info("connected")
			began := time.Now()
			link, retire := context.WithCancel(context.Background())
			d.work.Go(func() {
				defer retire()
				log.Info("disconnected", "cause", d.serve(ctx, conn, &hello, retire))
			})
			<-link.Done()
			reported = ""
			if time.Since(began) > maxRetry {
				pause = minRetry
			}
		} else if cause := rootCause(err); cause != reported && ctx.Err() == nil {
			reported = cause
			log.Warn("cannot connect; will keep trying", "error", err)
		}
		select {
		case <-time.After(pause/2 + rand.N(pause/2)): // jitter, so that daemons do not all dial at once
		case <-ctx.Done():
		}
	}
}

// noteKey notes whether a broker has refused the daemon's key. Once all have, nothing may go on running.
func (d *daemon) noteKey(wasRefused, refused bool) {
	switch {
	case wasRefused && !refused:
		d.accepting.Add(1)
	case refused && !wasRefused && d.accepting.Add(-1) == 0:
		d.table.DropLines(errRevoked)
		d.table.KillAll(errRevoked)
	}
}

// rootCause leaves out what differs from one attempt to the next, such as the local port.
func rootCause(err error) string {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err.Error()
}

// serve runs one link's actions, and returns why the link ended. It calls retire if the broker is stopping.
func (d *daemon) serve(ctx context.Context, conn *wire.Conn, hello *wire.Hello, retire func()) error {
	defer conn.Close()
	if err := conn.Hello(hello); err != nil {
		return err
	}
	defer d.links.add(conn)()
	ended := make(chan struct{})
	defer close(ended)
	feed := d.table.Feed(conn, ended)
	conn.OnSettled(d.table.Settled)
	go d.drainAfter(ctx, conn, feed, ended)
	var rules linkPolicy
	return conn.ServeDaemon(func(stream *wire.Stream, start *wire.Start) {
		a := &action{daemon: d, stream: stream, feed: feed, start: start}
		a.policy, a.policyErr = rules.of(start)
		if isJobCall(start.Tool) {
			d.work.Go(jobCall{d, stream, start}.serve)
			return
		}
		d.work.Go(a.serve)
	}, retire)
}

// drainAfter asks the broker, once ctx ends, to close the link after its last action.
// It closes the link itself if that takes longer than DrainTimeout.
func (d *daemon) drainAfter(ctx context.Context, conn *wire.Conn, feed *jobs.Feed, ended <-chan struct{}) {
	select {
	case <-ctx.Done():
	case <-ended:
		return
	}
	defer time.AfterFunc(d.config.DrainTimeout, conn.Close).Stop()
	d.table.KillAll(errStopping)
	feed.Flush()
	_ = conn.Drain() // a failure ends the link, which is all that is wanted
	<-ended
}

// linkPolicy is the policy that a link last carried.
type linkPolicy struct {
	hash     string
	compiled *policy.Policy
	err      error
}

// of returns the policy under which the broker decided start.
func (l *linkPolicy) of(start *wire.Start) (*policy.Policy, error) {
	if start.Policy != nil {
		l.hash = start.PolicyHash
		l.compiled, l.err = policy.Compile(*start.Policy)
	}
	if l.hash == "" || l.hash != start.PolicyHash {
		return nil, errors.New("the broker did not send its policy")
	}
	if l.err != nil {
		return nil, fmt.Errorf("the daemon cannot compile the broker's policy; are they of one release? %w", l.err)
	}
	return l.compiled, nil
}
