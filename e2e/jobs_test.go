package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"wardgate/conclave/jobs"
	"wardgate/internal/api"
	"wardgate/internal/scan"
	"wardgate/internal/testkit/rig"
)

const (
	withJobs = allowAll + "    jobs: true\n"
	redacted = scan.DefaultReplacement
)

// fakeToken is a key that the default filter knows by its shape.
func fakeToken() string { return "ghp_" + strings.Repeat("R7k2Qz9Xw4Lm", 3) }

// job starts a job, and returns its id.
func (s system) job(args ...string) string {
	s.t.Helper()
	return strings.TrimSpace(s.cli(append([]string{"exec", "--background"}, args...)...).expect(s.t, 0).stdout)
}

func (s system) jobs() []api.Job {
	s.t.Helper()
	var listing struct{ Jobs []api.Job }
	must(s.t, json.Unmarshal([]byte(s.cli("jobs", "code").expect(s.t, 0).stdout), &listing))
	return listing.Jobs
}

func (s system) typeInto(id, text string, flags ...string) {
	s.t.Helper()
	cmd := s.CLI(slices.Concat([]string{"job", "input"}, flags, []string{id})...)
	cmd.Stdin = strings.NewReader(text)
	s.launch(cmd)().expect(s.t, 0)
}

// awaitOutput waits until a job's output, read with those flags, holds text.
func (s system) awaitOutput(id, text string, flags ...string) (got outcome) {
	s.t.Helper()
	_ = rig.Await(func() bool { // expect tells
		got = s.cli(slices.Concat([]string{"job", "output"}, flags, []string{id})...)
		return got.code != 0 || strings.Contains(got.stdout+got.stderr, text)
	})
	return got.expect(s.t, 0, text)
}

// act posts an action to the JSON API.
func (s system) act(status int, format string, args ...any) (reply api.Reply) {
	s.t.Helper()
	s.call("AGENT_KEY", "POST", api.ActionsPath, fmt.Sprintf(format, args...), status, &reply)
	return reply
}

func TestJobs(t *testing.T) {
	t.Parallel()
	plain := "  plain: {key_env: PLAIN_KEY, approvals: {mode: deny-side-effects}}\n"
	shared := start(t, withJobs+plain, "code")
	for name, test := range map[string]func(*testing.T, system){
		"from start to end": testAJobsLife,
		"input":             testAJobsInput,
		"wrong calls":       testWrongCallsOfJobs,
		"any offset":        testAJobsOutputIsFilteredFromAnyOffset,
		"a flood":           testAJobThatFloods,
		"MCP":               testJobsThroughMCP,
		"the operator":      testTheOperatorsViewOfJobs,
	} {
		t.Run(name, func(t *testing.T) { test(t, system{shared.Rig, t}) })
	}
}

func testAJobsLife(t *testing.T, s system) {
	line, open := s.gated("echo out; echo err >&2", "echo last; exit 3")
	id := s.job("code", line)
	if got := s.awaitOutput(id, "err\n"); got.stdout != "out\n" || got.stderr != "err\n" {
		t.Errorf("the outputs are %q and %q", got.stdout, got.stderr)
	}
	listed := s.jobs()
	if job := listed[len(listed)-1]; job.ID != id || job.Line != line || job.State != api.JobRunning || job.ExitCode != nil {
		t.Errorf("the list has %+v", job)
	}
	s.cli("job", "wait", "--timeout", "20ms", id).expect(t, 124, "the job goes on")
	following, waiting := s.launch(s.CLI("job", "output", "--follow", id)), s.launch(s.CLI("job", "wait", id))
	open()
	waiting().expect(t, 3)
	if got := following().expect(t, 0).stdout; got != "out\nlast\n" {
		t.Errorf("following gave %q", got)
	}
	if end := s.endOf(id); *end.ExitCode != 3 || end.Line != line || !slices.Contains(end.Marks, "job") {
		t.Errorf("its end record is %+v", end)
	}

	id = s.job("code", "sleep 600")
	s.cli("job", "kill", id).expect(t, 0)
	s.cli("job", "wait", id).expect(t, 137, "killed by its agent")
	s.cli("job", "wait", s.job("--timeout", "20ms", "code", "sleep 600")).expect(t, 124, "timed out after 20ms")
}

