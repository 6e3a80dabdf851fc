package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"wardgate/conclave/jobs"
	"wardgate/internal/api"
	"wardgate/internal/scan"
	"wardgate/internal/testkit"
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
		"from start to end":    testAJobsLife,
		"input":                testAJobsInput,
		"wrong calls":          testWrongCallsOfJobs,
		"any offset":           testAJobsOutputIsFilteredFromAnyOffset,
		"a flood":              testAJobThatFloods,
		"MCP":                  testJobsThroughMCP,
		"the operator":         testTheOperatorsViewOfJobs,
		"a prompt on a screen": testAPromptOnATerminal,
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

func testAPromptOnATerminal(t *testing.T, s system) {
	// The key wraps round the screen's edge, and escape codes redraw the first line.
	s.put("drawing", "old\r\x1b[1mnew\x1b[0m\n"+strings.Repeat(" ", 90)+fakeToken()+"\n\x1b[6n")
	s.put("victim", "")
	id := s.job("--tty", "code", "cat drawing; rm -i victim; cat")
	screen := s.awaitOutput(id, "victim'?", "--screen").stdout
	if !strings.HasPrefix(screen, "new\n"+strings.Repeat(" ", 90)+redacted+"\n") {
		t.Errorf("the screen is %q", screen)
	}
	s.typeInto(id, "y\n")
	must(t, rig.Await(func() bool { return !s.exists("victim") }))
	for _, letter := range "sgAxe-" { // each may begin a key
		s.typeInto(id, " "+string(letter))
		s.awaitOutput(id, " "+string(letter), "--offset", "-2")
	}
	s.typeInto(id, "\x03")
	s.cli("job", "wait", id).expect(t, 130)
}

func TestPythonAndGDBOnATerminal(t *testing.T) {
	testkit.Need(t, "/usr/bin/python3", "/usr/bin/gdb")
	t.Parallel()
	s := start(t, withJobs, "code")
	python := s.job("--tty", "code", "/usr/bin/python3 -q")
	gdb := s.job("--tty", "code", "/usr/bin/gdb -q -nx --args /usr/bin/echo debugged")
	s.awaitOutput(python, ">>>", "--screen")
	s.typeInto(python, "import getpass; n = 6 * int(getpass.getpass('Number? '))\n")
	s.awaitOutput(python, "\nNumber?", "--screen")
	s.typeInto(python, "7\n")
	s.awaitOutput(python, "Number?\n>>>", "--screen")
	s.typeInto(python, "print('n is', n)\n")
	s.awaitOutput(python, "n is 42", "--screen")
	s.typeInto(python, "", "--eof")
	s.cli("job", "wait", python).expect(t, 0)

	for _, step := range [][2]string{
		{"", "(gdb)"},
		{"set debuginfod enabled off\ncatch syscall write\n", "Catchpoint 1"},
		{"run\n", "call to syscall write"},
		{"quit\n", "Quit anyway? (y or n)"},
	} {
		s.typeInto(gdb, step[0])
		s.awaitOutput(gdb, step[1], "--screen")
	}
	s.typeInto(gdb, "y\n")
	s.cli("job", "wait", gdb).expect(t, 0)
}

const devServer = `const server = require('http').createServer((request, response) => {
  console.log(request.method, request.url)
  request.pipe(response.setHeader('X-Served', 'yes'))
}).listen(0, 'localhost', () => console.log('listening'))
`

func TestADevServer(t *testing.T) {
	testkit.Need(t, "node", "curl")
	t.Parallel()
	s := start(t, withJobs, "code")
	s.needMachine()
	s.put("server.js", devServer)
	id := s.job("code", "node server.js")
	s.awaitOutput(id, "listening")
	ports := s.jobs()[0].Ports
	if len(ports) != 1 {
		t.Fatalf("it listens on %v", ports)
	}
	port := strconv.Itoa(ports[0])
	s.cli("exec", "code", "curl -s -d hello -o answer localhost:"+port+"/first; cat answer").expect(t, 0, "hello")
	s.awaitOutput(id, "POST /first")

	s.wardgate("forward", "other", "code", port).expect(t, 1, "no job of agent other listens")
	s.wardgate("forward", "nobody", "code", port).expect(t, 1, "nobody")
	forward := s.Command("wardgate", "forward", "agent", "code", port)
	said, err := forward.StdoutPipe()
	must(t, err)
	must(t, forward.Start())
	t.Cleanup(func() { _ = forward.Process.Kill() })
	first, err := bufio.NewReader(said).ReadString('\n')
	must(t, err)
	address := regexp.MustCompile(`http://\S+`).FindString(first)
	for range 2 { // the second goes through another broker
		client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
		resp, err := client.Post(address+"/second", "", io.NopCloser(random(100_000)))
		must(t, err)
		if digest(t, resp.Body) != digest(t, random(100_000)) || resp.Header.Get("X-Served") != "yes" {
			t.Error("the forwarded answer differs")
		}
		resp.Body.Close()
		<-s.restart(syscall.SIGTERM).Exited
	}
	s.awaitOutput(id, "POST /second")
	must(t, forward.Process.Signal(syscall.SIGINT))
	must(t, forward.Wait())

	s.cli("job", "kill", id).expect(t, 0)
	s.cli("exec", "code", "curl -s -o answer localhost:"+port).expect(t, 7)
	if job := s.jobs()[0]; job.State != api.JobKilled || len(job.Ports) != 0 {
		t.Errorf("the list has %+v", job)
	}
}

// needMachine skips the test unless agents have a loopback of their own.
func (s system) needMachine() {
	s.t.Helper()
	if !strings.Contains(read(s.t, s.Daemon.LogFile), "namespaces") {
		testkit.Skip(s.t, "needs user namespaces")
	}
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

	s.cli("exec", "--no-wait", "--background", "--tty", "code", "tee file").expect(t, 75, "a job that takes input")
}
