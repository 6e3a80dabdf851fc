package sandbox

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// keeperSetup is the first request to a keeper.
type keeperSetup struct {
	Namespaces bool   // it is pid 1 of new ones, and must furnish them
	Scratch    string // an empty folder on which it may mount
}

// confinement is how a keeper starts one worker. With a Filter comes the descriptor of a Landlock ruleset.
type confinement struct {
	User     *syscall.Credential
	Filter   []sockFilter
	Writable []string   // where the keeper changes attributes for commands; nil if Filter sends it no notifications
	InDomain bool       // it shares a Landlock domain with the agent's other such workers
	View     *view      // nil without namespaces
	Guest    *guestRoot // if it runs in gVisor; then a file for the output of runsc comes with this
}

// A view is what a worker sees of its machine, where that differs from the host.
type view struct {
	HostNetwork bool
	Tmp         string // the agent's folder that covers /tmp; empty to keep the host's
	Shm         bool   // the machine's own folder covers /dev/shm
	Binds       []bind // what the two would hide, a folder before what lies in it
	Passwd      string // the file that covers /etc/passwd, unless that is a link
	Protect     []string
	Adopt       string // a folder whose files must seem to belong to the commands' user
	Rules       []ownRule
}

// A bind shows one of the host's files at its usual path, inside a folder that the machine has covered.
type bind struct {
	Source   string
	Path     string // the same, or a link to it
	Dev, Ino uint64 // of the file that the daemon has checked
	Writable bool
	Empty    bool // an empty folder stands in for it
}

// An ownRule is a Landlock rule for a file system that only the machine has.
type ownRule struct {
	Path   string
	Rights uint64
}

// sockFilter is the kernel's struct sock_filter: one instruction of a seccomp filter.
type sockFilter struct {
	Code   uint16
	Jt, Jf uint8
	K      uint32
}

// A confineFunc turns rights into what the keeper needs. The caller closes the files.
type confineFunc func(rules pathRules, rights Rights) (*confinement, []*os.File, error)

// keeper is the daemon's handle on a keeper process, which is the machine of the landlock and host backends.
type keeper struct {
	*peer      // the keeper kills its descendants when this closes
	process    *os.Process
	running    context.Context
	confine    confineFunc
	lastWorker atomic.Uint64
}

func startKeeper(setup keeperSetup, confine confineFunc) (machine, error) {
	self, err := executable()
	if err != nil {
		return nil, err
	}
	attributes := &syscall.SysProcAttr{}
	if setup.Namespaces {
		if attributes, err = namespaceAttributes(); err != nil {
			return nil, err
		}
	}
	attributes.Setsid = true // away from the daemon's terminal, process group and signals
	control, keeperEnd, err := connect()
	if err != nil {
		return nil, err
	}
	cmd := &exec.Cmd{
		Path:        self,
		Args:        []string{keeperName},
		Dir:         "/",
		Env:         []string{"GOMAXPROCS=2"},
		ExtraFiles:  []*os.File{keeperEnd},
		SysProcAttr: attributes,
	}
	err = cmd.Start()
	keeperEnd.Close()
	if err != nil {
		control.close()
		return nil, err
	}
	running, ended := context.WithCancel(context.Background())
	k := &keeper{process: cmd.Process, running: running, confine: confine}
	k.peer = newPeer(control, func() {
		_ = cmd.Wait() // its exit status adds nothing to its replies
		ended()
	})
	defer time.AfterFunc(setupTimeout, k.stop).Stop()
	if _, err := k.ask(request{Kind: askSetup, Keeper: &setup}); err != nil {
		k.stop()
		waitForEnd(k)
		return nil, err
	}
	return k, nil
}

func (k *keeper) lifetime() context.Context { return k.running }

func (k *keeper) stop() {
	k.conn.close()
	k.resume()
}

// resume undoes the SIGSTOP that a command can send where signals are not scoped.
func (k *keeper) resume() { _ = k.process.Signal(syscall.SIGCONT) } // fails once it has ended

func (k *keeper) startWorker(socket *os.File, rules pathRules, rights Rights) (workerHandle, error) {
	how, files, err := k.confine(rules, rights)
	if err != nil {
		return nil, err
	}
	defer closeAll(files)
	handle, _, err := k.launch(how, append([]*os.File{socket}, files...)...)
	return handle, err
}

// launch takes the worker's socket and then what the confinement needs. For a guest it also returns the root.
func (k *keeper) launch(how *confinement, files ...*os.File) (workerHandle, []*os.File, error) {
	id := k.lastWorker.Add(1)
	k.resume()
	defer time.AfterFunc(setupTimeout, k.stop).Stop()
	started, err := k.ask(request{Kind: askWorker, Lease: id, Confinement: how}, files...)
	if err != nil {
		return nil, nil, fmt.Errorf("its keeper: %w", err)
	}
	running, ended := context.WithCancel(context.Background())
	go func() {
		_, _ = k.ask(request{Kind: askIdle, Lease: id}) // a keeper that is lost can kill no more
		ended()
	}()
	return keptWorker{running, sync.OnceFunc(func() {
		k.resume()
		k.post(request{Kind: askSweep, Lease: id})
	})}, started.files, nil
}

func (k *keeper) listen(port int) (net.Listener, error) {
	r, err := k.ask(request{Kind: askListen, Port: port})
	if err != nil {
		return nil, err
	}
	defer closeAll(r.files)
	return net.FileListener(r.files[0])
}

// keptWorker is the handle of a worker that a keeper started.
type keptWorker struct {
	running context.Context
	sweep   func()
}

func (w keptWorker) stop()                     { w.sweep() }
func (w keptWorker) lifetime() context.Context { return w.running }
