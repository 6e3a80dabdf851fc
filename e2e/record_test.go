package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"wardgate/internal/api"
	"wardgate/internal/broker/audit"
	"wardgate/internal/broker/store"
	"wardgate/internal/testkit/rig"
)

// over lists the agent's actions that are over, newest first.
func (s system) over() []audit.Record {
	var reply struct{ History []audit.Record }
	s.call("AGENT_KEY", "GET", "/history", "", 200, &reply)
	return reply.History
}

func sha256Of(t *testing.T, text string) string {
	return digest(t, strings.NewReader(text))
}

func TestAnAbandonedApprovalEndsInOneRecord(t *testing.T) {
	s := start(t, asking, "code")
	resumed, abandoned := s.askFor("touch resumed"), s.askFor("touch abandoned")
	s.call("AGENT_KEY", "POST", "/conclaves/code/exec", `{"raw": "touch another", "id": "`+abandoned+`"}`, 400, nil)
	for _, id := range []string{resumed, abandoned} {
		s.wardgate("approvals", "deny", id, "--reason", "not now").expect(t, 0)
	}
	for range 2 {
		s.cli("resume", resumed).expect(t, 126, "not now")
	}
	s.reload(asking+"approvals: {timeout: 1s}\n", "reloaded the config")
	s.cli("exec", "code", "touch awaited").expect(t, 126, "expired")
	s.askFor("touch expired")

	got := map[string]string{}
	must(t, rig.Await(func() bool {
		clear(got)
		for _, r := range s.over() {
			got[r.Line] += r.Failure + " " + r.Approver
		}
		return got["touch expired"] != ""
	}))
	want := map[string]string{"touch resumed": "refused human", "touch abandoned": "refused human", "touch another": "usage ",
		"touch awaited": "expired ", "touch expired": "expired "}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("the history is %q, want %q", got, want)
	}
	s.wardgate("audit", "verify").expect(t, 0)
}

func TestAWaitThatARestartBreaksIsNoRefusal(t *testing.T) {
	s := start(t, asking, "code")
	wait := s.launchWaiting(s.CLI("exec", "code", "touch made"))
	must(t, s.Broker.Signal(syscall.SIGTERM))
	<-s.Broker.Exited
	must(t, s.StartBroker())
	s.wardgate("approvals", "approve", s.pending().ID).expect(t, 0)
	wait().expect(t, 0)
	if over := s.over(); len(over) != 1 || over[0].Phase != audit.End {
		t.Errorf("the history is %+v", over)
	}
}

func TestRecordsDigestInputAndBothOutputs(t *testing.T) {
	s := start(t, allowAll, "code")
	got := s.cli("exec", "code", "echo out; cat missing").expect(t, 1)
	if r := s.over()[0]; r.OutputDigest != sha256Of(t, "out\n") || r.StderrDigest != sha256Of(t, got.stderr) {
		t.Errorf("the record is %+v", r)
	}
	for _, content := range []string{"small", strings.Repeat("x", api.MaxInlineInput+1)} {
		cmd := s.CLI("write", "code", "file")
		cmd.Stdin = strings.NewReader(content)
		s.launch(cmd)().expect(t, 0)
		if r := s.over()[0]; r.InputDigest != sha256Of(t, content) {
			t.Errorf("the record is %+v", r)
		}
	}

	s = start(t, endpointConfig(newUpstream(t).URL, ""))
	s.cli("-d", "a=1", "/api/items").expect(t, 0)
	if r := s.over()[0]; r.InputDigest != sha256Of(t, "a=1") {
		t.Errorf("the record is %+v", r)
	}
}

func TestAMaskHidesNoProgramFromTheRecord(t *testing.T) {
	s := start(t, allowAll, "code")
	s.cli("exec", "code", "echo -----BEGIN PRIVATE KEY-----\nuname\n-----END PRIVATE KEY-----").expect(t, 127, "Linux")
	if r := s.over()[0]; strings.Contains(r.Line, "uname") || !strings.Contains(fmt.Sprint(r.Programs), "echo uname") {
		t.Errorf("the line is %q and the programs are %q", r.Line, r.Programs)
	}
	s.wardgate("audit", "list", "--search", "uname").expect(t, 0, "echo")
	s.wardgate("replay", "config.yaml").expect(t, 0, "0 of 0", "1 more cannot be replayed")
}

func TestMalformedRequestsAreRecorded(t *testing.T) {
	s := start(t, allowAll, "code")
	s.call("AGENT_KEY", "POST", "/conclaves/code/exec", `{"raw": `, 400, nil)
	if over := s.over(); len(over) != 1 || over[0].Failure != "usage" || over[0].Scope != "conclave:code" {
		t.Errorf("the history is %+v", over)
	}
}

func TestTheLogShowsHiddenCharacters(t *testing.T) {
	s := start(t, allowAll, "code")
	s.cli("exec", "code", "echo a\u202eb").expect(t, 0)
	s.cli("exec", "no\u202ene", "ls").expect(t, 2)
	log, err := os.ReadFile(s.Broker.LogFile)
	must(t, err)
	if strings.Contains(string(log), "\u202e") || !strings.Contains(string(log), `echo a\\u202eb`) {
		t.Errorf("the log holds %s", log)
	}
}

func TestAdminChangesAreOnRecordOnlyIfTheyCanBeMade(t *testing.T) {
	s := start(t, asking)
	s.wardgate("agent", "lock", "agnet").expect(t, 1, `the nearest is "agent"`)
	s.wardgate("grants", "add", "agent", "conclave:code", "command:make", "--duration", "0s").expect(t, 1, "more than zero")
	var grant struct{ ID string }
	s.call("ADMIN_KEY", "POST", "/ui/api/grants", `{"agent_id": "agent", "scope": "conclave:code", "match": {"command": "make"}}`, 200, &grant)
	s.wardgate("grants", "revoke", grant.ID).expect(t, 0)
	s.wardgate("grants", "revoke", grant.ID).expect(t, 1, "no grant")
	var got []string
	for line := range strings.Lines(s.wardgate("audit", "list", "--json").expect(t, 0).stdout) {
		var r audit.Record
		must(t, json.Unmarshal([]byte(line), &r))
		got = append(got, r.Tool, r.Grant)
	}
	if want := []string{"grant", grant.ID, "revoke", grant.ID}; fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("the log holds %q, want %q", got, want)
	}
}

func TestTheDatabaseKeepsNoSecretOfAnApprovalThatIsOver(t *testing.T) {
	s := start(t, asking, "code")
	cmd := s.CLI("exec", "-i", "code", "tee made "+strings.Repeat("password=hunter2hunter2 ", 1000))
	cmd.Stdin = strings.NewReader(strings.Repeat("password=hunter2hunter2\n", 1000))
	wait := s.launchWaiting(cmd)
	s.wardgate("approvals", "deny", s.pending().ID).expect(t, 0)
	wait().expect(t, 126)
	must(t, s.Broker.Signal(syscall.SIGTERM))
	<-s.Broker.Exited
	data, err := os.ReadFile(filepath.Join(s.Dir, "wardgate-state", store.FileName))
	must(t, err)
	if n := strings.Count(string(data), "hunter2"); n > 0 {
		t.Errorf("the file holds the password %d times", n)
	}
}
