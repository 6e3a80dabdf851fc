package e2e

import (
	"bufio"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"wardgate/internal/api"
	"wardgate/internal/broker/audit"
	"wardgate/internal/broker/store/storetest"
	"wardgate/internal/testkit/rig"
)

// startLinked is like start for the conclave called code, whose daemon connects through a link that can be cut.
func startLinked(t *testing.T, config string) (system, *rig.Link) {
	t.Helper()
	s := start(t, config)
	link, err := rig.NewLink(s.Addr)
	must(t, err)
	t.Cleanup(link.Close)
	must(t, s.StartDaemon("code", "server: ws://"+link.Addr+"/conclaves/ws"))
	return s, link
}

// restart stops the broker by a signal, and starts its successor without waiting for that.
func (s system) restart(signal syscall.Signal) (former *rig.Process) {
	s.t.Helper()
	former = s.Broker
	must(s.t, former.Signal(signal))
	must(s.t, s.StartBroker())
	return former
}

// endOf waits for the end record of an action, which history must show once.
func (s system) endOf(id string) audit.Record {
	s.t.Helper()
	var records []audit.Record
	must(s.t, rig.Await(func() bool {
		var reply struct{ History []audit.Record }
		s.call("AGENT_KEY", "GET", "/history?limit=1000", "", 200, &reply)
		records = slices.DeleteFunc(reply.History, func(r audit.Record) bool { return r.ID != id })
		return len(records) > 0 && records[0].Phase == audit.End
	}))
	if len(records) != 1 {
		s.t.Errorf("history shows %s %d times", id, len(records))
	}
	return records[0]
}

// gated makes a line whose middle waits until open is called.
func (s system) gated(before, after string) (line string, open func()) {
	fifo := s.Workspace + "/" + api.NewID()
	must(s.t, syscall.Mkfifo(fifo, 0o666))
	line = fmt.Sprintf("%s; touch %s.waits; cat %[2]s; %s", before, fifo, after)
	return line, func() { must(s.t, os.WriteFile(fifo, nil, 0)) }
}

// awaitGated waits until n lines that gated made have got to their middle.
func (s system) awaitGated(n int) {
	s.t.Helper()
	must(s.t, rig.Await(func() bool {
		entries, _ := os.ReadDir(s.Workspace)
		return len(slices.DeleteFunc(entries, func(e os.DirEntry) bool { return !strings.HasSuffix(e.Name(), ".waits") })) >= n
	}))
}

func TestOutputIsExactAcrossEveryBreak(t *testing.T) {
	withoutRaceDetector(t)
	t.Parallel()
	s, link := startLinked(t, allowAll)
	size := int64(sized(160<<20, 1<<30))
	cmd := s.CLI("exec", "-i", "code", "echo ran >> runs; cat")
	var stderr strings.Builder
	cmd.Stdin, cmd.Stderr = random(size), &stderr
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Process.Kill() })

	hash := sha256.New()
	for _, strike := range []func(){
		func() { s.Broker.Kill(); must(t, s.StartBroker()) },
		func() { link.Cut(); link.Restore() },
		func() { <-s.restart(syscall.SIGUSR2).Exited },
		func() { link.Cut(); s.Broker.Kill(); must(t, s.StartBroker()); link.Restore() },
	} {
		if _, err := io.CopyN(hash, stdout, size/5); err != nil {
			t.Fatalf("%v; %v: %s", err, cmd.Wait(), &stderr)
		}
		strike()
	}
	_, err = io.Copy(hash, stdout)
	must(t, err)
	if err := cmd.Wait(); err != nil || hex.EncodeToString(hash.Sum(nil)) != digest(t, random(size)) {
		t.Errorf("the output differs, or the command failed: %v\n%s", err, &stderr)
	}
	if runs := s.get("runs"); runs != "ran\n" || !strings.Contains(stderr.String(), "waiting up to 1m0s") {
		t.Errorf("it ran %q, and the caller was told %q", runs, &stderr)
	}
	if history := s.over(); len(history) != 1 || history[0].Phase != audit.End || *history[0].ExitCode != 0 {
		t.Errorf("the history is %+v", history)
	}
	s.wardgate("audit", "verify").expect(t, 0)
}

func TestASecretThatABreakSplitsStaysHidden(t *testing.T) {
	t.Parallel()
	s, secret := start(t, allowAll, "code"), fakeToken()
	s.put("first", "before "+secret+" and "+secret[:20])
	s.put("second", secret[20:]+" after\n")
	line, open := s.gated("cat first; echo one >&2", "cat second; echo two >&2; exit 3")
	cmd := s.CLI("exec", "code", line)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	pipe, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	stdout := bufio.NewReader(pipe)
	_, err = stdout.Peek(len("before " + redacted + " and "))
	must(t, err)
	s.awaitGated(1)
	s.Broker.Kill()
	open() // so it ends while it has no caller
	must(t, s.StartBroker())
	all, _ := io.ReadAll(stdout)
	_ = cmd.Wait() // the exit code tells
	got := outcome{cmd.ProcessState.ExitCode(), string(all), stderr.String()}.expect(t, 3, "two\n")
	if got.stdout != "before "+redacted+" and "+redacted+" after\n" || strings.Count(got.stderr, "one\n") != 1 {
		t.Errorf("got %q and %q", got.stdout, got.stderr)
	}
}

