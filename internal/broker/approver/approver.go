// Package approver holds the approval handlers and the notifiers that call out of the broker:
// webhooks and Slack. [Set.Use] builds those of a config, and [Checks] tries them.
//
// They send a request with its secrets masked, and the rest as it is. Whoever controls the
// webhook's server, or holds the Slack app's tokens, can have anything approved that asks.
package approver

import (
	"context"
	"log/slog"
	"reflect"
	"strings"
	"sync"

	"wardgate/internal/broker/approval"
	"wardgate/internal/broker/config"
	"wardgate/internal/broker/llm"
	"wardgate/internal/broker/outbound"
	"wardgate/internal/broker/store"
)

// Set is a broker's handlers from one config to the next. It owns the connection to Slack.
// Its methods are called one at a time.
type Set struct {
	store *store.Store
	log   *slog.Logger
	http  outbound.Client

	listening  *config.Slack // the settings of the connection, if there is one
	disconnect context.CancelFunc
	listener   sync.WaitGroup
}

// NewSet returns a Set, which must be closed before the store.
func NewSet(st *store.Store, log *slog.Logger) *Set {
	return &Set{store: st, log: log, http: outbound.New(), disconnect: func() {}}
}

// Use returns the handlers of cfg, and from now on takes clicks in Slack as cfg says.
// The handlers of an earlier config can still finish their reviews.
func (s *Set) Use(cfg *config.Config) approval.Handlers {
	handlers := approval.Handlers{ByName: map[string]approval.Handler{}}
	pages := console(cfg.Server.BaseURL)
	if hook := cfg.Approvals.Webhook; hook != nil {
		handlers.ByName[config.HandlerWebhook] = webhook{hook, s.http, pages}
	}
	if judge := cfg.Approvals.LLMJudge; judge != nil {
		handlers.ByName[config.HandlerLLMJudge] = llm.NewJudge(judge)
	}
	if settings := cfg.Approvals.Slack; settings != nil {
		handlers.ByName[config.HandlerSlack] = slackHandler{s.slack(settings), pages}
	}
	if hook := cfg.Notify.Webhook; hook != nil {
		handlers.Notifiers = append(handlers.Notifiers, webhookNotifier{hook, s.http, pages})
	}
	if hook := cfg.Notify.Slack; hook != nil {
		handlers.Notifiers = append(handlers.Notifiers, slackNotifier{hook, s.http, pages})
	}
	s.listen(cfg.Approvals.Slack)
	return handlers
}

func (s *Set) slack(settings *config.Slack) slackApp {
	return slackApp{settings, slackClient(settings, s.http), s.store, s.log}
}

// listen keeps the connection to Slack unless its settings have changed.
func (s *Set) listen(settings *config.Slack) {
	if reflect.DeepEqual(settings, s.listening) {
		return
	}
	s.disconnect()
	s.listener.Wait()
	s.listening = settings
	if settings != nil {
		ctx, cancel := context.WithCancel(context.Background())
		s.disconnect = cancel
		s.listener.Go(func() { s.slack(settings).listen(ctx) })
	}
}

// Close ends the connection to Slack. The buttons that were posted work again with the next broker.
func (s *Set) Close() { s.listen(nil) }

// console is the broker's base URL.
type console string

// link leads to the page on which the admin answers a request.
func (c console) link(id string) string { return strings.TrimSuffix(string(c), "/") + "/hitl#" + id }
