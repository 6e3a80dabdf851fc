package conclave

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"wardgate/internal/wire"
	"wardgate/policy"
)

// The pause before dialling again doubles from minRetry to maxRetry, and is never longer, however long
// the broker stays away.
const (
	minRetry = 50 * time.Millisecond
	maxRetry = time.Second
)

// stayConnected keeps a link to one broker until ctx ends. When the broker begins to drain a link, it
// dials a new one.
func (d *daemon) stayConnected(ctx context.Context, target wire.Target) {
	log := d.log.With("server", target.URL)
	var reported string
	for pause := minRetry; ctx.Err() == nil; pause = min(2*pause, maxRetry) {
		conn, err := wire.Dial(ctx, target, &d.memory)
		if err == nil {
			log.Info("connected")
			began := time.Now()
			link, retire := context.WithCancel(context.Background())
			d.work.Go(func() {
				defer retire()
				log.Info("disconnected", "cause", d.serve(ctx, conn, retire))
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

// rootCause leaves out what differs from one attempt to the next, such as the local port.
func rootCause(err error) string {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err.Error()
}

// serve runs one link's actions, and returns why the link ended. It calls retire if the broker is stopping.
func (d *daemon) serve(ctx context.Context, conn *wire.Conn, retire func()) error {
	defer conn.Close()
	if err := conn.Hello(&d.hello); err != nil {
		return err
	}
	defer d.links.add(conn)()
	ended := make(chan struct{})
	defer close(ended)
	go d.drainAfter(ctx, conn, ended)
	var rules linkPolicy
	return conn.ServeDaemon(func(stream *wire.Stream, start *wire.Start) {
		a := &action{daemon: d, stream: stream, start: start}
		a.policy, a.policyErr = rules.of(start)
		d.work.Go(a.serve)
	}, retire)
}

// drainAfter asks the broker, once ctx ends, to close the link after its last action.
// It closes the link itself if that takes longer than DrainTimeout.
func (d *daemon) drainAfter(ctx context.Context, conn *wire.Conn, ended <-chan struct{}) {
	select {
	case <-ctx.Done():
	case <-ended:
		return
	}
	defer time.AfterFunc(d.config.DrainTimeout, conn.Close).Stop()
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