func testAJobsInput(t *testing.T, s system) {
	id := s.job("-i", "code", "sort")
	s.typeInto(id, "b\n")
	s.typeInto(id, "a "+fakeToken()+"\n", "--eof")
	s.cli("job", "wait", id).expect(t, 0)
	s.cli("job", "output", id).expect(t, 0, "a "+redacted+"\nb\n")
	s.cli("history").expect(t, 0, `"b\n"`, "a "+redacted, "input_digest")
	s.cli("job", "input", "--eof", id).expect(t, 0)
	s.act(400, `{"tool": "job_input", "job": %q, "content": "late"}`, id)

	deaf := s.job("code", "sleep 600")
	s.cli("job", "input", deaf).expect(t, 126, "only if it was started with --tty or -i")
	s.cli("job", "output", "--screen", deaf).expect(t, 2, "--tty")
	s.cli("job", "kill", deaf).expect(t, 0)
}

func testWrongCallsOfJobs(t *testing.T, s system) {
	id := s.job("-i", "code", "cat")
	for _, verb := range []string{"output", "input", "wait", "kill"} {
		s.launch(s.CLIAs("OTHER_KEY", "job", verb, id))().expect(t, 2, "you have no job")
		s.cli("job", verb, "nonesuch").expect(t, 2, "you have no job")
	}
	s.launch(s.CLIAs("OTHER_KEY", "jobs", "code"))().expect(t, 0, `"jobs": []`)
	s.cli("job", "output", "--offset", "5", id).expect(t, 2, "past the end")
	s.cli("job", "kill", id).expect(t, 0)
	s.cli("job", "stop", id).expect(t, 2, "output|input|wait|kill")
	s.cli("exec", "--tty", "code", "ls").expect(t, 2, "--background")
	s.cli("exec", "--background", "plain", "ls").expect(t, 126, "jobs: true")
	s.cli("exec", "--background", "code", "sh -c true").expect(t, 126)
	s.cli("job", "wait", s.act(200, `{"tool": "shell_execute", "conclave": "code", "command": "true"}`).ID).
		expect(t, 2, "it was no job")
}

func testAJobsOutputIsFilteredFromAnyOffset(t *testing.T, s system) {
	secret := fakeToken()
	id := s.job("-i", "code", "cat")
	s.typeInto(id, "key "+secret[:20])
	s.awaitOutput(id, "key ")
	half := s.act(200, `{"tool": "job_output", "job": %q}`, id)
	if idle := s.act(200, `{"tool": "job_output", "job": %q, "offset": 4, "wait": "20ms"}`, id); idle.Stdout != "" {
		t.Errorf("with half of the secret, a wait gives %q", idle.Stdout)
	}
	s.typeInto(id, secret[20:]+" end\n", "--eof")
	s.cli("job", "wait", id).expect(t, 0)
	rest := s.act(200, `{"tool": "job_output", "job": %q, "offset": %d}`, id, half.Next.Stdout)
	if got := half.Stdout + "|" + rest.Stdout; got != "key |"+redacted+" end\n" {
		t.Errorf("in two readings: %q", got)
	}
	for offset := 4; offset < 4+len(secret); offset++ {
		if got := s.act(200, `{"tool": "job_output", "job": %q, "offset": %d}`, id, offset); got.Stdout != rest.Stdout {
			t.Errorf("from %d: %q", offset, got.Stdout)
		}
	}
}

func testAJobThatFloods(t *testing.T, s system) {
	id := s.job("code", "seq 4000000") // 30 MB
	s.cli("job", "wait", id).expect(t, 0)
	got := s.cli("job", "output", id).expect(t, 0, "bytes of the job's output were dropped")
	if size := len(got.stdout); !strings.HasSuffix(got.stdout, "\n4000000\n") || size > jobs.MaxJobSpool+1<<20 {
		t.Errorf("%d bytes were kept", size)
	}
	page := s.act(200, `{"tool": "job_output", "job": %q}`, id)
	next := s.act(200, `{"tool": "job_output", "job": %q, "offset": %d}`, id, page.Next.Stdout)
	if !page.More || len(next.Stdout) == 0 || !strings.HasPrefix(got.stdout, page.Stdout+next.Stdout) {
		t.Errorf("the pages have %d and %d bytes, and differ from the whole", len(page.Stdout), len(next.Stdout))
	}
}

