package approver

import (
	"context"
	"time"

	"wardgate/internal/broker/config"
	"wardgate/internal/broker/llm"
	"wardgate/internal/broker/outbound"
)

// Check tries one outside service of a config. It posts nothing, and asks each model one question.
type Check struct {
	Key     string        // in the config
	Shows   string        // what a success means
	Mend    string        // what to do about a failure
	Timeout time.Duration // if the config gives one
	Run     func(context.Context) error
}

// Checks lists a check for each handler, notifier and model that cfg sets up.
func Checks(cfg *config.Config) (checks []Check) {
	reach := func(key, url string) {
		checks = append(checks, Check{
			Key:   key,
			Shows: "the server takes connections",
			Mend:  "check the URL, and that this host can reach it without a proxy",
			Run:   func(ctx context.Context) error { return outbound.Reach(ctx, url) },
		})
	}
	ask := func(key string, model config.Model) {
		checks = append(checks, Check{
			Key:     key,
			Shows:   "the model answers a question",
			Mend:    "check model, base_url, which usually ends in /v1, and the key in api_key_env",
			Timeout: model.Timeout,
			Run:     llm.NewClient(model).Check,
		})
	}
	if hook := cfg.Approvals.Webhook; hook != nil {
		reach("approvals.webhook", hook.URL)
	}
	if settings := cfg.Approvals.Slack; settings != nil {
		checks = append(checks, Check{
			Key:   "approvals.slack",
			Shows: "Slack takes both tokens",
			Mend:  "the bot token (xoxb-) needs chat:write, the app token (xapp-) connections:write, and the app Socket Mode",
			Run:   func(ctx context.Context) error { return checkSlack(ctx, slackClient(settings, outbound.New())) },
		})
	}
	if judge := cfg.Approvals.LLMJudge; judge != nil && (cfg.Security.Model == nil || judge.Model != *cfg.Security.Model) {
		ask("approvals.llm_judge", judge.Model)
	}
	if m := cfg.Security.Model; m != nil {
		ask("security.model", *m)
	}
	if hook := cfg.Notify.Webhook; hook != nil {
		reach("notify.webhook", hook.URL)
	}
	if hook := cfg.Notify.Slack; hook != nil {
		reach("notify.slack", hook.WebhookURL)
	}
	return checks
}
