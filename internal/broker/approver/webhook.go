package approver

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"time"

	"wardgate/internal/broker/approval"
	"wardgate/internal/broker/config"
	"wardgate/internal/broker/outbound"
	"wardgate/internal/term"
)

// How many bytes of a reply's texts are kept.
const (
	maxReason   = 1000
	maxApprover = 100
)

// webhook is the handler of that name. Its requests follow Standard Webhooks 1.0.
type webhook struct {
	settings *config.Webhook
	http     outbound.Client
	console  console
}

type event struct {
	Type      string    `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	Data      eventData `json:"data"`
}

type eventData struct {
	ID           string    `json:"id"`
	ExpiresAt    time.Time `json:"expires_at"`
	DashboardURL string    `json:"dashboard_url"`
	approval.View
}

var errBadReply = errors.New(`the reply is not a JSON object whose "decision" is "approve", "deny" or "pass"`)

// Review asks once: a second request could be answered by a second person.
func (w webhook) Review(ctx context.Context, r approval.Request) (approval.Answer, error) {
	now := time.Now().UTC()
	data := eventData{r.ID, r.Expires.UTC(), w.console.link(r.ID), r.View}
	body, err := json.Marshal(event{"approval.requested", now, data})
	if err != nil {
		return approval.Answer{}, err
	}
	header := sign(w.settings.Key, "msg_"+rand.Text(), now, body)
	call := outbound.Call{URL: w.settings.URL, Header: header, JSON: body, Timeout: w.settings.Timeout}
	reply, err := w.http.Do(ctx, call)
	if err != nil {
		return approval.Answer{}, err
	}
	var answer struct{ Decision, Reason, Approver string }
	err = json.Unmarshal(reply, &answer)
	outcomes := map[string]approval.Outcome{"approve": approval.Approve, "deny": approval.Deny, "pass": approval.Pass}
	outcome, known := outcomes[answer.Decision]
	if err != nil || !known {
		return approval.Answer{}, errBadReply
	}
	by, reason := term.Short(answer.Approver, maxApprover), term.Short(answer.Reason, maxReason)
	return approval.Answer{Outcome: outcome, By: by, Reason: reason}, nil
}

// sign returns the headers that show who sent body, and when.
func sign(key []byte, id string, at time.Time, body []byte) http.Header {
	timestamp := strconv.FormatInt(at.Unix(), 10)
	return http.Header{
		"Webhook-Id":        {id},
		"Webhook-Timestamp": {timestamp},
		"Webhook-Signature": {"v1," + mac(key, id+"."+timestamp+"."+string(body))},
	}
}

// mac is the HMAC-SHA256 of text, in base64.
func mac(key []byte, text string) string {
	hash := hmac.New(sha256.New, key)
	hash.Write([]byte(text))
	return base64.StdEncoding.EncodeToString(hash.Sum(nil))
}
