package config

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"wardgate/internal/conffile"
	"wardgate/policy"
)

// The handlers that can answer an ask.
const (
	HandlerHuman       = "human"
	HandlerAutoApprove = "auto-approve"
	HandlerAutoReject  = "auto-reject"
	HandlerWebhook     = "webhook"
	HandlerSlack       = "slack"
	HandlerLLMJudge    = "llm-judge"
)

const (
	defaultApprovalTimeout = 5 * time.Minute
	defaultCallTimeout     = 30 * time.Second
	defaultConfidence      = 0.7
	defaultModelURL        = "https://api.openai.com/v1"
)

// Approvals is the top-level `approvals` block. In a [Config], its defaults and secrets are filled in.
type Approvals struct {
	Mode      policy.Mode `yaml:"mode" doc:"The mode of conclaves that set none. Default: what matches no rule is denied."`
	Approvers `yaml:",inline"`
	Timeout   time.Duration `yaml:"timeout" doc:"How long an ask waits before it expires. Default: notify.timeout, else 5m."`
	Webhook   *Webhook      `yaml:"webhook" doc:"The webhook handler: a signed request whose reply decides."`
	Slack     *Slack        `yaml:"slack" doc:"The slack handler: buttons in a channel, through Socket Mode."`
	LLMJudge  *Judge        `yaml:"llm_judge" also:"llm-judge" doc:"The llm-judge handler. Without a model of its own it uses security.model."`
}

// Approvers are the settings that a conclave or endpoint may take from the top level or set for itself.
type Approvers struct {
	Handlers          []string `yaml:"handlers" enum:"human,auto-approve,auto-reject,webhook,slack,llm-judge" doc:"Who answers an ask, in order. Default: the top-level list, else human."`
	GuardrailOverride *bool    `yaml:"guardrail_override" doc:"Whether the code-safety and pii-redaction guardrails can veto an approved action. Default true."`
}

// Webhook configures the handler of that name.
type Webhook struct {
	URL       string        `yaml:"url" doc:"Where requests are posted. Required."`
	SecretEnv string        `yaml:"secret_env" doc:"Variable that holds the secret that signs them: whsec_ and base64, or any other text. Required."`
	Timeout   time.Duration `yaml:"timeout" doc:"How long to wait for the reply. Default 30s."`

	Key []byte `yaml:"-" json:"-"`
}

// Slack configures the handler of that name.
type Slack struct {
	BotTokenEnv string   `yaml:"bot_token_env" doc:"Variable that holds the bot token (xoxb-). Required."`
	AppTokenEnv string   `yaml:"app_token_env" doc:"Variable that holds the app-level token (xapp-). Required."`
	Channel     string   `yaml:"channel" doc:"ID of the channel to post in. Required."`
	Users       []string `yaml:"users" doc:"IDs of the users whose clicks count. Required."`
	APIURL      string   `yaml:"api_url" doc:"Base URL of the Web API. Default: Slack's."`

	BotToken string `yaml:"-" json:"-"`
	AppToken string `yaml:"-" json:"-"`
}

// Model is a model behind an OpenAI-compatible API.
type Model struct {
	Name      string        `yaml:"model" doc:"The model's name."`
	BaseURL   string        `yaml:"base_url" doc:"Base URL of the API. Default https://api.openai.com/v1."`
	APIKeyEnv string        `yaml:"api_key_env" doc:"Variable that holds the API key, if the server needs one."`
	Timeout   time.Duration `yaml:"timeout" doc:"How long to wait for an answer. Default 30s."`

	APIKey string `yaml:"-" json:"-"`
}

// Judge configures the llm-judge handler. In a [Config] it is nil only if there is no model at all.
type Judge struct {
	Model               `yaml:",inline"`
	Criteria            string   `yaml:"criteria" doc:"What the judge should approve and deny, in plain words."`
	ConfidenceThreshold *float64 `yaml:"confidence_threshold" doc:"Below this confidence, from 0 to 1, the next handler is asked. Default 0.7."`
}

// Notify is the `notify` block: who hears that a request waits. Neither can approve it.
type Notify struct {
	Timeout time.Duration  `yaml:"timeout" doc:"Another name for approvals.timeout, which wins."`
	Webhook *NotifyWebhook `yaml:"webhook" doc:"Post each waiting request as JSON."`
	Slack   *NotifySlack   `yaml:"slack" doc:"Post each waiting request to Slack, with a link to the console."`
}

// NotifyWebhook is where notifications are posted.
type NotifyWebhook struct {
	URL     string            `yaml:"url" doc:"Where to post. Required."`
	Headers map[string]string `yaml:"headers" doc:"Headers to send."`
}

// NotifySlack is a Slack incoming webhook.
type NotifySlack struct {
	WebhookURL string `yaml:"webhook_url" doc:"URL of an incoming webhook. Required."`
}

func (b *builder) approvals(a Approvals) (Approvals, error) {
	a.Timeout = cmp.Or(a.Timeout, b.Notify.Timeout, defaultApprovalTimeout)
	a.GuardrailOverride = cmp.Or(a.GuardrailOverride, new(true))
	if len(a.Handlers) == 0 {
		a.Handlers = []string{HandlerHuman}
	}
	if a.LLMJudge == nil && b.Security.Model != nil {
		a.LLMJudge = new(Judge)
	}
	return a, cmp.Or(
		conffile.At(conffile.NotNegative(a.Timeout), "approvals", "timeout"),
		conffile.At(b.webhook(a.Webhook), "approvals", "webhook"),
		conffile.At(b.slack(a.Slack), "approvals", "slack"),
		b.judge(a.LLMJudge),
		conffile.At(a.CheckHandlers(a.Handlers), "approvals", "handlers"),
	)
}

