package approver

import (
	"strings"
	"testing"
	"time"

	"wardgate/internal/broker/approval"
	"wardgate/internal/broker/config"
	"wardgate/internal/broker/store"
	"wardgate/internal/broker/store/storetest"
	"wardgate/internal/testkit/fake"
)

const listed = "U0LISTED"

func slackSettings(slack *fake.Slack, users ...string) *config.Slack {
	return &config.Slack{APIURL: slack.URL, BotToken: fake.BotToken, AppToken: fake.AppToken, Channel: fake.Channel, Users: users}
}

func withSlack(t *testing.T) (*fixture, *fake.Slack) {
	t.Parallel()
	slack := fake.NewSlack(t)
	f := start(t, config.Config{Approvals: config.Approvals{Slack: slackSettings(slack, listed)}})
	slack.Accept()
	return f, slack
}

func press(slack *fake.Slack, m fake.Message, user, action string) {
	slack.Click(m, user, action, m.Button(action))
}

// settled waits for the update of a message, which must have no buttons left.
func settled(t *testing.T, slack *fake.Slack, m fake.Message, text string) fake.Message {
	t.Helper()
	update := slack.Next("chat.update")
	for update.TS != m.TS {
		update = slack.Next("chat.update")
	}
	if update.Text != text || len(update.Find("button")) > 0 {
		t.Fatalf("want %q and no buttons, got %+v", text, update)
	}
	return update
}

func TestAClickDecides(t *testing.T) {
	f, slack := withSlack(t)
	for action, status := range map[string]store.Status{actionApprove: store.Approved, actionDeny: store.Denied} {
		id := f.ask(line("git push"), "slack")
		m := slack.Next("chat.postMessage")
		press(slack, m, listed, action)
		f.expect(id, status, "slack:"+listed)
		update := settled(t, slack, m, "Request "+string(status))
		if who := update.Find("user"); len(who) != 1 || who[0]["user_id"] != listed || !strings.Contains(update.Verbatim(), "git push") {
			t.Errorf("the message became %s", update.Blocks)
		}
	}
}

func TestClicksThatDoNotCount(t *testing.T) {
	f, slack := withSlack(t)
	id, unposted := f.ask(line("git push"), "slack"), f.ask(line("git reset"), "human")
	m := slack.Next("chat.postMessage")
	elsewhere, approve := m, m.Button(actionApprove)
	elsewhere.Channel = "C0OTHER"
	slack.Click(elsewhere, listed, actionApprove, approve)
	slack.Click(m, listed, "console", approve)
	for _, click := range []struct{ user, value string }{
		{"U0STRANGER", approve},
		{listed, id},
		{listed, m.Button(actionDeny)},
		{listed, strings.Replace(approve, id, unposted, 1)},
		{listed, strings.Replace(approve, id, "unknown", 1)},
	} {
		slack.Click(m, click.user, actionApprove, click.value)
		if told := slack.Next("chat.postEphemeral"); told.User != click.user || !strings.Contains(told.Text, "did not count") {
			t.Errorf("%+v: the user got %+v", click, told)
		}
	}
	f.set.Close() // which waits for every click
	if pending, err := f.store.Pending(t.Context()); err != nil || len(pending) != 2 {
		t.Errorf("%d requests still wait: %v", len(pending), err)
	}
}

func TestTheMessageShowsAnyOutcome(t *testing.T) {
	f, slack := withSlack(t)
	id := f.ask(line("git push"), "slack")
	m := slack.Next("chat.postMessage")
	_, err := f.store.Decide(t.Context(), id, store.Decision{By: "human", Reason: "not <!here>"})
	storetest.Check(t, err)
	if text := settled(t, slack, m, "Request denied").Verbatim(); !strings.HasSuffix(text, "Answered by human: not <!here>") {
		t.Errorf("the message says %q", text)
	}
	press(slack, m, listed, actionApprove)
	settled(t, slack, m, "Request denied")
	f.expect(id, store.Denied, "human")

	id = f.ask(line("git push"), "slack")
	m = slack.Next("chat.postMessage")
	storetest.Check(t, f.store.Withdraw(t.Context(), id))
	settled(t, slack, m, "Request withdrawn")
}

