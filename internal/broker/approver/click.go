package approver

import (
	"context"
	"crypto/hmac"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gorilla/websocket"
	"github.com/slack-go/slack"
	"github.com/slack-go/slack/socketmode"

	"wardgate/internal/broker/config"
	"wardgate/internal/broker/outbound"
	"wardgate/internal/broker/store"
)

const (
	actionApprove  = "approve"
	actionDeny     = "deny"
	approverPrefix = config.HandlerSlack + ":"

	// redialAfter is the pause once Slack has refused the app token. The library retries other failures.
	redialAfter = time.Minute
)

// button is the value of a button: the request's id, with proof that a broker offered this action
// for it in this channel. The expiry tells it from a later request with the same id.
func (s slackApp) button(action, id string, expires time.Time) string {
	key := s.settings.BotToken + " " + s.settings.AppToken
	return id + "." + mac([]byte(key), fmt.Sprintln(action, id, expires.Unix(), s.settings.Channel))
}

// listen takes clicks over Socket Mode until ctx ends.
func (s slackApp) listen(ctx context.Context) {
	socket := socketmode.New(s.api, socketmode.OptionReadLimit(outbound.MaxReply),
		socketmode.OptionDialer(&websocket.Dialer{HandshakeTimeout: slackTimeout}))
	var workers sync.WaitGroup
	defer workers.Wait()
	workers.Go(func() { s.stayConnected(ctx, socket) })
	for {
		var event socketmode.Event
		select {
		case event = <-socket.Events:
		case <-ctx.Done():
			return
		}
		if event.Request != nil && event.Request.EnvelopeID != "" {
			_ = socket.AckCtx(ctx, event.Request.EnvelopeID, nil) // it fails only once ctx has ended
		}
		switch data := event.Data.(type) {
		case *socketmode.ConnectedEvent:
			s.log.Info("connected to Slack")
		case *slack.ConnectionErrorEvent:
			s.log.Warn("cannot connect to Slack, and will try again", "error", data.ErrorObj)
		case slack.InteractionCallback:
			workers.Go(func() { s.click(ctx, &data) })
		}
	}
}

func (s slackApp) stayConnected(ctx context.Context, socket *socketmode.Client) {
	for ctx.Err() == nil {
		err := socket.RunContext(ctx)
		if ctx.Err() == nil {
			s.log.Error("Slack refuses the connection, so no click can arrive; check approvals.slack.app_token_env",
				"error", err)
		}
		select {
		case <-time.After(redialAfter):
		case <-ctx.Done():
		}
	}
}

// click decides a request, or tells the user why not.
func (s slackApp) click(ctx context.Context, click *slack.InteractionCallback) {
	actions := click.ActionCallback.BlockActions
	channel, user := click.Channel.ID, click.User.ID
	if click.Type != slack.InteractionTypeBlockActions || len(actions) != 1 || channel != s.settings.Channel {
		return
	}
	action := actions[0]
	if action.ActionID != actionApprove && action.ActionID != actionDeny {
		return // a link is reported as a click too
	}
	ctx, cancel := context.WithTimeout(ctx, slackTimeout)
	defer cancel()
	id, _, _ := strings.Cut(action.Value, ".")
	err := s.decide(ctx, id, action, user)
	if err == nil {
		s.showOutcome(ctx, channel, click.Container.MessageTs, id)
		return
	}
	s.log.Warn("a click in Slack did not count", "user", user, "error", err)
	if !errors.Is(err, errNotListed) && !errors.Is(err, errNotOurs) {
		err = errors.New("the broker could not save it; try again")
	}
	text := slack.MsgOptionText("Your answer did not count: "+err.Error()+".", true)
	if _, err := s.api.PostEphemeralContext(ctx, channel, user, text); err != nil {
		s.log.Warn("cannot tell a user in Slack", "user", user, "error", err)
	}
}

var (
	errNotListed = errors.New("only those in approvals.slack.users can answer")
	errNotOurs   = errors.New("this broker did not offer that button; use the console")
)

// decide returns nil once the request is over, whether by this click or before it.
func (s slackApp) decide(ctx context.Context, id string, action *slack.BlockAction, user string) error {
	if !slices.Contains(s.settings.Users, user) {
		return errNotListed
	}
	a, err := s.store.Approval(ctx, id)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return errNotOurs
	case err != nil || a.Status != store.Pending:
		return err
	case !hmac.Equal([]byte(action.Value), []byte(s.button(action.ActionID, id, a.Expires))):
		return errNotOurs
	}
	_, err = s.store.Decide(ctx, id, store.Decision{Approve: action.ActionID == actionApprove, By: approverPrefix + user})
	if _, over := errors.AsType[*store.StatusError](err); over {
		return nil
	}
	return err
}
