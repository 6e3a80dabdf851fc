package brokercli

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"wardgate/internal/broker"
	"wardgate/internal/broker/admin"
	"wardgate/internal/broker/store"
	"wardgate/internal/brokercli/overlay"
	"wardgate/internal/term"
)

// prompter puts each request for approval before the person who started a coding agent.
type prompter struct {
	program  *program
	client   *adminClient
	store    *store.Store
	console  string
	terminal *overlay.Terminal // nil if nobody can press a key
}

func newPrompter(p *program, b *broker.Broker) (*prompter, error) {
	client, err := localAdmin(b.Admin().Gate.Config().Server)
	return &prompter{program: p, client: client, store: b.Admin().Store, console: b.URL()}, err
}

// watch tells of each request once, until the function that it returns is called.
func (pr *prompter) watch(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	changed, unwatch := pr.store.Watch(store.TopicApprovals)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		defer unwatch()
		var told []string
		for ctx.Err() == nil {
			waiting := pr.waiting(ctx)
			if i := slices.IndexFunc(waiting, func(id string) bool { return !slices.Contains(told, id) }); i >= 0 {
				told = append(told, waiting[i])
				pr.tell(ctx, waiting[i])
				continue
			}
			select {
			case <-ctx.Done():
			case <-changed:
			}
		}
	})
	return func() {
		cancel()
		watcher.Wait()
	}
}

// waiting gives the ids of the pending requests. While the broker cannot say, it gives none.
func (pr *prompter) waiting(ctx context.Context) (ids []string) {
	var reply struct{ Approvals []admin.Approval }
	_ = pr.client.call(ctx, http.MethodGet, "/approvals?brief", nil, &reply)
	for _, a := range reply.Approvals {
		ids = append(ids, a.ID)
	}
	return ids
}

func (pr *prompter) tell(ctx context.Context, id string) {
	var a admin.Approval
	if pr.client.call(ctx, http.MethodGet, approvalPath(id), nil, &a) != nil {
		return // it is over
	}
	link := pr.console + "/hitl#" + id
	if pr.terminal == nil {
		pr.program.say(fmt.Sprintf("approval %s waits: %s\nanswer at %s, or with: wardgate approvals approve %[1]s",
			id, term.Line(abridge(a.View.Line)), link))
		return
	}
	question := overlay.Question{
		Title: " Wardgate: the agent waits for your approval ",
		Text:  describeApproval(a),
		Keys:  "ad",
		Help:  "a approve, d deny, Esc leave it for " + link,
	}
	if len(a.Grants) > 0 {
		question.Keys += "g"
		question.Help = "g approve and grant for " + monitorGrant + ", " + question.Help
	}
	ctx, cancel := context.WithDeadline(ctx, a.ExpiresAt)
	defer cancel()
	go pr.untilAnswered(ctx, id, cancel)
	for {
		err := pr.answer(ctx, id, pr.terminal.Ask(ctx, question))
		if err == nil || ctx.Err() != nil {
			return
		}
		question.Text = "Your answer was not saved: " + term.Line(err.Error()) + "\n\n" + describeApproval(a)
	}
}

// untilAnswered calls done once the request waits no longer: it may be answered elsewhere, or withdrawn.
func (pr *prompter) untilAnswered(ctx context.Context, id string, done func()) {
	defer done()
	deadline, _ := ctx.Deadline()
	_, _ = pr.store.Wait(ctx, id, deadline.Add(time.Second)) // whatever ends the wait ends the question
}

func (pr *prompter) answer(ctx context.Context, id, key string) (err error) {
	ctx = context.WithoutCancel(ctx) // the answer itself ends ctx, before a grant is saved
	switch key {
	case "a":
		_, err = pr.client.approve(ctx, id, "", false)
	case "g":
		_, err = pr.client.approve(ctx, id, monitorGrant, false)
	case "d":
		_, err = pr.client.deny(ctx, id, "")
	}
	return err
}
