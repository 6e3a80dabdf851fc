package e2e

import (
	"encoding/json"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/broker/audit"
	"wardgate/internal/testkit/rig"
)

// lateTouch is a line whose program only the conclave can know.
func lateTouch(name string) string { return "$(cat program) " + name }

func TestALateSegmentAsksWhileItsLineRuns(t *testing.T) {
	t.Parallel()
	s := start(t, asking, "code")
	s.put("program", "touch")

	// The wait for a person does not count against the timeout.
	const timeout = 2 * time.Second
	wait := s.launchWaiting(s.CLI("exec", "--timeout", timeout.String(), "code", lateTouch("made")+" && ls made"))
	id := s.pending().ID
	parent, _, _ := strings.Cut(id, ".")
	s.wardgate("approvals", "view", id).expect(t, 0, "touch made", "raised by", parent, lateTouch("made"))
	if slow() {
		time.Sleep(timeout + time.Second)
	}
	s.wardgate("approvals", "approve", id).expect(t, 0)
	wait().expect(t, 0, "made")
	var last audit.Record
	for line := range strings.Lines(s.wardgate("audit", "export").expect(t, 0).stdout) {
		if strings.Contains(line, `"id":"`+id) {
			must(t, json.Unmarshal([]byte(line), &last))
		}
	}
	if last.Parent != parent || last.Agent != "agent" || last.Approver != "human" || last.Version != 1 {
		t.Errorf("the child's record is %+v", last)
	}

	wait = s.launchWaiting(s.CLI("exec", "code", lateTouch("denied")))
	s.wardgate("approvals", "deny", s.pending().ID, "--reason", "use the branch").expect(t, 0)
	wait().expect(t, 126, "use the branch")

	s.cli("exec", "--no-wait", "code", lateTouch("hasty")).expect(t, 126, "--no-wait")

	cmd := s.CLI("exec", "code", lateTouch("left"))
	wait = s.launchWaiting(cmd)
	must(t, cmd.Process.Signal(os.Interrupt))
	wait()
	must(t, rig.Await(func() bool { return len(s.allPending()) == 0 }))

	c := s.mcp("AGENT_KEY", protocols[0])
	defer c.follow(lateTouch("followed"))()
	c.hear("waiting for approval")
	s.wardgate("approvals", "approve", s.pending().ID).expect(t, 0)
	must(t, rig.Await(func() bool { return s.exists("followed") }))

	replies := make(chan string, 1)
	go func() {
		body := `{"raw": "` + lateTouch("posted") + `"}`
		_, reply, _ := s.Request("AGENT_KEY", "POST", "/conclaves/code/exec", body) // no reply does not decode
		replies <- reply
	}()
	id = s.pending().ID
	s.wardgate("approvals", "approve", id).expect(t, 0)
	var reply api.Reply
	must(t, json.Unmarshal([]byte(<-replies), &reply))
	if reply.ExitCode != 0 || reply.Approval == nil || reply.Approval.ID != id {
		t.Errorf("the JSON API replied %+v", reply)
	}

	wait = s.launchWaiting(s.CLI("exec", "code", lateTouch("locked")))
	s.wardgate("agent", "lock", "agent").expect(t, 0)
	wait().expect(t, 126, "locked")
	must(t, rig.Await(func() bool { return len(s.allPending()) == 0 }))

	if s.exists("denied") || s.exists("hasty") || s.exists("left") || s.exists("locked") {
		t.Error("a segment ran that nobody approved")
	}
	s.wardgate("audit", "verify").expect(t, 0)
}

func TestALateSegmentKeepsTheValuesOfSecretFiles(t *testing.T) {
	t.Parallel()
	s := start(t, asking, "code")
	const secret = "correct-horse-battery-staple"
	s.put("program", "touch")
	s.put(".env", "DB_PASSWORD="+secret+"\n")
	wait := s.launchWaiting(s.CLI("exec", "code", lateTouch("$(cut -d= -f2 .env)")))
	id := s.pending().ID
	shown := s.wardgate("approvals", "view", id).expect(t, 0, "touch").stdout
	s.wardgate("approvals", "approve", id).expect(t, 0)
	told := wait().expect(t, 0)
	all := shown + told.stderr + s.wardgate("audit", "export").expect(t, 0).stdout
	if strings.Contains(all, secret) || !s.exists(secret) {
		t.Errorf("the file exists: %v; shown and recorded: %s", s.exists(secret), all)
	}
}

func TestAChildsRequestOutlivesItsBroker(t *testing.T) {
	t.Parallel()
	s := start(t, asking, "code")
	s.put("program", "touch")
	wait := s.launchWaiting(s.CLI("exec", "code", lateTouch("made")+" && ls made"))
	id := s.pending().ID
	must(t, s.Broker.Signal(syscall.SIGKILL))
	<-s.Broker.Exited
	must(t, s.StartBroker())
	s.wardgate("approvals", "approve", id).expect(t, 0)
	wait().expect(t, 0, "made")
}

func TestAKilledDaemonsRequestsAreWithdrawn(t *testing.T) {
	t.Parallel()
	if !slow() {
		t.Skip("waits for the broker's next round")
	}
	s := start(t, asking, "code")
	s.put("program", "touch")
	wait := s.launchWaiting(s.CLI("exec", "code", lateTouch("made")))
	s.Daemon.Kill()
	must(t, s.StartDaemon("code", ""))
	wait().fails(t, "outcome unknown")
	must(t, rig.Await(func() bool { return len(s.allPending()) == 0 }))
}
