package e2e

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"wardgate/internal/testkit"
	"wardgate/internal/testkit/rig"
)

// echoing lets a command enter itself in the ledger, and asks about most else.
const echoing = asking + `    allow_redirects: true
    rules: [{match: {command: tee, args: ["*_KEY"]}, action: allow}]
`

// traffic is agents and approvers who carry on, whatever happens to the brokers.
type traffic struct {
	*ledger
	brokers []system
	done    atomic.Int64 // commands that got their result
	over    atomic.Bool
	actors  sync.WaitGroup

	// What a broker has acknowledged, guarded by the ledger's lock.
	approved, granted []string
}

func newTraffic(actors int, brokers ...system) *traffic {
	tr := &traffic{ledger: newLedger(brokers[0]), brokers: brokers}
	for actor := range actors {
		tr.actors.Go(func() {
			rng := seeded(1 + actor)
			for i := 0; !tr.over.Load() && !tr.t.Failed(); i++ {
				name, via := fmt.Sprintf("a%dc%d", actor, i), brokers[rng.IntN(len(brokers))]
				tr.awaitService()
				if kind := rng.IntN(3); kind == 0 {
					tr.conclude(name, tr.run(via.CLI("exec", "code", entered(name, "echo "+name))))
				} else {
					tr.ask(name, via, kind == 1, rng.IntN(3) == 0)
				}
			}
		})
	}
	tr.t.Cleanup(tr.stop)
	return tr
}

func (tr *traffic) stop() {
	tr.over.Store(true)
	tr.actors.Wait()
}

func (s system) serves() bool {
	_, listing, _ := s.Request("AGENT_KEY", "GET", "/conclaves/", "")
	return strings.Contains(listing, `"connected"`)
}

func (tr *traffic) awaitService() {
	if rig.Await(func() bool { return slices.ContainsFunc(tr.brokers, system.serves) }) != nil {
		tr.t.Error("no broker serves the conclave")
	}
}

// advance waits until n more commands have got their result.
func (tr *traffic) advance(n int) {
	tr.t.Helper()
	goal := tr.done.Load() + int64(n)
	must(tr.t, rig.Await(func() bool { return tr.done.Load() >= goal }))
}

func (tr *traffic) run(cmd *exec.Cmd) outcome { return tr.watch(cmd, func(string) {}) }

// watch runs cmd, and calls asked with the id if it says that it waits for approval.
func (tr *traffic) watch(cmd *exec.Cmd, asked func(id string)) outcome {
	var stdout strings.Builder
	cmd.Stdout = &stdout
	pipe, err := cmd.StderrPipe()
	if err != nil {
		return outcome{-1, "", err.Error()}
	}
	wait, stderr := tr.follow(cmd), bufio.NewReader(pipe)
	first, _ := stderr.ReadString('\n')
	if id := waitingFor.FindStringSubmatch(first); id != nil {
		asked(id[1])
	}
	rest, _ := io.ReadAll(stderr)
	code := wait()
	return outcome{code, stdout.String(), first + string(rest)}
}

var waitingFor = regexp.MustCompile(`waiting for approval (\w+)`)

// ask runs a line that needs approval. Its name serves as a program that no other grant covers.
func (tr *traffic) ask(name string, via system, waits, grant bool) {
	var id string
	cmd := via.CLI("exec", fmt.Sprint("--no-wait=", !waits), "code", entered(name, name+"; echo "+name))
	o := tr.watch(cmd, func(asked string) { id = asked; tr.approve(id, name, grant) })
	// Once it is approved, only a start may use it up.
	for tries := 0; id != "" && o.code != 0 && !strings.Contains(o.stderr, "has started before"); tries++ {
		if strings.Contains(o.stderr, "has run already, with exit code 0") {
			tr.note(name, "ran unheard", once)
			return
		}
		if tries == 100 {
			tr.t.Errorf("approval %s is lost: %s", id, o.stderr)
			break
		}
		tr.awaitService()
		o = tr.run(via.CLI("resume", "--no-wait", id))
	}
	tr.conclude(name, o)
}

