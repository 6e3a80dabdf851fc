package conclave

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"wardgate/conclave/checkpoint"
	"wardgate/internal/api"
	"wardgate/internal/term"
	"wardgate/internal/wire"
)

// The limits on what an operator is shown.
const (
	maxCheckpoints   = 200
	maxListedPaths   = 100 // of each of those
	maxShownChanges  = 5000
	maxShownDiffSize = 1 << 20
)

// runHistory serves changes and undo. p is nil for an operator who names what no agent did.
func (a *action) runHistory(ctx context.Context, p *place, stdout io.Writer) (wire.Exit, error) {
	args, known := a.start.Args, a.start.History
	q := checkpoint.Query{ID: args.ActionID, Agent: a.start.Agent, Since: args.Since}
	if known.Unchanged { // otherwise an action whose checkpoint has expired would pass for one that needed none
		q.Began = known.Began
	}
	if known.Operator {
		q.Agent = ""
	}
	if p == nil {
		p = &place{write: a.checkpoints.RootsOf(ctx, q.ID)}
		if len(p.write) == 1 {
			p.workspace = p.write[0]
		}
	}
	q.Roots, q.Worktrees = p.write, a.pool.Worktrees(p.rights())
	var exit wire.Exit
	var err error
	if a.start.Tool == api.ToolUndo && !a.start.Preview {
		exit, err = a.undo(ctx, p, q, stdout)
	} else {
		err = a.showChanges(ctx, p, q, stdout)
	}
	conflict, conflicts := errors.AsType[*checkpoint.ConflictError](err)
	switch {
	case errors.Is(err, checkpoint.ErrUnknown):
		err = api.NoSuch.Errorf("the conclave has no checkpoint of %s: it is older than checkpoints.max_age, "+
			"has made room for newer ones, or was taken by a daemon that is not connected", q.ID)
	case errors.Is(err, checkpoint.ErrRunning), errors.Is(err, checkpoint.ErrPartial):
		err = refused("nothing was undone: %v", err)
	case conflicts && len(conflict.Changed) > 0:
		err = refused("nothing was undone, since that would overwrite what has changed since: %s. "+
			"If later actions changed that, --since takes them back too", p.named(conflict.Changed))
	case conflicts:
		err = refused("nothing was undone, since another agent's line was running too, and may have changed %s; "+
			"the operator can undo it", p.named(conflict.Shared))
	}
	return exit, err
}

func (a *action) undo(ctx context.Context, p *place, q checkpoint.Query, stdout io.Writer) (wire.Exit, error) {
	operator := a.start.History.Operator
	if a.ceiling.readOnly {
		return wire.Exit{}, refused("undo is turned off by filesystem.allow_write on the daemon")
	}
	by := a.asCheckpointed(p, "")
	by.Agent, by.Approved = q.Agent, operator
	result, err := a.checkpoints.Undo(ctx, q, by)
	if errors.Is(err, checkpoint.ErrUnknown) && a.start.History.Unchanged {
		err = nil
	}
	refusal := a.report(ctx, p, result)
	if broken, ok := errors.AsType[*checkpoint.RestoreError](err); ok {
		return wire.Exit{Code: 1, Message: fmt.Sprintf("the undo is not complete: %v; "+
			"mend that, and send it again", broken)}, nil
	}
	if err = cmp.Or(err, result.Failure, refusal); err != nil {
		return wire.Exit{}, err
	}
	if len(result.LeftOut) > 0 {
		a.notice("checkpoints leave out what can be rebuilt, so %s was not restored", p.named(result.LeftOut))
	}
	if result.Lingered {
		a.notice("what its job has changed belongs to no action, and stands; " +
			"the operator finds that with wardgate changes, and can undo it")
	}
	if result.Final {
		a.notice("this undo cannot be undone in full, since the store of checkpoints had no room")
	}
	if len(result.Lost) > 0 {
		return wire.Exit{Code: 1, Message: "all else was undone, but no checkpoint holds " + p.named(result.Lost)}, nil
	}
	if len(result.Changed)+len(result.Held) == 0 {
		_, err = fmt.Fprintln(stdout, "there was nothing to undo")
	} else {
		_, err = fmt.Fprintf(stdout, "undone: %s\nto take this back, undo %s\n",
			term.Line(p.named(result.Changed)), a.start.ID)
	}
	return wire.Exit{}, err
}

