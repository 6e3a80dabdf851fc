package conclave

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"

	"wardgate/conclave/egress"
	"wardgate/conclave/runner"
	"wardgate/conclave/sandbox"
	"wardgate/internal/term"
	"wardgate/internal/wire"
	"wardgate/policy"
)

// maxWarnings is how many different messages about its connections a line's stderr is given.
const maxWarnings = 100

// setUpProxy makes the proxy, or says in the daemon's Hello why there is none.
func (d *daemon) setUpProxy() {
	switch {
	case !enabled(d.config.Sandbox.Network):
		d.hello.NoProxy = "the daemon has sandbox.network: false"
		return
	case d.pool.Isolation() == sandbox.IsolationNone:
		d.hello.NoProxy = fmt.Sprintf("the daemon's isolation is none (%s); the proxy needs sandbox.isolation: "+
			"namespaces, on a host that allows user namespaces, or container",
			cmp.Or(d.pool.Enforces().Unisolated, "it has no sandbox"))
		return
	}
	uid := os.Geteuid()
	if user := d.pool.User(); user != nil {
		uid = int(user.Uid)
	}
	d.proxy = egress.New(egress.Sandbox{
		Publish: d.pool.Publish,
		Listen:  d.pool.Listen,
		UID:     uid,
		Self:    d.pool.Self(),
		Env:     d.config.Sandbox.Env,
	})
}

// network is one line's use of the proxy. It is the line's [runner.Proxy] and its [egress.Line].
type network struct {
	action *action
	rights sandbox.Rights
	stderr *os.File

	mu     sync.Mutex
	pass   *egress.Pass // nil until a command needs it
	closed bool

	warnings sync.Map // a set of texts
	warnedOf atomic.Int32
}

// newNetwork returns nil if the line's commands get no proxy.
func (a *action) newNetwork(job runner.Job) *network {
	if a.proxy == nil || a.policy.Egress() == nil {
		return nil
	}
	return &network{action: a, rights: job.Rights, stderr: job.Stderr}
}

func (n *network) getPass() (_ *egress.Pass, err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.pass != nil {
		return n.pass, nil
	}
	a := n.action
	if n.pass, err = a.proxy.NewPass(a.start.Agent, a.policy.Egress(), n); err == nil && n.closed {
		n.pass.Close() // a job's lease keeps it
	}
	return n.pass, err
}

// close is called when the line returns.
func (n *network) close() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.closed = true
	if n.pass != nil {
		n.pass.Close()
	}
}

// Lookup gives the line's own words the variables that its programs get.
func (n *network) Lookup(name string) (string, bool) {
	if !egress.Sets(n.action.policy.Egress(), name) {
		return "", false
	}
	pass, err := n.getPass()
	if err != nil {
		return "", false // Prepare reports it
	}
	return pass.Lookup(name)
}

// Prepare gives the proxy to a command that is about to start under that lease.
func (n *network) Prepare(lease *sandbox.Worker, cmd *sandbox.Cmd) error {
	pass, err := n.getPass()
	if err != nil {
		return err
	}
	pass.Admit(lease)
	return pass.Equip(cmd, n.action.pool.Environ(n.rights))
}

// Dial raises a connection as a child of the line.
func (n *network) Dial(ctx context.Context, host policy.Host) (egress.Conn, bool, error) {
	answer, pipe, err := n.action.raise(ctx, wire.Child{Connect: host.String()})
	if err != nil {
		return nil, false, err
	}
	pipe.OnNotice = n.Warn
	return pipe, answer.Gateway, nil
}

// Warn says each thing once, however often a program tries again.
func (n *network) Warn(text string) {
	if n.warnedOf.Load() >= maxWarnings {
		return
	}
	if _, said := n.warnings.LoadOrStore(text, true); !said {
		n.warnedOf.Add(1)
		fmt.Fprintf(n.stderr, "wardgate-cli: %s\n", term.Line(text))
	}
}

// explainNetwork rewords the sandbox's advice for a conclave that has egress. It gives "" if stderr has the cause.
func (a *action) explainNetwork(advice string) string {
	if !strings.Contains(advice, sandbox.NoNetworkAdvice) || a.policy == nil || a.policy.Egress() == nil {
		return advice
	}
	switch {
	case a.network == nil:
		return "sandbox: this command had no network, and no proxy: " + a.hello.NoProxy
	case a.network.warnedOf.Load() > 0:
		return ""
	}
	return "sandbox: other hosts are reached only through the proxy in HTTPS_PROXY or ALL_PROXY, which also looks " +
		"names up; a read-only command has none, nor has one whose rule says `network: false`"
}