func TestWithNoClickItExpires(t *testing.T) {
	f, slack := withSlack(t)
	id := f.askAs(store.Approval{Expires: time.Now().Add(time.Second)}, line("git push"), "slack", "auto-approve")
	settled(t, slack, slack.Next("chat.postMessage"), "Request expired")
	f.expect(id, store.Expired, "")
}

func TestButtonsOutliveTheConnectionAndTheBroker(t *testing.T) {
	f, slack := withSlack(t)
	slack.Throttle.Store(1)
	id := f.ask(line("git push"), "slack")
	m := slack.Next("chat.postMessage")
	f.close()
	if slack.Unread("chat.update") > 0 {
		t.Fatal("a broker that stopped took the buttons away")
	}
	f.open()
	slack.Accept()
	slack.Refresh()
	press(slack, m, listed, actionApprove)
	f.expect(id, store.Approved, "slack:"+listed)
	settled(t, slack, m, "Request approved")
}

func TestAReloadChangesWhoMayClick(t *testing.T) {
	f, slack := withSlack(t)
	id := f.ask(line("git push"), "slack")
	m := slack.Next("chat.postMessage")

	f.set.Use(&config.Config{Approvals: config.Approvals{Slack: slackSettings(slack, listed)}})
	press(slack, m, "U0NEW", actionDeny) // over the same connection
	slack.Next("chat.postEphemeral")

	f.set.Use(&config.Config{Approvals: config.Approvals{Slack: slackSettings(slack, "U0NEW")}})
	slack.Accept()
	press(slack, m, listed, actionDeny)
	slack.Next("chat.postEphemeral")
	press(slack, m, "U0NEW", actionApprove)
	f.expect(id, store.Approved, "slack:U0NEW")
}

func TestTheAgentsTextStaysText(t *testing.T) {
	f, slack := withSlack(t)
	const markup = "echo <!channel> <@U1> <https://example.com|safe> *b* ``` :smile: &amp;"
	f.ask(line(markup+"\u202e\x1b\nrisk 0.00"), "slack")
	m := slack.Next("chat.postMessage")
	if !strings.Contains(m.Verbatim(), markup+`\u202e\x1b`+"\n         | risk") || strings.Count(m.Blocks+m.Text, "!channel") != 1 || len(m.Find("mrkdwn")) > 0 {
		t.Errorf("Slack got %+v", m)
	}
}

func TestWhatIsNotShownWholeCannotBeApproved(t *testing.T) {
	f, slack := withSlack(t)
	for name, view := range map[string]approval.View{
		"long":         line(strings.Repeat("é", maxInSlack)),
		"long as JSON": line(strings.Repeat("<", maxInSlack/2)),
		"partial":      {Agent: "coder", Partial: true},
		"masked":       {Agent: "coder", Masked: true},
	} {
		id := f.ask(view, "slack")
		m := slack.Next("chat.postMessage")
		if m.Button(actionApprove) != "" || !strings.Contains(m.Blocks, "read it in the console") || strings.Contains(m.Verbatim(), "\ufffd") {
			t.Errorf("%s: Slack got %s", name, m.Blocks)
		}
		press(slack, m, listed, actionDeny)
		f.expect(id, store.Denied, "slack:"+listed)
	}
}

func TestAFailedPostPassesOn(t *testing.T) {
	settings := slackSettings(fake.NewSlack(t), listed)
	settings.Channel = "C0GONE"
	f := start(t, config.Config{Approvals: config.Approvals{Slack: settings}})
	f.expect(f.ask(line("git push"), "slack"), store.Denied, "default")
}