// showChanges prints what an action changed or, as the preview of an undo, what that would change.
func (a *action) showChanges(ctx context.Context, p *place, q checkpoint.Query, stdout io.Writer) error {
	reverse := a.start.Tool == api.ToolUndo
	diff := a.start.Args.Diff || reverse
	if diff && !enabled(a.config.Filesystem.AllowRead) && !a.start.History.Operator && !reverse {
		return refused("a diff is turned off by filesystem.allow_read on the daemon")
	}
	changes, err := a.checkpoints.Changes(ctx, q, diff)
	if err != nil && (!errors.Is(err, checkpoint.ErrUnknown) || !a.start.History.Unchanged) {
		return err
	}
	slices.SortStableFunc(changes, func(a, b checkpoint.Change) int { return gitLast(a.Path, b.Path) })
	var names []string
	for i, c := range changes {
		names = append(names, c.Path)
		if reverse {
			changes[i].Before, changes[i].After = c.After, c.Before
		}
	}
	a.touch(p, names)
	if a.start.History.Operator {
		return json.NewEncoder(stdout).Encode(a.forOperator(p, changes, diff))
	}
	for _, c := range changes {
		text := fmt.Sprintf("%-8s %s\n", c.Kind(), term.Line(p.shown(c.Path)))
		if diff {
			text = a.diffOf(p, c)
		}
		if _, err := io.WriteString(stdout, text); err != nil {
			return err
		}
	}
	return nil
}

// diffOf masks the secrets of both versions, which the files on the disk may no longer hold.
func (a *action) diffOf(p *place, c checkpoint.Change) string {
	diff := c.Diff(p.shown(c.Path))
	if a.start.MaskValues {
		return secretsIn(c.Path, c.Before, c.After).Mask(diff)
	}
	return diff
}

func (a *action) forOperator(p *place, changes []checkpoint.Change, diff bool) api.Changes {
	shown := api.Changes{Changes: []api.Change{}, Partial: len(changes) > maxShownChanges}
	var text strings.Builder
	for _, c := range changes[:min(len(changes), maxShownChanges)] {
		shown.Changes = append(shown.Changes, api.Change{Path: p.shown(c.Path), Kind: c.Kind()})
		if diff && text.Len() <= maxShownDiffSize {
			text.WriteString(a.secretValues().Mask(a.diffOf(p, c)))
		}
	}
	shown.Diff = text.String()[:min(text.Len(), maxShownDiffSize)]
	shown.Partial = shown.Partial || text.Len() > maxShownDiffSize
	return shown
}

// listCheckpoints prints the latest changes of all roots, for the operator.
func (a *action) listCheckpoints(ctx context.Context, stdout io.Writer) error {
	summaries, err := a.checkpoints.List(ctx, maxCheckpoints)
	if err != nil {
		return err
	}
	list := []api.Checkpoint{}
	for _, s := range summaries {
		touched := (&place{workspace: s.Root}).touched(s.Changed)
		listed := min(len(touched.Changed), maxListedPaths)
		list = append(list, api.Checkpoint{
			ID:      s.ID,
			Agent:   s.Agent,
			Outside: s.Outside,
			Held:    s.Held,
			Time:    s.Began,
			Touched: api.Touched{Changed: touched.Changed[:listed], ChangedMore: len(s.Changed) - listed},
		})
	}
	return json.NewEncoder(stdout).Encode(list)
}