func testJobsThroughMCP(t *testing.T, s system) {
	c := s.mcp("AGENT_KEY", "")
	started, text := c.use(api.ToolExec, `{"conclave": "code", "command": "head -n 1", "background": true, "input": true}`)
	job := fmt.Sprintf(`"job": %q`, started.Job.ID)
	outcome{0, text, ""}.expect(t, 0, started.Job.ID)
	c.expect(api.ToolJobs, `{"conclave": "code"}`, 0, `"running"`)
	c.expect(api.ToolJobInput, `{`+job+`, "content": "hello\n"}`, 0)
	c.expect(api.ToolJobOutput, `{`+job+`, "wait": "1m"}`, 0, "hello\n", "offset 6")
	c.expect(api.ToolJobWait, `{`+job+`}`, 0)
	c.expect(api.ToolJobKill, `{`+job+`}`, 0)
}

func testTheOperatorsViewOfJobs(t *testing.T, s system) {
	id := s.job("code", "echo "+fakeToken()+" shown; sleep 600")
	s.awaitOutput(id, "shown")
	listed := s.call("ADMIN_KEY", "GET", "/ui/api/jobs?agent=agent", "", 200, nil)
	output := s.call("ADMIN_KEY", "GET", "/ui/api/jobs/"+id+"/output", "", 200, nil)
	outcome{0, listed, output}.expect(t, 0, id, `"conclave":"code"`, "echo "+redacted+" shown", redacted+` shown\n"`)
	s.call("AGENT_KEY", "POST", "/ui/api/jobs/"+id+"/kill", "", 401, nil)
	s.call("ADMIN_KEY", "POST", "/ui/api/jobs/"+id+"/kill", "", 200, nil)
	s.cli("job", "wait", id).expect(t, 137, "killed by the operator")
	s.call("ADMIN_KEY", "GET", "/ui/api/jobs/nonesuch/output", "", 404, nil)
}

func TestALockOrARevokedKeyEndsJobs(t *testing.T) {
	needTrees(t)
	t.Parallel()
	s := start(t, withJobs, "code")
	s.pairAgent("paired")
	run := func(variable string) []rig.Proc {
		sleep := newSleeper()
		s.launch(s.CLIAs(variable, "exec", "--background", "code", string(sleep)))().expect(t, 0)
		must(t, rig.Await(func() bool { return len(sleep.running()) == 1 }))
		return sleep.running()
	}
	locked, revoked, unpaired := run("AGENT_KEY"), run("OTHER_KEY"), run("paired")
	id := s.jobs()[0].ID
	s.wardgate("agent", "lock", "agent").expect(t, 0)
	awaitGone(t, locked)
	s.wardgate("agent", "unlock", "agent").expect(t, 0)
	if end := s.endOf(id); !strings.Contains(end.Reason, "locked") {
		t.Errorf("its end record is %+v", end)
	}
	kept := run("AGENT_KEY")

	s.stopBroker()
	s.Keys["OTHER_KEY"] += "new"
	must(t, s.Configure(withJobs))
	must(t, s.StartBroker())
	awaitGone(t, revoked)
	if unpaired[0].Gone() {
		t.Error("a paired agent's job has ended with a restart")
	}
	s.call("ADMIN_KEY", "DELETE", "/ui/api/pairing/agent/paired", "", 200, nil)
	awaitGone(t, unpaired)
	if kept[0].Gone() {
		t.Error("another agent's job has ended")
	}

	id = s.jobs()[1].ID
	must(t, s.Daemon.Signal(syscall.SIGTERM))
	awaitGone(t, kept)
	if end := s.endOf(id); !strings.Contains(end.Reason, "the daemon stopped") {
		t.Errorf("its end record is %+v", end)
	}
}
