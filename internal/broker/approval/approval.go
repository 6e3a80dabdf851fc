// Package approval puts an ask before the handlers, in order, and saves the first answer.
// [Desk.Review] is the entry point. The store settles who answered first, so the admin can
// answer at any time. Whether an approval fits the action that uses it is the gate's to check.
package approval

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"wardgate/internal/broker/config"
	"wardgate/internal/broker/store"
)

const saveRetry = time.Second

// Desk runs the handlers for the approvals that this broker knows to be pending.
type Desk struct {
	store *store.Store
	log   *slog.Logger

	ctx     context.Context // ends every review
	stop    context.CancelFunc
	workers sync.WaitGroup

	mu        sync.Mutex
	reviewing map[string]bool
}

// NewDesk returns a Desk, which must be closed.
func NewDesk(st *store.Store, log *slog.Logger) *Desk {
	ctx, stop := context.WithCancel(context.Background())
	return &Desk{store: st, log: log, ctx: ctx, stop: stop, reviewing: map[string]bool{}}
}

// Close ends the reviews. Their approvals stay pending.
func (d *Desk) Close() {
	d.mu.Lock()
	d.stop()
	d.mu.Unlock()
	d.workers.Wait()
}

// Review starts to ask the named handlers about a, unless that is under way. It goes on whether
// or not the agent waits.
func (d *Desk) Review(a *store.Approval, names []string, handlers Handlers) error {
	view, err := MaskedView(a)
	if err != nil {
		return err
	}
	r := Request{ID: a.ID, Expires: a.Expires, View: view}
	if a.HumanOnly && !slices.ContainsFunc(names, ByPerson) {
		names = append(slices.Clip(names), config.HandlerHuman)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.reviewing[a.ID] || d.ctx.Err() != nil {
		return nil
	}
	d.reviewing[a.ID] = true

	id, humanOnly := a.ID, a.HumanOnly // so that the wait does not keep all of a in memory
	ctx, over := context.WithCancel(d.ctx)
	d.workers.Go(func() {
		_, _ = d.store.Wait(ctx, id, r.Expires) // whatever ends the wait ends the review
		over()
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.reviewing, id)
	})
	d.workers.Go(func() {
		defer over()
		d.save(ctx, id, d.poll(ctx, r, names, handlers, humanOnly))
	})
	return nil
}

// save stores the answer, and tries again while the database is unavailable, until the review ends.
func (d *Desk) save(ctx context.Context, id string, decision store.Decision) {
	for ctx.Err() == nil {
		_, err := d.store.Decide(ctx, id, decision)
		if _, lost := errors.AsType[*store.StatusError](err); err == nil || lost || ctx.Err() != nil {
			return
		}
		d.log.Error("cannot save a handler's answer yet", "approval", id, "error", err)
		select {
		case <-ctx.Done():
		case <-time.After(saveRetry):
		}
	}
}

// poll asks each handler in turn. Where only a person may approve, the others can still deny,
// except llm-judge: such a request holds tool output, which no model is shown.
func (d *Desk) poll(ctx context.Context, r Request, names []string, handlers Handlers, humanOnly bool) store.Decision {
	notify := sync.OnceFunc(func() { d.notify(r, handlers.Notifiers) })
	for _, name := range names {
		if humanOnly && name == config.HandlerLLMJudge {
			continue
		}
		if ByPerson(name) || name == config.HandlerWebhook {
			notify()
		}
		answer, err := handlers.find(name).Review(ctx, r)
		if ctx.Err() != nil {
			break
		}
		if err != nil {
			d.log.Error("a handler failed, and the request passes on", "handler", name, "approval", r.ID, "error", err)
			continue
		}
		if answer.Outcome == Deny || answer.Outcome == Approve && (!humanOnly || ByPerson(name)) {
			if answer.By != "" {
				name += ":" + answer.By
			}
			return store.Decision{Approve: answer.Outcome == Approve, By: name, Reason: answer.Reason}
		}
	}
	return store.Decision{By: "default", Reason: "no handler approved it"}
}

func (d *Desk) notify(r Request, notifiers []Notifier) {
	for _, notifier := range notifiers {
		d.workers.Go(func() {
			ctx, cancel := context.WithDeadline(d.ctx, r.Expires)
			defer cancel()
			if err := notifier.Notify(ctx, r); err != nil {
				d.log.Error("cannot send a notification", "approval", r.ID, "error", err)
			}
		})
	}
}
