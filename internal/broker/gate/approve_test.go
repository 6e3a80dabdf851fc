package gate

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/broker/audit"
	"wardgate/internal/broker/store"
	"wardgate/internal/broker/store/storetest"
)

func TestAnApprovalIsUsedOnceByTheAgentThatAsked(t *testing.T) {
	f := newFixture(t)
	req := line("tee out")
	req.Content = new("stdin")
	id := f.leave(req)
	f.expect(resumption(id), api.Pending, id)
	f.approve(id)
	other := &Action{Request: resumption(id), Caller: Caller{Agent: "other"}}
	if result := f.Do(t.Context(), other, new(Buffer)); result.Cause != api.NoSuch {
		t.Errorf("another agent got %+v", result)
	}
	f.expect(resumption(id), "", "tee out <stdin")
	f.expect(resumption(id), api.Refused, "has run already")
	f.expectRuns(1)
	f.expectRecords(id, audit.Waiting, audit.Start, audit.End)
}

func TestARequestThatIsOverRunsNothing(t *testing.T) {
	f := newFixture(t)
	denied, expired := f.leave(line("touch a")), f.leave(line("touch b"))
	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	withdrawn := f.wait(ctx, line("touch c"), func(string) { hangUp() }).ID
	f.answer(denied, store.Decision{By: "human", Reason: "not now"})
	f.expect(resumption(denied), api.Refused, "not now")
	f.expect(resumption(withdrawn), api.Refused, "withdrawn")
	f.expectRecords(denied, audit.Waiting, audit.Refused)
	f.expectRecords(withdrawn, audit.Waiting, audit.Refused)
	f.clock.Advance(time.Hour)
	f.expect(resumption(expired), api.Expired, "expired")
	f.expectRuns(0)
}

func TestAnApprovalCoversOnlyWhatWasShown(t *testing.T) {
	f := newFixture(t)
	greet := api.Request{Tool: api.ToolRun, Conclave: "code", Args: api.Args{Command: "greet", Values: []string{"you"}}}
	for _, c := range []struct {
		req            api.Request
		old, new, want string
	}{
		{greet, "echo hello", "echo goodbye", "has changed"},
		{line("touch a"), "cwd: /ws", "cwd: /elsewhere", "has changed"},
		{line("touch a"), "{command: curl}", "{command: touch}", "has changed"}, // it would get the network
		{line("touch a"), "{command: wget}", "{command: touch}", "refused: `touch a`"},
		{request("POST"), "UPSTREAM", "UPSTREAM/v2", "has changed"},
	} {
		f.Reload(f.compile())
		id := f.leave(c.req)
		f.approve(id)
		f.Reload(f.compile(c.old, c.new))
		f.expect(resumption(id), api.Refused, c.want)
	}
	f.expectRuns(0)
}

func TestBytesThatTheStoreWouldAlterAreNotResumed(t *testing.T) {
	f := newFixture(t)
	req := request("POST")
	req.Headers = map[string][]string{"X-Name": {"caf\xe9"}}
	if reply := f.wait(t.Context(), req, f.approve); reply.Stdout != "POST /things <" {
		t.Errorf("a caller who waited got %+v", reply)
	}
	id := f.leave(req)
	f.approve(id)
	f.expect(resumption(id), api.Refused, "send it again")
	f.expectRuns(1)
}

func TestRequestsThatAReleaseLeftWaitingResume(t *testing.T) {
	f := newFixture(t)
	rows, err := os.ReadFile("testdata/released.sql")
	storetest.Check(t, err)
	_, err = storetest.SQL(t, f.database).Exec(strings.ReplaceAll(string(rows), "UPSTREAM", f.upstream))
	storetest.Check(t, err)
	for id, output := range map[string]string{
		"line":     "ls | tee out <stdin",
		"template": "echo hello you <",
		"file":     "file_write a.txt <text",
		"request":  "POST /things?a=1 <body",
	} {
		f.expect(resumption(id), api.Pending, id)
		f.approve(id)
		f.expect(resumption(id), "", output)
	}
}
