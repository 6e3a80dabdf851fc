package e2e

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/testkit"
	"wardgate/internal/testkit/rig"
)

// hang is how long a command may take before it counts as hung.
const hang = 3 * time.Minute

func full() bool { return os.Getenv("WARDGATE_TEST_FULL") == "1" }

// sized picks the size of a test.
func sized(small, large int) int {
	if full() {
		return large
	}
	return small
}

func seeded(stream int) *rand.Rand { return rand.New(rand.NewPCG(1, uint64(stream))) }

// ledger follows the commands of a test under strain. Each adds its name to a file when it runs.
type ledger struct {
	system
	mu      sync.Mutex
	claims  map[string]claim
	endings map[string]int
}

// claim is how often a command can have run, going by what its caller was told.
type claim struct{ least, most int }

var never, once, perhaps = claim{0, 0}, claim{1, 1}, claim{0, 1}

func newLedger(s system) *ledger {
	s.put("ledger", "")
	return &ledger{system: s, claims: map[string]claim{}, endings: map[string]int{}}
}

func entered(name, line string) string { return "echo " + name + " >> ledger; " + line }

// follow starts cmd, and returns the function that waits for its exit code. Any goroutine may call it.
func (l *ledger) follow(cmd *exec.Cmd) func() int {
	if err := cmd.Start(); err != nil {
		l.t.Error(err)
		return func() int { return -1 }
	}
	watchdog := time.AfterFunc(hang, func() {
		l.t.Errorf("%.200q hangs", cmd.Args[1:])
		_ = cmd.Process.Kill()
	})
	return func() int {
		defer watchdog.Stop()
		_ = cmd.Wait() // the exit code tells
		return cmd.ProcessState.ExitCode()
	}
}

func (l *ledger) note(name, ending string, c claim) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.claims[name] = c
	l.endings[ending]++
}

// failed notes a command that the system failed, and fails the test on any other outcome.
func (l *ledger) failed(name string, o outcome) {
	switch {
	case o.code == api.ExitSystem && strings.Contains(o.stderr, "wardgate-cli: did not start") && o.stdout == "":
		l.note(name, "did not start", never)
	case o.code == api.ExitSystem && strings.Contains(o.stderr, "wardgate-cli: outcome unknown"):
		l.note(name, "outcome unknown", perhaps)
	default:
		l.note(name, "wrong", perhaps)
		l.t.Errorf("%s: exit %d\nstdout: %.200q\nstderr: %.2000s", name, o.code, o.stdout, o.stderr)
	}
}

// balance holds what ran against what the callers were told, and against the audit log.
func (l *ledger) balance() {
	runs, recorded := map[string]int{}, map[string]int{}
	for _, name := range strings.Fields(l.get("ledger")) {
		runs[name]++
	}
	starts := l.wardgate("audit", "export", "--phase", "start").expect(l.t, 0).stdout
	for _, match := range regexp.MustCompile(`"line":"echo (\w+) `).FindAllStringSubmatch(starts, -1) {
		recorded[match[1]]++
	}
	for name, c := range l.claims {
		if n := runs[name]; n < c.least || n > c.most || n > recorded[name] {
			l.t.Errorf("%s ran %d times, with %d records; its caller was told of %d to %d", name, n, recorded[name], c.least, c.most)
		}
	}
	verified, _, _ := strings.Cut(l.wardgate("audit", "verify").expect(l.t, 0, "verifies").stdout, "\n")
	l.t.Logf("%d commands, of which %d ran: %v. %s", len(l.claims), len(runs), l.endings, verified)
}

// soak is a mixed load, with the faults that strike it.
type soak struct {
	*ledger
	blob    []byte
	sleep   sleeper
	link    *rig.Link  // of the daemon that lasts
	orphans []rig.Proc // what ran below the daemons that were killed
}

