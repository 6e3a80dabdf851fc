package approver

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/slack-go/slack"

	"wardgate/internal/broker/approval"
	"wardgate/internal/broker/config"
	"wardgate/internal/broker/outbound"
	"wardgate/internal/term"
)

const (
	notifyTimeout = 10 * time.Second // of each try
	notifyRetries = 5
	maxSummary    = 1000 // bytes of the line
	title         = "Approval required"
)

// summary is a request in one line. It leaves out the body, which is for the approver to read.
func summary(v approval.View) string {
	return fmt.Sprintf("Agent %s asks, on %s: %s", term.Line(v.Agent), v.Scope, term.Short(v.Line, maxSummary))
}

// deliver posts a notification for the notifier under that key of the config.
func deliver(ctx context.Context, client outbound.Client, key, url string, header http.Header, payload any) error {
	body, err := json.Marshal(payload)
	if err == nil {
		call := outbound.Call{URL: url, Header: header, JSON: body, Timeout: notifyTimeout, Retries: notifyRetries}
		_, err = client.Do(ctx, call)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	return nil
}

type webhookNotifier struct {
	settings *config.NotifyWebhook
	http     outbound.Client
	console  console
}

func (n webhookNotifier) Notify(ctx context.Context, r approval.Request) error {
	header := http.Header{}
	for name, value := range n.settings.Headers {
		header.Set(name, value)
	}
	endpoint, method, path := r.View.Target()
	return deliver(ctx, n.http, "notify.webhook", n.settings.URL, header, map[string]string{
		"title": title, "body": summary(r.View), "request_id": r.ID, "agent_id": r.View.Agent,
		"endpoint": endpoint, "method": method, "path": term.Short(path, maxSummary), "dashboard_url": n.console.link(r.ID),
	})
}

type slackNotifier struct {
	settings *config.NotifySlack
	http     outbound.Client
	console  console
}

func (n slackNotifier) Notify(ctx context.Context, r approval.Request) error {
	buttons := slack.NewActionBlock("", consoleButton(n.console.link(r.ID)))
	return deliver(ctx, n.http, "notify.slack", n.settings.WebhookURL, nil, map[string]any{
		"text":   title,
		"blocks": []slack.Block{heading(title), verbatim(summary(r.View)), buttons},
	})
}
