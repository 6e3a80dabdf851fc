package approver

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/slack-go/slack"

	"wardgate/internal/broker/approval"
	"wardgate/internal/broker/config"
	"wardgate/internal/broker/outbound"
	"wardgate/internal/broker/store"
)

const (
	slackTimeout = 15 * time.Second // of a call, with its retries
	slackRetries = 3                // after status 429
)

// slackApp is the Slack app of one config. It keeps nothing about a request, since the click on a
// message may reach a later broker, or another one.
type slackApp struct {
	settings *config.Slack
	api      *slack.Client
	store    *store.Store
	log      *slog.Logger
}

func slackClient(settings *config.Slack, client outbound.Client) *slack.Client {
	return slack.New(settings.BotToken,
		slack.OptionAppLevelToken(settings.AppToken),
		slack.OptionAPIURL(strings.TrimSuffix(cmp.Or(settings.APIURL, slack.APIURL), "/")+"/"),
		slack.OptionHTTPClient(client.HTTP),
		slack.OptionRetry(slackRetries))
}

// checkSlack tries both tokens. It asks for a Socket Mode address and does not connect to it.
func checkSlack(ctx context.Context, api *slack.Client) error {
	if _, err := api.AuthTestContext(ctx); err != nil {
		return fmt.Errorf("the bot token: %w", err)
	}
	if _, _, err := api.StartSocketModeContext(ctx); err != nil {
		return fmt.Errorf("the app token: %w", err)
	}
	return nil
}

// slackHandler is the handler named slack.
type slackHandler struct {
	slackApp
	console console
}

// Review posts the request and waits. It never answers: a click goes straight to the store.
func (h slackHandler) Review(ctx context.Context, r approval.Request) (approval.Answer, error) {
	blocks := question(r, h.console.link(r.ID), func(action string) string { return h.button(action, r.ID, r.Expires) })
	// A cancelled post could still appear, and its buttons would then never be replaced.
	post, cancel := context.WithTimeout(context.WithoutCancel(ctx), slackTimeout)
	defer cancel()
	channel, message, err := h.api.PostMessageContext(post, h.settings.Channel, slack.MsgOptionText(title, false),
		slack.MsgOptionBlocks(blocks...), slack.MsgOptionDisableLinkUnfurl(), slack.MsgOptionDisableMediaUnfurl())
	if err != nil {
		return approval.Answer{}, err
	}
	if channel != h.settings.Channel {
		h.log.Error("clicks in Slack will not count: set approvals.slack.channel to the channel's ID", "id", channel)
	}
	<-ctx.Done()
	h.showOutcome(context.WithoutCancel(ctx), channel, message, r.ID)
	return approval.Answer{}, nil
}

// showOutcome replaces a message's buttons with the outcome, if there is one yet.
func (s slackApp) showOutcome(ctx context.Context, channel, message, id string) {
	ctx, cancel := context.WithTimeout(ctx, slackTimeout)
	defer cancel()
	var view approval.View
	a, err := s.store.Approval(ctx, id)
	if err == nil {
		view, err = approval.MaskedView(a)
	}
	if err == nil && a.Status != store.Pending {
		text, blocks := outcome(a, view)
		_, _, _, err = s.api.UpdateMessageContext(ctx, channel, message,
			slack.MsgOptionText(text, false), slack.MsgOptionBlocks(blocks...))
	}
	if err != nil {
		s.log.Warn("cannot show the outcome in Slack", "approval", id, "error", err)
	}
}
