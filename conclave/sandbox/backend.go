package sandbox

import (
	"context"
	"fmt"
	"net"
	"os"
	"slices"
	"syscall"
	"time"
)

// A backend is one way to confine workers. The Pool decides what a worker may reach, and speaks the
// same protocol to the workers of every backend.
type backend interface {
	enforcement() Enforcement
	// isolation is the value of sandbox.isolation that is in use.
	isolation() string
	// hasLoopback reports whether a command that may write has sockets without being given the network.
	hasLoopback() bool
	// promises reports whether the backend should stop the trial's attempt on this host.
	promises(t trial) bool
	// openRules opens the rules that the backend acts on, and refuses one that covers a guarded file.
	openRules(rules pathRules, guarded guards) (pathRules, error)
	startMachine() (machine, error)
	// explain names the right that a failed command probably lacked, or returns "".
	explain(d denial) string
}

// A machine holds the workers of one agent. Stopping it ends them all.
type machine interface {
	workerHandle
	// startWorker runs this binary as workerName, with socket as its daemonFD. The caller closes rules and socket.
	startWorker(socket *os.File, rules pathRules, rights Rights) (workerHandle, error)
	// ask serves askSignal, askTerminal and askDial.
	ask(req request, files ...*os.File) (reply, error)
	listen(port int) (net.Listener, error)
}

// A workerHandle ends a worker from outside its sandbox.
type workerHandle interface {
	// stop begins to kill the worker and its descendants. It may be called more than once.
	stop()
	// lifetime ends once they are gone, or once nothing is left that could kill them.
	lifetime() context.Context
}

// waitForEnd returns when the worker has ended, or after endTimeout.
func waitForEnd(h workerHandle) {
	select {
	case <-h.lifetime().Done():
	case <-time.After(endTimeout):
	}
}

func newBackend(config Config, h *homes) (backend, error) {
	switch config.Backend {
	case BackendHost:
		return hostBackend{h.owner}, nil
	case BackendGvisor:
		return newGvisor(config, h)
	}
	return newLandlock(config, h)
}

// The versions of Landlock's ABI that brought what the sandbox uses.
const (
	abiRename      = 2
	abiTruncate    = 3
	abiDevices     = 5
	abiSignals     = 6
	abiUnixSockets = 9
)

func noSandbox(cause string) error {
	return fmt.Errorf("cannot confine commands: %s; to run them with no sandbox, set sandbox.backend: host", cause)
}

// Enforcement says what the sandbox amounts to on this host.
type Enforcement struct {
	Summary    string   // the backend, its version and its isolation
	Lacks      []string // what another backend or a newer kernel would do better
	Unisolated string   // why agents have no machines of their own, if they have none
}

// Enforces goes by the kernel's version. [Pool.Doctor] tries each protection instead.
func (p *Pool) Enforces() Enforcement { return p.backend.enforcement() }

// hostBackend confines nothing. Its workers still have a keeper, a user and limits.
type hostBackend struct{ user *syscall.Credential }

func (hostBackend) isolation() string     { return IsolationNone }
func (hostBackend) hasLoopback() bool     { return true }
func (hostBackend) promises(trial) bool   { return false }
func (hostBackend) explain(denial) string { return "" }

func (hostBackend) enforcement() Enforcement {
	return Enforcement{Summary: BackendHost + " (no sandbox)", Lacks: []string{"commands can do all that their user can"}}
}

// openRules checks only that no root holds the daemon's own files, which the file tools could then reach.
func (hostBackend) openRules(rules pathRules, guarded guards) (pathRules, error) {
	guarded.otherAgents = nil
	return slices.DeleteFunc(rules, pathRule.optional).open((*pathRule).open, guarded)
}

func (h hostBackend) startMachine() (machine, error) {
	return startKeeper(keeperSetup{}, func(pathRules, Rights) (*confinement, []*os.File, error) {
		return &confinement{User: h.user}, nil, nil
	})
}
