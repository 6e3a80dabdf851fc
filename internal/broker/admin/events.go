package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/broker/audit"
	"wardgate/internal/broker/config"
	"wardgate/internal/broker/gate"
	"wardgate/internal/broker/httpio"
	"wardgate/internal/broker/store"
	"wardgate/internal/conffile"
)

// The events of the stream.
const (
	eventRegister  = "tool.register"   // a conclave's daemon came or went; the data is a gate.Offer
	eventInvoke    = "tool.invoke"     // an action starts; the data is a summary
	eventResult    = "tool.result"     // an action ended or was refused; a summary
	eventError     = "core.error"      // follows the result of an action that the system failed; a summary
	eventApprovals = "approval.change" // the pending approvals may have changed; no data
)

// startHeader gives the record after which a stream starts, for a reader that is cut off before its first event.
const startHeader = "Wardgate-Last-Event-Id"

// maxEventStall is how long a reader may take nothing before it counts as gone.
const maxEventStall = 30 * time.Second

var errNotAdmitted = errors.New("the session or the key no longer holds")

// eventStream is one reader's stream.
type eventStream struct {
	w      http.ResponseWriter
	wanted []string
	holds  func() bool    // the reader is still admitted; it may ask the store
	config *config.Config // the one under which holds was last asked
	gate   *gate.Gate

	mu sync.Mutex // guards w and config: the log's follower and the handler both send
}

// events streams server-sent events, or those named in ?only=. With Last-Event-ID it first
// catches up on the actions that were missed.
func (a *API) events(w http.ResponseWriter, r *http.Request) error {
	s := &eventStream{w: w, holds: func() bool { return a.stillAdmitted(r) }, gate: a.Gate}
	var err error
	if s.wanted, err = wantedEvents(r); err != nil {
		return err
	}
	after, err := a.lastEvent(r)
	if err != nil {
		return err
	}
	conclaves, stop := a.Presence.watch()
	defer stop()
	approvals, stop := a.Store.Watch(store.TopicApprovals)
	defer stop()
	keys, stop := a.Store.Watch(store.TopicState)
	defer stop()

	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set(startHeader, strconv.FormatInt(after, 10))
	w.Header().Set("X-Accel-Buffering", "no")
	var follower sync.WaitGroup
	defer follower.Wait()
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(a.draining, cancel)()
	if s.wants(eventInvoke) || s.wants(eventResult) || s.wants(eventError) {
		follower.Go(func() {
			defer cancel()
			if broken, ok := errors.AsType[*audit.BrokenError](a.Audit.Follow(ctx, audit.Filter{}, after, s.record)); ok {
				a.Log.Error("cannot follow the audit log", "error", broken)
			}
		})
	}
	a.relay(ctx, s, conclaves, approvals, keys)
	return nil
}

// relay sends what does not come from the log, until ctx ends or the reader has gone.
func (a *API) relay(ctx context.Context, s *eventStream, conclaves *watcher, approvals, keys <-chan struct{}) {
	ping := time.NewTicker(api.PingInterval)
	defer ping.Stop()
	for err := s.write(": ready\n\n"); err == nil; {
		select {
		case <-conclaves.changed:
			err = a.announce(s, a.Presence.take(conclaves))
		case <-approvals:
			err = s.send(eventApprovals, 0, struct{}{})
		case <-keys:
			err = s.check()
		case <-ping.C:
			err = cmp.Or(s.check(), s.write(": ping\n\n"))
		case <-ctx.Done():
			return
		}
	}
}

func wantedEvents(r *http.Request) ([]string, error) {
	all, only := []string{eventRegister, eventInvoke, eventResult, eventError, eventApprovals}, list(r, "only")
	if who := operatorOf(r); !who.may(store.RoleAdmin) {
		if slices.ContainsFunc(only, func(name string) bool { return name != eventApprovals }) {
			return nil, who.refusal("read more than " + eventApprovals)
		}
		return []string{eventApprovals}, nil
	}
	for _, name := range only {
		if !slices.Contains(all, name) {
			return nil, api.Usage.Errorf("%v", conffile.Unknown("event", name, all))
		}
	}
	if len(only) == 0 {
		return all, nil
	}
	return only, nil
}

// lastEvent gives the record after which the stream starts.
func (a *API) lastEvent(r *http.Request) (int64, error) {
	last, err := a.Audit.Last(r.Context())
	id := r.Header.Get("Last-Event-ID")
	if err != nil || id == "" {
		return last, err
	}
	seen, err := strconv.ParseUint(id, 10, 63)
	if err != nil {
		return 0, api.Usage.Errorf("Last-Event-ID must be the id of an event, which is a record's number")
	}
	return min(last, int64(seen)), nil
}

func (a *API) announce(s *eventStream, names map[string]bool) error {
	if !s.wants(eventRegister) {
		return nil
	}
	cfg := a.Gate.Config()
	for name := range names {
		conclave, _ := cfg.PairedConclave(name) // the listed one, if there is one
		if err := s.send(eventRegister, 0, a.Gate.Offer(conclave, cfg.Agent(""))); err != nil {
			return err
		}
	}
	return nil
}

func (s *eventStream) wants(event string) bool { return slices.Contains(s.wanted, event) }

func (s *eventStream) record(r *audit.Record) error {
	switch r.Phase {
	case audit.Start:
		return s.send(eventInvoke, r.Seq, summarize(r))
	case audit.End, audit.Refused:
		if err := s.send(eventResult, r.Seq, summarize(r)); err != nil {
			return err
		}
		if r.Outcome() == audit.Outage {
			return s.send(eventError, r.Seq, summarize(r))
		}
	}
	return nil
}

// send writes an event, if it is wanted. JSON has no line breaks, so no text can forge another.
func (s *eventStream) send(event string, id int64, data any) error {
	if !s.wants(event) {
		return nil
	}
	encoded, err := json.Marshal(data)
	if err != nil {
		return err
	}
	head := "event: " + event
	if id > 0 {
		head += fmt.Sprintf("\nid: %d", id)
	}
	return s.write(fmt.Sprintf("%s\ndata: %s\n\n", head, encoded))
}

func (s *eventStream) check() error {
	if !s.holds() {
		return errNotAdmitted
	}
	return nil
}

func (s *eventStream) write(text string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if now := s.gate.Config(); now != s.config { // it may have another admin key
		if err := s.check(); err != nil {
			return err
		}
		s.config = now
	}
	_, err := httpio.WriteNow(s.w, []byte(text), maxEventStall)
	return err
}