// approve answers a request through any broker, until one has heard.
func (tr *traffic) approve(id, name string, grant bool) {
	path, tries, status, reply := "/ui/api/approvals/"+id+"/approve", int(id[len(id)-1]), 0, ""
	if grant {
		path += "?grant=always"
	}
	unheard := rig.Await(func() bool {
		tries++
		status, reply, _ = tr.brokers[tries%len(tr.brokers)].Request("ADMIN_KEY", "POST", path, "")
		return status != 0
	})
	// A broker that died may have saved the answer first.
	if unheard != nil || status != http.StatusOK && !strings.Contains(reply, "already approved") {
		tr.t.Errorf("request %s is lost: %d %s", id, status, reply)
	}
	tr.mu.Lock()
	defer tr.mu.Unlock()
	if tr.approved = append(tr.approved, id); grant {
		tr.granted = append(tr.granted, name)
	}
}

func (tr *traffic) conclude(name string, o outcome) {
	if o.code != 0 || o.stdout != name+"\n" {
		tr.failed(name, o)
		return
	}
	tr.note(name, "as expected", once)
	tr.done.Add(1)
}

// check ends the traffic, and looks for all that was acknowledged.
func (tr *traffic) check() {
	tr.stop()
	for _, id := range tr.approved {
		if reply := tr.call("ADMIN_KEY", "GET", "/ui/api/approvals/"+id, "", 200, nil); !strings.Contains(reply, `"status":"approved"`) {
			tr.t.Errorf("approval %s is lost: %s", id, reply)
		}
	}
	grants := tr.call("ADMIN_KEY", "GET", "/ui/api/grants", "", 200, nil)
	for _, name := range tr.granted {
		if !strings.Contains(grants, `"`+name+`"`) {
			tr.t.Errorf("the grant for %s is lost", name)
		}
	}
	tr.t.Logf("%d approvals and %d grants were acknowledged", len(tr.approved), len(tr.granted))
	tr.balance()
}

func TestKillingTheBrokerLosesNothing(t *testing.T) {
	s, rng := start(t, echoing, "code"), seeded(0)
	tr, kills := newTraffic(6, s), sized(6, 220)
	for range kills {
		tr.advance(1 + rng.IntN(12))
		s.Broker.Kill()
		if rng.IntN(4) == 0 { // and again, while it recovers
			starting, err := s.Start("broker", s.Command("wardgate"))
			must(t, err)
			time.Sleep(time.Duration(rng.IntN(40)) * time.Millisecond)
			starting.Kill()
		}
		must(t, s.StartBroker())
	}
	tr.advance(10)
	t.Logf("killed the broker %d times at work", kills)
	tr.check()
}

func TestAFullDiskRefusesUntilThereIsRoom(t *testing.T) {
	s := prepare(t)
	state := filepath.Join(s.Dir, "wardgate-state")
	must(t, os.Mkdir(state, 0o700))
	if output, err := exec.Command("mount", "-t", "tmpfs", "-o", "size=4m,mode=700", "tmpfs", state).CombinedOutput(); err != nil {
		testkit.Skip(t, fmt.Sprintf("needs to mount a tmpfs: %v: %s", err, output))
	}
	t.Cleanup(func() { must(t, exec.Command("umount", "-l", state).Run()) })
	must(t, s.Configure(echoing))
	must(t, s.StartBroker())
	must(t, s.StartDaemon("code", ""))
	l, id, ballast := newLedger(s), s.askFor("touch made"), filepath.Join(state, "ballast")
	if err := os.WriteFile(ballast, make([]byte, 4<<20), 0o600); err == nil || errors.Is(err, os.ErrPermission) {
		t.Fatalf("filling the disk: %v", err)
	}

	const cause = "the disk that holds the broker's state is full"
	// The database's files may still have room inside them for a few small writes.
	untilFull := func(success int, try func(name string) outcome) (o outcome) {
		for i := range 1000 {
			if o = try(fmt.Sprint("c", i)); o.code != success {
				break
			}
		}
		return o
	}
	untilFull(0, func(name string) outcome {
		o := s.cli("exec", "code", entered(name, ""))
		if l.note(name, "tried", once); o.code != 0 {
			l.failed(name, o)
		}
		return o
	}).expect(t, 125, "did not start", cause)
	untilFull(75, func(name string) outcome { return s.cli("exec", "--no-wait", "code", name) }).expect(t, 125, "did not start", cause)
	big := s.CLI("exec", "-i", "code", "tee other")
	big.Stdin = random(1 << 20)
	s.launch(big)().expect(t, 125, "did not start", "is full")
	untilFull(0, func(name string) outcome {
		return s.wardgate("grants", "add", "agent", "conclave:code", "command:"+name)
	}).expect(t, 1, cause)

	must(t, os.Remove(ballast))
	s.wardgate("approvals", "approve", id).expect(t, 0)
	s.cli("resume", id).expect(t, 0)
	l.balance()
}
