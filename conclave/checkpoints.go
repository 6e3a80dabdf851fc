package conclave

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"wardgate/conclave/checkpoint"
	"wardgate/conclave/files"
	"wardgate/conclave/sandbox"
	"wardgate/internal/api"
	"wardgate/internal/wire"
	"wardgate/policy"
	"wardgate/policy/paths"
)

const (
	gitTimeout   = 10 * time.Second
	maxGitOutput = 64 << 20
	maxNamed     = 10 // paths in a message
)

// openCheckpoints opens the store, and has Hello say whether mode workspace can hold.
func (d *daemon) openCheckpoints() {
	d.checkpoints = checkpoint.Open(checkpoint.Options{
		Dir:       filepath.Join(d.config.StateDir, "checkpoints", d.hello.ID),
		MaxBytes:  d.config.Checkpoints.MaxBytes,
		MaxAge:    d.config.Checkpoints.MaxAge,
		User:      d.pool.User(),
		NoSandbox: d.config.Sandbox.Backend == sandbox.BackendHost,
		Git:       d.readWithGit,
		OnHeld:    func(held checkpoint.Held) { d.request(held, nil) },
		Log:       d.log,
	})
	if err := d.checkpoints.Check(); err != nil {
		d.hello.WhyNoUndo = "the daemon cannot keep checkpoints: " + err.Error()
		d.log.Warn(d.hello.WhyNoUndo)
	} else if d.config.Sandbox.Backend == sandbox.BackendHost {
		d.hello.WhyNoUndo = "the daemon has no sandbox"
	}
	d.hello.Undoable = d.hello.WhyNoUndo == ""
}

// readWithGit runs git as a command that can only read root.
func (d *daemon) readWithGit(root, stdin string, args ...string) ([]byte, error) {
	ctx, stop := context.WithTimeout(context.Background(), gitTimeout)
	defer stop()
	worker, err := d.pool.Lease(ctx, sandbox.Rights{Agent: "\x00checkpoints", Read: []string{root}, ReadOnly: true})
	if err != nil {
		return nil, err
	}
	defer worker.Release()
	in, done, err := feed(strings.NewReader(stdin))
	if err != nil {
		return nil, err
	}
	defer done()
	var output bytes.Buffer
	stdout := &pump{memory: &d.memory, to: api.WriterFunc(func(p []byte) (int, error) {
		output.Write(p[:min(len(p), maxGitOutput-output.Len())])
		return len(p), nil
	})}
	code := 0
	if err = stdout.start(); err == nil {
		cmd := sandbox.Cmd{Argv: append([]string{"git"}, args...), Dir: "/", HardenGit: true}
		cmd.Files = []*os.File{in, stdout.command}
		code, err = worker.Start(cmd).Wait()
	}
	stdout.finish()
	if err == nil && code != 0 {
		err = fmt.Errorf("git exited with %d", code)
	}
	return output.Bytes(), err
}

// saving is the part of an action that is about its checkpoint.
type saving struct {
	beginning sync.Mutex // held while the checkpoint is taken; guards the next two
	saved     *checkpoint.Line
	unowned   bool // what the action writes from now on belongs to no action

	telling sync.Mutex // guards the next two, which go into the action's exit
	touched api.Touched
	notices []string
}

func (s *saving) notice(format string, args ...any) {
	s.telling.Lock()
	defer s.telling.Unlock()
	s.notices = append(s.notices, fmt.Sprintf(format, args...))
}

// addTo gives an exit what the action has changed.
func (s *saving) addTo(exit *wire.Exit) {
	s.telling.Lock()
	defer s.telling.Unlock()
	exit.Touched, exit.Notices = s.touched, s.notices
}

// canWrite reports whether a decision lets anything be written.
func canWrite(d *policy.Decision) bool {
	writes := func(segment policy.SegmentDecision) bool { return segment.Rights.Write || segment.WritesFile }
	return d.SideEffects || d.Late || slices.ContainsFunc(d.Segments, writes)
}

// asCheckpointed describes the action to the store. file is what a tool writes.
func (a *action) asCheckpointed(p *place, file string) checkpoint.Action {
	action := checkpoint.Action{ID: a.start.ID, Agent: a.start.Agent, Roots: p.write, Path: file}
	action.Worktrees = a.pool.Worktrees(p.rights())
	action.Progress = func(files int64) {
		notice := fmt.Sprintf("wardgate-cli: taking a checkpoint first: %d files so far\n", files)
		_, _ = io.WriteString(a.writer(wire.KindStderr), notice) // Exit reports a lost stream
	}
	if a.policy != nil {
		action.Protect = a.policy.Spec().Protect
	}
	if a.start.Plan == nil {
		action.Approved = a.start.Decision.Verdict == policy.Ask && a.start.Expect != ""
		return action
	}
	action.Text = a.start.Plan.Line
	action.Damaged = files.MarkerCheck(a.start.Markers, a.secretValues())
	return action
}