func TestACallerThatDoesNotStreamOutlivesTheDaemonsLink(t *testing.T) {
	t.Parallel()
	s, link := startLinked(t, allowAll)
	line, open := s.gated("echo before", "echo after")
	replied := make(chan string)
	go func() {
		_, reply, _ := s.Request("AGENT_KEY", "POST", "/conclaves/code/exec", fmt.Sprintf(`{"raw": %q}`, line))
		replied <- reply
	}()
	s.awaitGated(1)
	link.Cut()
	open()
	must(t, s.Broker.AwaitLog("conclave disconnected"))
	link.Restore()
	outcome{0, <-replied, ""}.expect(t, 0, `"stdout":"before\nafter\n"`, `"exit_code":0`, "the link to code was lost")
}

func TestACommandEndsWithItsGraceOrItsCaller(t *testing.T) {
	needTrees(t)
	t.Parallel()
	s, link := startLinked(t, allowAll+"    reconnect_grace: 300ms\n")
	sleep := newSleeper()
	wait := s.launch(s.CLI("exec", "code", string(sleep)))
	must(t, rig.Await(func() bool { return len(sleep.running()) == 1 }))
	tree := sleep.running()
	link.Cut()
	wait().expect(t, 125, "outcome unknown")
	awaitGone(t, tree)
	link.Restore()

	s.reload(allowAll+"    reconnect_grace: 1h\n", "reloaded the config")
	must(t, rig.Await(s.serves))
	cli := s.CLI("exec", "code", string(sleep))
	stderr, err := cli.StderrPipe()
	must(t, err)
	must(t, cli.Start())
	must(t, rig.Await(func() bool { return len(sleep.running()) == 1 }))
	tree = sleep.running()
	link.Cut()
	_, err = bufio.NewReader(stderr).ReadString('\n') // it is told of the wait
	must(t, err)
	must(t, cli.Process.Kill())
	_ = cli.Wait() // it was killed
	link.Restore()
	awaitGone(t, tree)
}

func TestARestartIsNoOutage(t *testing.T) {
	t.Parallel()
	s := start(t, allowAll, "code")
	line, open := s.gated("true", "echo finished")
	running := s.launch(s.CLI("exec", "code", line))
	locked := s.launch(s.CLIAs("OTHER_KEY", "exec", "code", "touch other.waits; sleep 600"))
	s.awaitGated(2)
	former := s.restart(syscall.SIGTERM)
	s.cli("exec", "code", "echo served").expect(t, 0, "served")
	s.wardgate("agent", "lock", "other").expect(t, 0)
	locked().expect(t, 126, "locked")
	open()
	running().expect(t, 0, "finished")
	<-former.Exited
	s.cli("exec", "code", "echo served").expect(t, 0, "served")
	s.wardgate("audit", "verify").expect(t, 0, "chains: 1")
	for _, r := range s.over() {
		if r.Phase != audit.End || *r.ExitCode != 0 {
			t.Errorf("the history has %+v", r)
		}
	}
}

func TestAnEndThatWasNeverRecordedIsSettled(t *testing.T) {
	t.Parallel()
	s := start(t, allowAll, "code")
	line, open := s.gated("echo before", "echo after; exit 7")
	post := func(id, line string) {
		_, _, _ = s.Request("AGENT_KEY", "POST", "/conclaves/code/exec", fmt.Sprintf(`{"id": %q, "raw": %q}`, id, line))
	}
	go post("ends", line)
	s.awaitGated(1)
	s.Broker.Kill()
	must(t, s.StartBroker())
	if history := s.over(); len(history) != 1 || history[0].ID != "ends" || history[0].Phase != audit.Start {
		t.Errorf("meanwhile, the history is %+v", history)
	}
	open()
	if end := s.endOf("ends"); *end.ExitCode != 7 || end.Failure != "" {
		t.Errorf("a line that ended unheard has %+v", end)
	}

	if whole := s.act(200, `{"id": "ends", "attach": {}}`); whole.Stdout != "before\nafter\n" || whole.ExitCode != 7 {
		t.Errorf("attaching gives %+v", whole)
	}
	s.call("OTHER_KEY", "POST", api.ActionsPath, `{"id": "ends", "attach": {}}`, 503, nil)

	go post("lost", "touch lost.waits; sleep 600")
	s.awaitGated(2)
	s.Broker.Kill()
	s.Daemon.Kill()
	must(t, s.StartBroker())
	must(t, s.StartDaemon("code", ""))
	if end := s.endOf("lost"); end.Failure != string(api.Unknown) {
		t.Errorf("a line that died with its daemon has %+v", end)
	}
	s.wardgate("audit", "verify").expect(t, 0, "records: 4")
}

func TestACommandAndAJobMoveToTheOtherBroker(t *testing.T) {
	t.Parallel()
	a, b := cluster(t, withJobs, storetest.DatabaseURL(t))
	line, open := a.gated("echo before", "echo after")
	running := a.launch(a.CLI("exec", "code", line))
	id := a.job("-i", "code", "cat")
	following := a.launch(a.CLI("job", "output", "--follow", id))
	a.typeInto(id, "one\n")
	a.awaitGated(1)
	a.awaitOutput(id, "one\n")
	a.Broker.Kill()
	open()
	if got := running().expect(t, 0).stdout; got != "before\nafter\n" {
		t.Errorf("the command printed %q", got)
	}
	a.typeInto(id, "two\n", "--eof")
	if got := following().expect(t, 0).stdout; got != "one\ntwo\n" {
		t.Errorf("the job printed %q", got)
	}
	if end := b.endOf(id); *end.ExitCode != 0 {
		t.Errorf("the job's end is %+v", end)
	}
}