// CheckHandlers reports a handler that is unknown, listed twice or not configured.
func (a *Approvals) CheckHandlers(names []string) error {
	for i, name := range names {
		err := conffile.OneOf("handler", cmp.Or(name, " "), HandlerHuman, HandlerAutoApprove, HandlerAutoReject,
			HandlerWebhook, HandlerSlack, HandlerLLMJudge)
		switch {
		case slices.Contains(names[:i], name):
			err = fmt.Errorf("%s is listed twice", name)
		case name == HandlerWebhook && a.Webhook == nil, name == HandlerSlack && a.Slack == nil:
			err = fmt.Errorf("%s needs a top-level approvals.%[1]s block", name)
		case name == HandlerLLMJudge && a.LLMJudge == nil:
			err = errors.New("llm-judge needs a model; add a top-level approvals.llm_judge block, or security.model")
		}
		if err != nil {
			return conffile.At(err, i)
		}
	}
	return nil
}

// approvers returns what a conclave or endpoint sets for itself, or else the top-level settings.
func (b *builder) approvers(own Approvers) (handlers []string, guardrails bool, err error) {
	if handlers = own.Handlers; len(handlers) == 0 {
		handlers = b.Approvals.Handlers
	}
	err = conffile.At(b.Approvals.CheckHandlers(handlers), "approvals", "handlers")
	return handlers, *cmp.Or(own.GuardrailOverride, b.Approvals.GuardrailOverride), err
}

func (b *builder) webhook(w *Webhook) error {
	if w == nil {
		return nil
	}
	w.Timeout = cmp.Or(w.Timeout, defaultCallTimeout)
	var err error
	w.Key, err = signingKey(b.secret(w.SecretEnv, "approvals", "webhook", "secret_env"))
	return cmp.Or(
		required("url", w.URL), required("secret_env", w.SecretEnv), conffile.At(err, "secret_env"),
		conffile.At(checkURL(w.URL), "url"), conffile.At(conffile.NotNegative(w.Timeout), "timeout"),
	)
}

// signingKey reads a secret in the form of Standard Webhooks. Any other text is the key itself.
func signingKey(secret string) ([]byte, error) {
	encoded, standard := strings.CutPrefix(secret, "whsec_")
	if !standard {
		return []byte(secret), nil
	}
	key, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
	if err != nil || len(key) == 0 {
		return nil, errors.New("the secret starts with whsec_, and the rest is not base64")
	}
	return key, nil
}

func (b *builder) slack(s *Slack) error {
	if s == nil {
		return nil
	}
	if len(s.Users) == 0 {
		return errors.New("needs users: the IDs of those who may approve")
	}
	s.BotToken = b.secret(s.BotTokenEnv, "approvals", "slack", "bot_token_env")
	s.AppToken = b.secret(s.AppTokenEnv, "approvals", "slack", "app_token_env")
	return cmp.Or(
		required("bot_token_env", s.BotTokenEnv), required("app_token_env", s.AppTokenEnv),
		required("channel", s.Channel), conffile.At(checkURL(s.APIURL), "api_url"),
	)
}

func (b *builder) judge(j *Judge) error {
	if j == nil {
		return nil
	}
	j.ConfidenceThreshold = cmp.Or(j.ConfidenceThreshold, new(defaultConfidence))
	if err := checkFraction(j.ConfidenceThreshold); err != nil {
		return conffile.At(err, "approvals", "llm_judge", "confidence_threshold")
	}
	// The shared model's key goes only to the shared model's server.
	if shared := b.Security.Model; shared != nil && j.BaseURL == "" {
		j.Name = cmp.Or(j.Name, shared.Name)
		j.BaseURL = shared.BaseURL
		j.Timeout = cmp.Or(j.Timeout, shared.Timeout)
		if j.APIKeyEnv == "" {
			j.APIKey = shared.APIKey
		}
	}
	return b.model(&j.Model, "approvals", "llm_judge")
}

func (b *builder) model(m *Model, path ...any) error {
	m.BaseURL, m.Timeout = cmp.Or(m.BaseURL, defaultModelURL), cmp.Or(m.Timeout, defaultCallTimeout)
	m.APIKey = cmp.Or(b.secret(m.APIKeyEnv, append(path, "api_key_env")...), m.APIKey)
	return conffile.At(cmp.Or(
		required("model", m.Name), conffile.At(checkURL(m.BaseURL), "base_url"),
		conffile.At(conffile.NotNegative(m.Timeout), "timeout"),
	), path...)
}

func (b *builder) notify(n Notify) (Notify, error) {
	if w := n.Webhook; w != nil {
		if err := cmp.Or(required("url", w.URL), conffile.At(checkURL(w.URL), "url")); err != nil {
			return n, conffile.At(err, "notify", "webhook")
		}
		b.holdPassword(w.URL)
		b.holdHeaders(w.Headers)
	}
	if s := n.Slack; s != nil {
		if err := cmp.Or(required("webhook_url", s.WebhookURL),
			conffile.At(checkURL(s.WebhookURL), "webhook_url")); err != nil {
			return n, conffile.At(err, "notify", "slack")
		}
		b.hold(s.WebhookURL) // whoever has the URL can post
	}
	return n, conffile.At(conffile.NotNegative(n.Timeout), "notify", "timeout")
}