// checkpoint takes the action's checkpoint, unless it has one. Where there can be none, mode workspace asks.
// It returns the protected files that a line is to find read-only.
func (a *action) checkpoint(ctx context.Context, p *place, file string) (readOnly []string, err error) {
	a.beginning.Lock()
	defer a.beginning.Unlock()
	if a.saved != nil || len(p.write) == 0 {
		return nil, nil
	}
	action := a.asCheckpointed(p, file)
	line, err := a.checkpoints.Begin(ctx, action)
	if err == nil && line.Unsaved != nil && a.restsOnUndo(line.Unsaved) {
		line.Close() // what changes during the wait is not the action's
		_, pipe, refusal := a.raise(ctx, wire.Child{NoCheckpoint: line.Unsaved.Error()})
		if refusal != nil {
			return nil, refusal
		}
		pipe.Close()
		line, err = a.checkpoints.Begin(ctx, action)
	}
	if err != nil {
		return nil, err
	}
	a.saved = line
	if line.Unsaved != nil {
		a.notice("this action cannot be undone for certain, since no whole checkpoint could be taken: %v", line.Unsaved)
	}
	if a.unowned || a.start.Background {
		a.unowned = true
		a.requestAll(line.End(true).Held)
	}
	return line.Untracked, nil
}

// restsOnUndo reports whether only mode workspace lets the action run without an approver.
func (a *action) restsOnUndo(why error) bool {
	start := a.start
	if a.policy == nil || start.Context.NoUndo != "" || start.Decision.Verdict == policy.Ask || start.Decision.Template {
		return false
	}
	ctx := start.Context
	ctx.NoUndo = why.Error()
	switch {
	case a.policy.Fallback(ctx) == "":
		return false
	case start.Plan == nil:
		return a.policy.DecideTool(start.Tool, start.Args.Path, ctx).Verdict != policy.Allow
	}
	d := a.policy.Decide(start.Plan, ctx)
	return d.Verdict != policy.Allow || d.Late || !canWrite(&d)
}

// settle notes what the action has changed, and asks about the protected files among that. If it lingers,
// processes of it are still running.
func (a *action) settle(ctx context.Context, p *place, lingers bool) error {
	a.beginning.Lock()
	line := a.saved
	if a.unowned {
		line = nil
	}
	a.unowned = true
	a.beginning.Unlock()
	if line == nil {
		return nil
	}
	result := line.End(lingers)
	if len(result.Lost) > 0 {
		a.notice("this action cannot be undone in full: no checkpoint holds %s", p.named(result.Lost))
	}
	var restored error
	if len(result.Restored) > 0 {
		restored = refused("the line wrote a redaction marker over the real text of %s, which was put back as it was; "+
			"the rest of the line ran. Use edit on the lines around the secret instead", p.named(result.Restored))
	}
	return cmp.Or(result.Failure, a.report(ctx, p, result), restored)
}

// report gives the action its changed paths, with those of the held changes that an approver allows.
func (a *action) report(ctx context.Context, p *place, result checkpoint.Result) (err error) {
	a.touch(p, result.Changed)
	for _, held := range result.Held {
		applied, refusal := a.askAbout(ctx, p, held)
		result.Changed = append(result.Changed, applied...)
		a.touch(p, result.Changed)
		err = cmp.Or(err, refusal)
	}
	return err
}

func (a *action) touch(p *place, changed []string) {
	touched := p.touched(changed)
	for i, name := range touched.Changed {
		touched.Changed[i] = a.secretValues().Mask(name)
	}
	a.telling.Lock()
	defer a.telling.Unlock()
	a.touched = touched
}

// endCheckpoint is called once no process of the action is left.
func (a *action) endCheckpoint() {
	a.beginning.Lock()
	defer a.beginning.Unlock()
	if a.saved != nil {
		a.saved.Close()
	}
}

// shown spells a path for the caller: relative to the workspace, if it lies there.
func (p *place) shown(path string) string {
	if paths.Within(path, p.workspace) {
		path, _ = filepath.Rel(p.workspace, path) // both are absolute
	}
	return wire.ShownPath(path)
}

// gitLast orders paths with git's own files last, so that those are the first not to fit.
func gitLast(a, b string) int {
	return cmp.Or(cmp.Compare(strings.Count(a, "/.git/"), strings.Count(b, "/.git/")), strings.Compare(a, b))
}

// touched lists paths for a result.
func (p *place) touched(changed []string) api.Touched {
	var names []string
	for _, path := range slices.Compact(slices.SortedFunc(slices.Values(changed), gitLast)) {
		names = append(names, p.shown(path))
	}
	return wire.FitChanged(api.Touched{Changed: names})
}

// named lists a few paths for a message.
func (p *place) named(all []string) string {
	var names []string
	for _, path := range slices.SortedFunc(slices.Values(all), gitLast)[:min(len(all), maxNamed)] {
		names = append(names, p.shown(path))
	}
	if len(all) > maxNamed {
		names = append(names, fmt.Sprintf("and %d more", len(all)-maxNamed))
	}
	return strings.Join(names, ", ")
}
