package approval

import (
	"context"
	"strings"
	"time"

	"wardgate/internal/broker/config"
	"wardgate/policy"
)

// Request is an approval as a handler or a notifier gets it. Secrets in its View are masked.
type Request struct {
	ID      string
	Expires time.Time
	View    View
}

// Handler answers asks.
type Handler interface {
	// Review may block until ctx ends, which it does once the approval is decided or has expired.
	// An error passes the request on to the next handler.
	Review(ctx context.Context, r Request) (Answer, error)
}

// Answer is what a handler returns. The zero value passes the request on.
type Answer struct {
	Outcome Outcome
	By      string // who answered, if the handler can tell more than its own name
	Reason  string // for the agent
}

// Outcome is what a handler does with a request.
type Outcome int

// The outcomes.
const (
	Pass Outcome = iota
	Approve
	Deny
)

// Notifier is told that a request waits. It cannot answer it.
type Notifier interface {
	// Notify returns once the message is delivered, or it has given up.
	Notify(ctx context.Context, r Request) error
}

// Handlers are those that a config sets up.
type Handlers struct {
	ByName    map[string]Handler // webhook, slack and llm-judge
	Notifiers []Notifier
}

// fixed is a handler that always gives the same answer.
type fixed Answer

func (f fixed) Review(context.Context, Request) (Answer, error) { return Answer(f), nil }

// human waits: the answer comes through the admin API, straight to the store.
type human struct{}

func (human) Review(ctx context.Context, _ Request) (Answer, error) {
	<-ctx.Done()
	return Answer{}, nil
}

func (h Handlers) find(name string) Handler {
	switch name {
	case config.HandlerHuman:
		return human{}
	case config.HandlerAutoApprove:
		return fixed{Outcome: Approve}
	case config.HandlerAutoReject:
		return fixed{Outcome: Deny, Reason: "nobody approves requests here"}
	}
	if handler, ok := h.ByName[name]; ok {
		return handler
	}
	return fixed{}
}

// ByPerson reports whether an approver, named as in "slack" or "slack:U123", is a person.
func ByPerson(approver string) bool {
	handler, _, _ := strings.Cut(approver, ":")
	return handler == config.HandlerHuman || handler == config.HandlerSlack
}

// Immediate gives the verdict of a list of handlers that needs nobody to be asked, and else Ask.
func Immediate(names []string, humanOnly bool) policy.Verdict {
	switch {
	case len(names) > 0 && names[0] == config.HandlerAutoReject:
		return policy.Deny
	case len(names) > 0 && names[0] == config.HandlerAutoApprove && !humanOnly:
		return policy.Allow
	}
	return policy.Ask
}