// task is one command of a soak.
type task struct {
	name          string
	args          []string
	then          [][]string // commands for the job that args starts; the last gives the outcome
	stdin, stdout []byte
	stderr        string
	code          int
	claim         claim
	killAfter     time.Duration   // 0: never
	stalledUntil  <-chan struct{} // nil: the output is read at once
	stalledFor    int             // how many more commands start before that
}

func (s *soak) draw(i int, rng *rand.Rand) *task {
	t := &task{name: fmt.Sprint("c", i), claim: once}
	line := func(line string, flags ...string) []string {
		return slices.Concat([]string{"exec"}, flags, []string{"code", entered(t.name, line)})
	}
	part := s.blob[:1+rng.IntN(1<<rng.IntN(22))]
	switch n := rng.IntN(100); {
	case n < 6:
		t.args, t.stdout = line(fmt.Sprintf("head -c %d blob", len(part)), "--background"), part
		t.then = [][]string{{"output", "--follow"}}
	case n < 9:
		t.args, t.code = line("sleep 0.05; exit 3", "--background"), 3
		t.then = [][]string{{"wait"}}
	case n < 12:
		t.args, t.code, t.claim = line(string(s.sleep), "--background"), 137, perhaps
		t.then = [][]string{{"kill"}, {"wait"}}
	case n < 16:
		t.args, t.stdout = line("echo before; sleep 0.2; echo after"), []byte("before\nafter\n")
	case n < 30:
		t.args, t.stdout = line("echo "+t.name), []byte(t.name+"\n")
	case n < 45:
		t.args, t.stdout = line(fmt.Sprintf("head -c %d blob", len(part))), part
	case n < 60:
		t.args, t.stdin, t.stdout = line("cat", "-i"), part, part
	case n < 70:
		t.args, t.stdout, t.stderr, t.code = line("echo a b | tr a-z A-Z | cat; echo oops >&2; exit 3"), []byte("A B\n"), "oops\n", 3
	case n < 80:
		t.args, t.stdout, t.claim = []string{"read", "code", "page"}, s.blob[:100_000], never
	case n < 85:
		t.args, t.stdin, t.claim = []string{"write", "code", fmt.Sprint("file", i%50)}, part, never
	case n < 90:
		t.args, t.code, t.claim = line("sh -c true"), api.ExitRefused, never
	case n < 94:
		t.args = line("setsid -f " + string(s.sleep))
	case n < 98:
		t.args, t.code, t.claim = line(fmt.Sprintf("setsid -f %s; %[1]s", s.sleep), "--timeout", "200ms"), api.ExitTimeout, perhaps
	default:
		t.args, t.stdout, t.stalledFor = line("cat blob"), s.blob, 1+rng.IntN(100)
	}
	if rng.IntN(10) == 0 {
		t.killAfter = 1 << (18 + rng.IntN(12)) // from 0.3 ms to 0.5 s
	}
	return t
}

// startJob starts the task's job, and gives all but the last of its commands. It returns the last, unless one failed.
func (s *soak) startJob(t *task) (last []string) {
	var id string
	for i, args := range append([][]string{t.args}, t.then...) {
		if i > 0 {
			args = slices.Concat([]string{"job"}, args, []string{id})
		}
		if i == len(t.then) {
			return args
		}
		var stdout, stderr strings.Builder
		cmd := s.CLI(args...)
		cmd.Stdout, cmd.Stderr = &stdout, &stderr
		if code := s.follow(cmd)(); code != 0 {
			s.failedAt(t, i > 0, outcome{code, stdout.String(), stderr.String()})
			break
		}
		id = cmp.Or(id, strings.TrimSpace(stdout.String()))
	}
	return nil
}

// failedAt is like failed. A job may also be out of reach, or have died with its daemon.
func (s *soak) failedAt(t *task, aboutJob bool, o outcome) {
	if aboutJob && (o.code == api.ExitSystem || strings.Contains(o.stderr, "the conclave has no job")) {
		s.note(t.name, "job lost", perhaps)
	} else {
		s.failed(t.name, o)
	}
}

