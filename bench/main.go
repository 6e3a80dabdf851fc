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

// maxRun ends a run in which something hangs.
const maxRun = 30 * time.Minute

type options struct {
	peer     string         // the folder of the existing Wardgate's binaries, if any
	runtime  string         // the srt program of sandbox-runtime, if any
	only     *regexp.Regexp // matched against TABLE/ROW
	profiles string         // a folder for the broker's CPU profiles, if any
	budget   time.Duration  // for each contender of a headline row
	shrink   int            // divides the large sizes and the delay, for a quick test
}

func main() {
	o := options{only: regexp.MustCompile(""), shrink: 1}
	flag.StringVar(&o.peer, "peer", "", "a `folder` with the existing Wardgate's wardgate, wardgate-exec and wardgate-cli")
	flag.StringVar(&o.runtime, "srt", "", "the `path` of sandbox-runtime's srt")
	flag.IntVar(&o.shrink, "shrink", 1, "divide the large sizes by this `number`, for a quick look")
	flag.TextVar(o.only, "only", o.only, "run only the rows whose TABLE/ROW matches this `regexp`")
	flag.DurationVar(&o.budget, "time", 2*time.Second,
		"how long each contender of a headline row runs; other rows get a tenth")
	flag.StringVar(&o.profiles, "profile", "", "write the broker's CPU profile of each headline row into this `folder`")
	flag.Parse()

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
	ctx    context.Context
	out    io.Writer
	dir    string // holds all that the run writes
	source []byte
	rows   int // printed so far

	mu       sync.Mutex // guards cleanups
	cleanups []func()
}

func run(ctx context.Context, o options, out io.Writer) (err error) {
	ctx, cancel := context.WithTimeout(ctx, maxRun)
	defer cancel()
	b := &bench{options: o, ctx: ctx, out: out}
	if b.dir, err = os.MkdirTemp("", "bench"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	defer b.cleanUp()
	defer context.AfterFunc(ctx, b.stop)() // with its servers gone, whatever waits for them fails

	if rig.PrivateNetworkBin() != "" {
		return b.egressInside()
	}
	if b.source, err = sourceText(9_000_000 / o.shrink); err != nil {
		return err
	}
	if err := rig.Build(b.bin()); err != nil {
		return err
	}
	fmt.Fprintf(out, "%s/%s, %d cores, %s\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version())
	for _, section := range []func() error{b.headline, b.features, b.adapters, b.network, b.egress, b.records,
		b.checkpoints, b.jobs, b.fleet, b.pipelines, b.gvisor, b.components} {
		if err := section(); err != nil {
			return errors.Join(context.Cause(ctx), err)
		}
		b.cleanUp()
	}
	if b.rows == 0 {
		return fmt.Errorf("no row matches %q", o.only)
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
