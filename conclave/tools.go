package conclave

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"wardgate/conclave/files"
	"wardgate/conclave/runner"
	"wardgate/conclave/sandbox"
	"wardgate/internal/api"
	"wardgate/internal/wire"
	"wardgate/policy/paths"
)

func (a *action) dispatch(ctx context.Context, std stdio) (wire.Exit, error) {
	if a.start.Tool == api.ToolCLIs {
		return wire.Exit{}, a.listCLIs(ctx, std)
	}
	if a.start.Tool == wire.ToolCheckpoints {
		return wire.Exit{}, a.listCheckpoints(ctx, std.stdout)
	}
	if a.start.History.Operator && a.start.Agent == "" {
		return a.runHistory(ctx, nil, std.stdout)
	}
	if why := a.hello.NoUndo(); why != "" { // the broker may have gone by another daemon of this name
		a.start.Context.NoUndo = why
	}
	a.start.Context.NoProxy = a.hello.NoProxy
	place, err := a.ceiling.place(a.start.Cwd, a.start.Agent)
	if err != nil {
		return wire.Exit{}, err
	}
	place.openFolders(a.start.Context.Folders())
	a.findSecrets(place)
	switch a.start.Tool {
	case api.ToolExec, api.ToolRun:
		return a.runLine(ctx, place, std)
	case api.ToolRead, api.ToolList, api.ToolSearch, api.ToolFind,
		api.ToolWrite, api.ToolEdit, api.ToolSpreadsheet, api.ToolDocument:
		return a.runFileTool(ctx, place, std)
	case api.ToolChanges, api.ToolUndo:
		return a.runHistory(ctx, place, std.stdout)
	case api.ToolRequestAccess:
		dir, err := place.folder(paths.Join(a.dir(place), a.start.Args.Path), a.start.Args.Write)
		return wire.Exit{Path: a.forBroker(place, dir)}, err
	}
	return wire.Exit{}, fmt.Errorf("this daemon has no tool %q; is it of the broker's release?", a.start.Tool)
}

// dir is the caller's -C. The broker knows the workspace by a path that may pass through symlinks.
func (a *action) dir(p *place) string {
	return paths.Join(p.workspace, rebase(a.start.Context.Dir, a.start.Context.Workspace, p.workspace))
}

// forBroker spells a resolved path as the broker knows it.
func (a *action) forBroker(p *place, path string) string {
	return rebase(path, p.workspace, a.start.Context.Workspace)
}

func (a *action) runLine(ctx context.Context, p *place, std stdio) (wire.Exit, error) {
	if a.policyErr != nil {
		return wire.Exit{}, a.policyErr
	}
	if a.start.Plan == nil {
		return wire.Exit{}, errors.New("the broker sent no plan")
	}
	job := runner.Job{
		Plan: a.start.Plan, Arguments: a.start.Arguments,
		Policy: a.policy, Decision: &a.start.Decision, Context: a.start.Context,
		Pool: a.pool, Rights: p.rights(), Stdout: std.stdout, Stderr: std.stderr,
	}
	job.Decide, job.MaxFileBytes = a.lateDecider(p), a.config.Sandbox.MaxFileBytes
	job.Context.Workspace = p.workspace
	job.Context.Roots = p.read
	job.Context.Dir = a.dir(p)
	job.Rights.Network = enabled(a.config.Sandbox.Network)
	if !enabled(a.config.Filesystem.AllowRead) {
		job.Rights.Read, job.Rights.Write = nil, nil
		job.Rights.Closed = p.workspace
	}
	if canWrite(job.Decision) {
		var err error
		if job.Rights.Protect, err = a.checkpoint(ctx, p, ""); err != nil {
			return wire.Exit{}, err
		}
	}
	a.network = a.newNetwork(job)
	if a.network != nil {
		job.Proxy = a.network
		defer a.network.close()
	}
	if std.stdin != nil {
		stdin, done, err := feed(std.stdin)
		if err != nil {
			return wire.Exit{}, err
		}
		defer done()
		job.Stdin = stdin
	}
	if err := a.prepareLifetime(&job, std); err != nil {
		return wire.Exit{}, err
	}
	outcome, err := runner.Run(ctx, job)
	err = cmp.Or(a.keepDir(p, outcome, err), a.keepOutcome(outcome))
	err = cmp.Or(a.settle(ctx, p, outcome.Rest != nil), err)
	for _, segment := range outcome.Ran {
		program, _, _ := strings.Cut(segment.Text, " ") // arguments may be secret, and traces travel
		program, _, _ = strings.Cut(program, "=")
		a.span(program, segment.Start, segment.Duration)
	}
	a.failed = outcome.Failed
	if _, ok := errors.AsType[*runner.DirError](err); ok {
		err = api.Usage.Errorf("%v", err)
	}
	if outcome.NotFound {
		return wire.Failed(api.NotFound, "the conclave has no such program; "+
			"`wardgate-cli clis CONCLAVE` lists common tools and how to get them"), err
	}
	return wire.Exit{Code: outcome.Code}, err
}