func (s *soak) run(t *task) {
	args := t.args
	if t.then != nil {
		if args = s.startJob(t); args == nil {
			return
		}
	}
	var stdout, stderr bytes.Buffer
	cmd := s.CLI(args...)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(t.stdin), &stderr
	cmd.Stdout = api.WriterFunc(func(p []byte) (int, error) {
		if t.stalledUntil != nil {
			<-t.stalledUntil
		}
		return stdout.Write(p)
	})
	wait := s.follow(cmd)
	if t.killAfter > 0 {
		defer time.AfterFunc(t.killAfter, func() { _ = cmd.Process.Kill() }).Stop()
	}
	code, prints := wait(), t.args[0] != "write"
	switch {
	case prints && !bytes.HasPrefix(t.stdout, stdout.Bytes()):
		s.t.Errorf("%q gave a wrong byte", t.args)
	case code == t.code && (!prints || stdout.Len() == len(t.stdout)) && strings.Contains(stderr.String(), t.stderr):
		ending := "as expected"
		if strings.Contains(stderr.String(), "the command goes on") {
			ending = "reattached"
		}
		s.note(t.name, ending, t.claim)
	case code == -1 && t.killAfter > 0:
		s.note(t.name, "client killed", claim{0, t.claim.most})
	default:
		s.failedAt(t, t.then != nil, outcome{code, stdout.String(), stderr.String()})
	}
}

// strike kills the broker or the daemon that was started last, and returns what mends that.
func (s *soak) strike(broker bool) (mend func()) {
	if broker {
		s.Broker.Kill()
		return func() { must(s.t, s.StartBroker()); s.awaitDaemons(2) }
	}
	s.orphans = append(s.orphans, rig.Descendants(s.Daemon.Pid)...)
	s.Daemon.Kill()
	return func() { must(s.t, s.StartDaemon("code", "")) }
}

// drive runs the commands. The last broker sees the last third of them, so that a leak adds up.
func (s *soak) drive(commands, atOnce, faultEvery int) (faults map[bool]int) {
	var running sync.WaitGroup
	rng, slots, due := seeded(0), make(chan struct{}, atOnce), map[int][]func(){}
	defer func() {
		defer running.Wait()
		for _, events := range due {
			for _, event := range events {
				event()
			}
		}
	}()
	faults = map[bool]int{}
	mend := func() {}
	defer func() { mend() }()
	for i := range commands {
		events := due[i]
		delete(due, i)
		for _, event := range events {
			event()
		}
		if i%faultEvery == 0 {
			at, lasts, broker := i+1+rng.IntN(faultEvery/2), 1+rng.IntN(8), i/faultEvery%2 == 1 && i < commands*2/3
			due[at] = append(due[at], func() {
				mend = sync.OnceFunc(s.strike(broker))
				due[at+lasts] = append(due[at+lasts], mend)
				faults[broker]++
			})
		}
		if i%faultEvery == faultEvery*3/4 {
			s.link.Cut()
			s.link.Restore()
		}
		t := s.draw(i, rng)
		if t.stalledFor > 0 {
			release := make(chan struct{})
			t.stalledUntil, due[i+t.stalledFor] = release, append(due[i+t.stalledFor], func() { close(release) })
		}
		if len(slots) == cap(slots) {
			mend() // every caller may be waiting for that
		}
		slots <- struct{}{}
		running.Go(func() {
			defer func() { <-slots }()
			s.run(t)
		})
	}
	return faults
}

func (s system) metric(name string) int {
	s.t.Helper()
	_, rest, _ := strings.Cut(s.call("ADMIN_KEY", "GET", "/metrics", "", 200, nil), "\n"+name+" ")
	text, _, _ := strings.Cut(rest, "\n")
	value, err := strconv.Atoi(text)
	must(s.t, err)
	return value
}

