package approver

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/slack-go/slack"

	"wardgate/internal/broker/approval"
	"wardgate/internal/broker/store"
	"wardgate/internal/term"
)

// Slack refuses a message whose blocks come to about 12,000 characters, and does not say how it
// counts them. So a request is measured as JSON, in which one byte can become six.
const (
	maxInSlack       = 8000
	excerpt          = maxInSlack / 6
	maxReasonInSlack = 300
)

// plain shows text that the broker wrote.
func plain(text string) *slack.TextBlockObject {
	return slack.NewTextBlockObject(slack.PlainTextType, text, false, false)
}

func heading(text string) slack.Block { return slack.NewHeaderBlock(plain(text)) }

func note(text string) slack.Block { return slack.NewContextBlock("", plain(text)) }

// verbatim shows an agent's text. In rich text a mention, a link or a style is an element of its
// own, so no characters in a text element can make one.
func verbatim(text string) slack.Block {
	return slack.NewRichTextBlock("", &slack.RichTextPreformatted{Type: slack.RTEPreformatted,
		Elements: []slack.RichTextSectionElement{slack.NewRichTextSectionTextElement(text, nil)}})
}

func consoleButton(link string) slack.BlockElement {
	return slack.NewButtonBlockElement("console", "", plain("Open in the console")).WithURL(link)
}

// show returns the block with the request, and whether that is all of it.
func show(view approval.View) (_ slack.Block, whole bool) {
	text := strings.TrimSuffix(view.String(), "\n")
	if encoded, err := json.Marshal(text); err != nil || len(encoded) > maxInSlack {
		return verbatim(term.Cut(text, excerpt)), false
	}
	return verbatim(text), !view.Partial && !view.Masked
}

// question is the message for a request that waits. value gives the value of each button.
func question(r approval.Request, link string, value func(action string) string) []slack.Block {
	request, whole := show(r.View)
	blocks := []slack.Block{heading(title), request}
	buttons := []slack.BlockElement{
		slack.NewButtonBlockElement(actionApprove, value(actionApprove), plain("Approve")).WithStyle(slack.StylePrimary),
		slack.NewButtonBlockElement(actionDeny, value(actionDeny), plain("Deny")).WithStyle(slack.StyleDanger),
		consoleButton(link),
	}
	if !whole {
		blocks = append(blocks, note("Not all of it can be shown here. To approve it, read it in the console."))
		buttons = buttons[1:] // no Approve
	}
	expiry := note(fmt.Sprintf("Request %s expires at %s.", r.ID, r.Expires.UTC().Format("15:04:05 MST on 2 January")))
	return append(blocks, slack.NewActionBlock("", buttons...), expiry)
}

// outcome is the message for a request that is over, and has no buttons.
func outcome(a *store.Approval, view approval.View) (text string, blocks []slack.Block) {
	text = "Request " + string(a.Status)
	request, _ := show(view)
	blocks = []slack.Block{heading(text), request}
	if a.Status != store.Approved && a.Status != store.Denied {
		return text, blocks
	}
	var who slack.RichTextSectionElement = slack.NewRichTextSectionTextElement(term.Line(a.DecidedBy), nil)
	if user, ok := strings.CutPrefix(a.DecidedBy, approverPrefix); ok {
		who = slack.NewRichTextSectionUserElement(user, nil)
	}
	line := slack.NewRichTextSection(slack.NewRichTextSectionTextElement("Answered by ", nil), who)
	if a.Reason != "" {
		reason := ": " + term.Cut(term.Line(a.Reason), maxReasonInSlack)
		line.Elements = append(line.Elements, slack.NewRichTextSectionTextElement(reason, nil))
	}
	return text, append(blocks, slack.NewRichTextBlock("", line))
}
