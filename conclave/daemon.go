// Package conclave is the daemon. It dials out to its brokers, listens on nothing, and runs what they
// send within the ceiling of its own [Config]. A program calls [Main] first, and then [Run].
//
// It checks each segment again under the broker's policy, but has no policy of its own: a broker that
// has been taken over can do all that the ceiling allows. Confining a command is the work of package sandbox.
package conclave

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"wardgate/conclave/checkpoint"
	"wardgate/conclave/egress"
	"wardgate/conclave/files"
	"wardgate/conclave/jobs"
	"wardgate/conclave/programs"
	"wardgate/conclave/sandbox"
	"wardgate/conclave/secretfiles"
	"wardgate/internal/api/budget"
	"wardgate/internal/conffile"
	"wardgate/internal/version"
	"wardgate/internal/wire"
)

// Main must be the first call in main, or in TestMain, of a program that calls [Run] or [Doctor].
// If the process was started as a sandbox worker or as ssh's way to the proxy, it serves and exits.
func Main() {
	sandbox.Main(files.Ops())
	egress.Main()
}

// daemon is what the links and their actions share.
type daemon struct {
	config  Config
	log     *slog.Logger
	hello   wire.Hello
	ceiling ceiling
	pool    *sandbox.Pool
	clis    *programs.Registry
	memory  wire.Memory
	links   liveLinks
	proxy   *egress.Proxy

	secretFiles *secretfiles.Finder
	checkpoints *checkpoint.Store
	requests    sync.Map // the ids of the held changes that are before an approver

	table     *jobs.Table
	tasks     sync.Map // each agent's *runner.Tasks
	jobAge    time.Duration
	stopping  context.Context
	accepting atomic.Int32 // the brokers that have not refused the daemon's key

	slots *budget.Pool   // one for each running action
	work  sync.WaitGroup // every dialler, link and action
}

// Run serves the brokers until ctx ends. It then takes no more actions, kills the jobs, lets the other
// actions go on for the config's DrainTimeout, and returns when no process of theirs is left.
func Run(ctx context.Context, config Config, log *slog.Logger) error {
	if err := config.check(); err != nil {
		return err
	}
	targets, err := config.targets()
	if err != nil {
		return err
	}
	d, err := newDaemon(config, log)
	if err != nil {
		return err
	}
	defer d.pool.Close()
	idFile, err := d.identify()
	if err != nil {
		return conffile.At(err, "state_dir")
	}
	defer idFile.Close()
	d.secretFiles = secretfiles.New(log)
	defer d.secretFiles.Close()
	log.Info("starting", "name", config.Name, "version", d.hello.Version,
		"sandbox", d.hello.Sandbox, "state_dir", d.config.StateDir)
	for _, lack := range d.pool.Enforces().Lacks {
		log.Warn("on this host " + lack)
	}
	d.stopping, d.table = ctx, jobs.NewTable(ctx, &d.memory)
	d.openCheckpoints()
	defer d.checkpoints.Close()
	d.jobAge = cmp.Or(config.Timeout, config.Sandbox.Timeout, maxJobAge)
	d.accepting.Store(int32(len(targets)))
	defer context.AfterFunc(ctx, func() { d.table.KillAll(errStopping) })()
	for _, target := range targets {
		d.work.Go(func() { d.stayConnected(ctx, target) })
	}
	d.work.Wait()
	return nil
}

func newDaemon(config Config, log *slog.Logger) (d *daemon, err error) {
	d = &daemon{config: config.withDefaults(), log: log, slots: budget.NewPool(MaxAllRunning, MaxRunning)}
	if d.clis, err = programs.Load(config.CLIsDir); err != nil {
		return nil, conffile.At(err, "clis_dir")
	}
	if d.ceiling, err = newCeiling(config); err != nil {
		return nil, err
	}
	reach := d.ceiling.folders(false)
	if d.config.StateDir, err = makeStateDir(config, reach); err != nil {
		return nil, conffile.At(err, "state_dir")
	}
	d.pool, err = sandbox.New(sandbox.Config{
		Spec: config.Sandbox.Spec, AllowedBins: d.config.AllowedBins, StateDir: d.config.StateDir,
		Secrets: config.Secrets, SecretValues: []string{config.Key}, Trusted: config.Trusted,
		Roots: reach, WriteRoots: d.ceiling.folders(true),
	})
	if err != nil {
		return nil, err
	}
	d.ceiling.own = d.pool.Give
	d.ceiling.privateDir = filepath.Join(d.config.StateDir, "workspace")
	if err := d.ceiling.makeDir(d.ceiling.privateDir); err != nil {
		d.pool.Close()
		return nil, conffile.At(err, "state_dir")
	}
	host, _ := os.Hostname() // only for show
	d.hello = wire.Hello{
		Version:   version.String(),
		Host:      host,
		Sandbox:   d.pool.Enforces().Summary,
		Lacks:     d.pool.Enforces().Lacks,
		Workspace: cmp.Or(d.ceiling.workingDir, d.ceiling.privateDir),
		Roots:     reach,
	}
	d.setUpProxy()
	return d, nil
}
