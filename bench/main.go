package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"time"

	"wardgate/internal/testkit/rig"
)

// maxSection ends a section in which something hangs.
const maxSection = 5 * time.Minute

type options struct {
	peer     string         // the folder of the AGPL Wardgate's binaries, if any
	runtime  string         // the srt program of sandbox-runtime, if any
	codex    string         // the codex program, if any
	only     *regexp.Regexp // matched against TABLE/ROW
	profiles string         // a folder for the broker's CPU profiles, if any
	budget   time.Duration  // for each contender of a headline row
	shrink   int            // divides the large sizes and the delay, for a quick test

	privateTable string // the one table to print, in a private network
}

func main() {
	o := options{only: regexp.MustCompile(""), shrink: 1}
	flag.StringVar(&o.peer, "peer", "", "a `folder` with the AGPL Wardgate's wardgate, wardgate-exec and wardgate-cli")
	flag.StringVar(&o.runtime, "srt", "", "the `path` of sandbox-runtime's srt")
	flag.StringVar(&o.codex, "codex", os.Getenv("CODEX"), "the `path` of Codex's codex")
	flag.IntVar(&o.shrink, "shrink", 1, "divide the large sizes by this `number`, for a quick look")
	flag.TextVar(o.only, "only", o.only, "run only the rows whose TABLE/ROW matches this `regexp`")
	flag.DurationVar(&o.budget, "time", 2*time.Second,
		"how long each contender of a headline row runs; other rows get a tenth")
	flag.StringVar(&o.profiles, "profile", "", "write the broker's CPU profile of each headline row into this `folder`")
	flag.Parse()
	o.privateTable = flag.Arg(0)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, o, os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// bench is one run.
type bench struct {
	options
	ctx    context.Context // of the current section
	out    io.Writer
	dir    string // holds all that the run writes
	source []byte
	rows   int // printed so far

	mu       sync.Mutex // guards cleanups
	cleanups []func()
}

func run(ctx context.Context, o options, out io.Writer) (err error) {
	b := &bench{options: o, out: out}
	if b.dir, err = os.MkdirTemp("", "bench"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	if b.source, err = sourceText(9_000_000 / o.shrink); err != nil {
		return err
	}
	if rig.PrivateNetworkBin() != "" {
		return b.section(ctx, b.inside)
	}
	if err := rig.Build(b.bin()); err != nil {
		return err
	}
	fmt.Fprintf(out, "%s/%s, %d cores, %s\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version())
	var failures []error
	for _, tables := range []func() error{b.headline, b.sandboxes, b.features, b.adapters, b.network, b.egress, b.records,
		b.checkpoints, b.jobs, b.fleet, b.pipelines, b.gvisor, b.components} {
		began, printed := time.Now(), b.rows
		err := b.section(ctx, tables)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err != nil {
			fmt.Fprintf(out, "\nFAILED: %v\n", err)
			failures = append(failures, err)
		} else if b.rows > printed {
			fmt.Fprintf(out, "\nThis took %v.\n", time.Since(began).Round(time.Second))
		}
	}
	if b.rows == 0 && failures == nil {
		return fmt.Errorf("no row matches %q", o.only)
	}
	return errors.Join(failures...)
}

// section prints some tables, and ends all that they started.
func (b *bench) section(ctx context.Context, tables func() error) error {
	ctx, cancel := context.WithTimeout(ctx, maxSection)
	defer cancel()
	b.ctx = ctx
	defer b.cleanUp()
	defer context.AfterFunc(ctx, b.stop)() // with its servers gone, whatever waits for them fails
	if err := tables(); err != nil {
		return errors.Join(context.Cause(ctx), err)
	}
	return nil
}

func (b *bench) bin() string { return filepath.Join(b.dir, "bin") }

// later has cleanup run, perhaps twice, when the current table is done.
func (b *bench) later(cleanup func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.cleanups = append(b.cleanups, cleanup)
}

// stop runs the cleanups and keeps them, since a system that is being started may yet add a process.
func (b *bench) stop() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, cleanup := range slices.Backward(b.cleanups) {
		cleanup()
	}
}

func (b *bench) cleanUp() {
	b.stop()
	b.mu.Lock()
	defer b.mu.Unlock()
	b.cleanups = nil
}