// descriptors counts a process's descriptors, but for those of SQLite's bounded pool.
func descriptors(t testing.TB, pid int) (n int) {
	dir := fmt.Sprintf("/proc/%d/fd/", pid)
	entries, err := os.ReadDir(dir)
	if err != nil {
		testkit.Skip(t, "needs root: "+err.Error())
	}
	for _, entry := range entries {
		if target, err := os.Readlink(dir + entry.Name()); err == nil && !strings.Contains(target, ".db") {
			n++
		}
	}
	return n
}

// settles waits until a count is back at what it was.
func settles(t testing.TB, what string, was int, count func() int) {
	t.Helper()
	if rig.Await(func() bool { return count() <= was }) != nil {
		t.Errorf("%s: %d before, %d after", what, was, count())
	}
}

func TestSoak(t *testing.T) {
	needTrees(t)
	linked, link := startLinked(t, withJobs)
	s := &soak{ledger: newLedger(linked), sleep: newSleeper(), link: link}
	s.blob, _ = io.ReadAll(random(12 << 20)) // more than the buffers on its way can hold
	s.put("blob", string(s.blob))
	s.put("page", string(s.blob[:100_000]))
	lasting := s.Daemon
	must(t, s.StartDaemon("code", ""))
	s.awaitDaemons(2)
	goroutines := func() int { return s.metric("wardgate_go_goroutines") }
	idleGoroutines, idleDescriptors := goroutines(), descriptors(t, s.Broker.Pid)

	faults := s.drive(sized(300, 10_000), sized(16, 64), sized(50, 200))
	t.Logf("killed the broker %d times and a daemon %d times", faults[true], faults[false])
	s.balance()
	if s.endings["reattached"] == 0 {
		t.Error("no command was taken up again")
	}

	s.wardgate("agent", "lock", "agent").expect(t, 0) // which ends what lines have left running
	awaitGone(t, append(s.orphans, s.sleep.running()...))
	settles(t, "starts without an end", 0, func() int {
		count := func(phase string) int {
			return strings.Count(s.wardgate("audit", "export", "--phase", phase).stdout, "\n")
		}
		return count("start") - count("end")
	})
	settles(t, "actions", 0, func() int { return s.metric("wardgate_actions_running") })
	settles(t, "the broker's goroutines", idleGoroutines, goroutines)
	settles(t, "the broker's descriptors", idleDescriptors, func() int { return descriptors(t, s.Broker.Pid) })
	t.Run("the daemon's descriptors", func(t *testing.T) {
		const own, perProcess = 13, 2 // a keeper has a socket and a pidfd, and a worker a socket
		settles(t, "beside those of its keepers and idle workers", own, func() int {
			return descriptors(t, lasting.Pid) - perProcess*len(rig.Descendants(lasting.Pid))
		})
	})
	peak, err := rig.PeakMemory(s.Broker.Pid)
	must(t, err)
	t.Logf("the last broker's peak memory: %d MiB", peak>>20)

	// SIGQUIT makes a Go program list its goroutines as it ends.
	workers := rig.Descendants(lasting.Pid)
	idle := len(workers)
	must(t, lasting.Signal(syscall.SIGQUIT))
	<-lasting.Exited
	stacks := strings.Split(read(t, lasting.LogFile), "\n\ngoroutine ")[1:]
	stacks = slices.DeleteFunc(stacks, func(stack string) bool {
		// A line that lost its broker keeps its result for reconnect_grace, which is longer than a short soak.
		return !strings.Contains(stack, "\nwardgate/") || strings.Contains(stack, "jobs.(*Line).awaitAttach")
	})
	// The daemon's own are Run; the link's stayConnected, readMessage, sendPings and drainAfter; the jobs' sweepUntil
	// and Feed; and the checkpoints' keepUp, thread and heartbeat. A worker has readReplies, and one that awaits its end.
	const own, perWorker = 10, 2
	if len(stacks) == 0 || len(stacks) > own+perWorker*idle {
		t.Errorf("the daemon has %d goroutines, with %d idle workers:\n%s", len(stacks), idle, strings.Join(stacks, "\n\n"))
	}
	awaitGone(t, workers)
}