func (a *action) runFileTool(ctx context.Context, p *place, std stdio) (wire.Exit, error) {
	start, writes := a.start, api.ClassOf(a.start.Tool) == api.ClassWrite
	request := files.Request{
		Tool: start.Tool, Args: start.Args, Dir: a.dir(p), Roots: p.read,
		Markers: start.Markers, Preview: start.Preview, Expect: start.Expect,
	}
	request.Args.Path = rebase(start.Args.Path, start.Context.Workspace, p.workspace)
	if writes {
		request.Roots = p.write
	}
	rights := p.rights()
	tmp := a.pool.TempDir(rights)
	inTemp := inTempDir(request.Path(), tmp, slices.Concat(p.read, p.write))
	if err := a.checkFileTool(p, request.Path(), inTemp); err != nil {
		return wire.Exit{}, err
	}
	rights.ReadOnly = !writes || start.Preview
	if inTemp {
		request.Roots = []string{tmp}
		rights.ReadOnly = true // which can write there, and to no root that a link there leads to
	}
	if !rights.ReadOnly {
		file, _ := paths.Resolve(request.Path()) // if that fails, so does the tool
		if _, err := a.checkpoint(ctx, p, cmp.Or(file, request.Path())); err != nil {
			return wire.Exit{}, err
		}
	}
	began := time.Now()
	worker, err := a.pool.Lease(ctx, rights)
	if err != nil {
		return wire.Exit{}, err
	}
	defer worker.Release()
	result, err := files.Run(ctx, worker, request, std.stdin, std.stdout)
	a.span(start.Tool, began, time.Since(began))
	if err := a.settle(ctx, p, false); err != nil {
		return wire.Exit{}, err
	}
	if err != nil && ctx.Err() == nil && !errors.Is(err, sandbox.ErrNotAllowed) && !errors.Is(err, sandbox.ErrLost) {
		return wire.Exit{Code: 1, Message: err.Error()}, nil // the tool's own failure, such as a missing file
	}
	return wire.Exit{Digest: result.Digest, Message: result.Notice}, err
}

// inTempDir reports whether a tool's path is in the agent's TMPDIR. Where that is not /tmp, its name is a link.
func inTempDir(path, tmp string, roots []string) bool {
	if resolved, err := paths.Resolve(path); err == nil && tmp != "/tmp" {
		path = resolved
	}
	return paths.InTemp(filepath.Clean(path), tmp, roots)
}

// checkFileTool applies the daemon's switches, and the policy once more where a symlink leads elsewhere.
func (a *action) checkFileTool(p *place, path string, inTemp bool) error {
	tool := a.start.Tool
	writes := api.ClassOf(tool) == api.ClassWrite
	switch {
	case !enabled(a.config.Filesystem.AllowRead) && (!writes || tool == api.ToolEdit):
		return refused("%s is turned off by filesystem.allow_read on the daemon", tool)
	case !writes:
		return nil
	case a.ceiling.readOnly:
		return refused("%s is turned off by filesystem.allow_write on the daemon", tool)
	case a.policyErr != nil:
		return a.policyErr
	case inTemp: // no link leads the tool out of it
		return nil
	}
	resolved, err := paths.Resolve(path)
	if path = filepath.Clean(path); err != nil || resolved == path {
		return nil //nolint:nilerr // the tool will say what is wrong with the path
	}
	asTyped := a.policy.DecideTool(tool, a.forBroker(p, path), a.start.Context)
	if a.policy.DecideTool(tool, a.forBroker(p, resolved), a.start.Context).Verdict < asTyped.Verdict {
		return refused("%s leads through a symlink to a place with a stricter rule; give the path of the file itself", path)
	}
	return nil
}

func (a *action) listCLIs(ctx context.Context, std stdio) error {
	list, err := a.clis.List(ctx, prober{a.daemon}, a.start.Args.Category, a.start.Args.Name)
	if err != nil {
		return api.Usage.Errorf("%v", err)
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return json.NewEncoder(std.stdout).Encode(list)
}
