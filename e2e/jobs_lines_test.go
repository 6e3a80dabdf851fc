package e2e

import (
	"fmt"
	"testing"

	"wardgate/conclave/jobs"
	"wardgate/internal/api"
	"wardgate/internal/testkit/rig"
)

func TestTheLimitsOnJobs(t *testing.T) {
	t.Parallel()
	s := start(t, withJobs+"    max_output_bytes: 1000000\n", "code")
	s.cli("job", "wait", s.job("code", "yes")).expect(t, 137, "max_output_bytes")
	const another = `{"tool": "shell_execute", "conclave": "code", "command": "sleep 600", "background": true}`
	var last api.Reply
	for range jobs.MaxAgentJobs {
		last = s.act(200, another)
	}
	s.cli("exec", "--background", "code", "sleep 600").expect(t, 126, "256 jobs running, which is the limit")
	s.cli("exec", "code", "setsid -f sleep 600").expect(t, 126, "what it left running was ended")
	s.cli("exec", "code", "echo served").expect(t, 0, "served")
	s.call("OTHER_KEY", "POST", api.ActionsPath, another, 200, nil)
	s.cli("job", "kill", last.Job.ID).expect(t, 0)
	s.act(200, another)
}

func TestJobsAndSessionsStayWithTheirDaemon(t *testing.T) {
	t.Parallel()
	s := start(t, withJobs, "code")
	must(t, s.StartDaemon("code", ""))
	s.awaitDaemons(2)
	release := s.hold("OTHER_KEY") // so that the second daemon is the less busy
	s.cli("exec", "--session", "kept", "code", "X=carried").expect(t, 0)
	id := s.job("-i", "code", "cat")
	release().expect(t, 0)
	s.typeInto(id, "typed\n", "--eof")
	s.cli("job", "wait", id).expect(t, 0)
	s.cli("job", "output", id).expect(t, 0, "typed")
	s.cli("exec", "--session", "kept", "code", "echo $X").expect(t, 0, "carried")
	s.cli("job", "wait", s.job("code", "true")).expect(t, 0)
	if listed := s.jobs(); len(listed) != 2 {
		t.Errorf("the list is %+v", listed)
	}
}

func TestWhatALineLeavesRunningIsAJob(t *testing.T) {
	needTrees(t)
	t.Parallel()
	s := start(t, withJobs, "code")
	for i, spelling := range []string{"%s &", "nohup %s > log 2>&1 &", "setsid -f %s", "(%s &)"} {
		sleep := newSleeper()
		got := s.cli("exec", "--timeout", "5s", "code", fmt.Sprintf(spelling+"\necho returned; exit 4", sleep))
		job := s.jobs()[i]
		got.expect(t, 4, "returned", "goes on as job "+job.ID)
		must(t, rig.Await(func() bool { return len(sleep.running()) == 1 }))
		tree := sleep.running()
		s.cli("job", "kill", job.ID).expect(t, 0)
		awaitGone(t, tree)
		if end, line := s.endOf(job.ID), s.endOf(job.Parent); end.Parent != line.ID || *line.ExitCode != 4 {
			t.Errorf("the records are %+v and %+v", line, end)
		}
	}
	line, open := s.gated("true", "echo later; exit 5")
	left := s.act(200, `{"tool": "shell_execute", "conclave": "code", "command": %q}`, "echo now; ("+line+") &")
	open()
	s.cli("job", "wait", left.Job.ID).expect(t, 5)
	if later := s.cli("job", "output", left.Job.ID).stdout; left.Stdout != "now\n" || later != "later\n" {
		t.Errorf("the line printed %q, and its job %q", left.Stdout, later)
	}
}

func TestALineThatWaitsGoesOnAsAJob(t *testing.T) {
	t.Parallel()
	s := start(t, asking+"    jobs: true\n", "code")
	s.put("program", "touch")
	got := s.cli("exec", "--no-wait", "code", "echo before; $(cat program) made; echo after").expect(t, 75, "before")
	id := s.jobs()[0].ID
	got.expect(t, 75, "job wait "+id)
	approval := s.pending().ID
	s.Broker.Kill()
	must(t, s.StartBroker())
	s.wardgate("approvals", "approve", approval).expect(t, 0)
	s.cli("job", "wait", id).expect(t, 0)
	s.cli("job", "output", id).expect(t, 0, "after")
	if end := s.endOf(id); !s.exists("made") || *end.ExitCode != 0 {
		t.Errorf("its end record is %+v", end)
	}

	// One whose caller waits keeps its caller, and its request, across the same.
	wait := s.launchWaiting(s.CLI("exec", "code", "$(cat program) more && ls more"))
	approval = s.pending().ID
	s.Broker.Kill()
	must(t, s.StartBroker())
	s.wardgate("approvals", "approve", approval).expect(t, 0)
	wait().expect(t, 0, "more")

	s.awaitOutput(s.job("code", "$(cat program) never"), "waiting for approval")
	s.cli("exec", "--no-wait", "--background", "--tty", "code", "tee file").expect(t, 75, "a job that takes input")
}
