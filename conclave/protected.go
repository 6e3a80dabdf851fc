package conclave

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"sync"

	"wardgate/conclave/checkpoint"
	"wardgate/conclave/secretfiles"
	"wardgate/internal/api"
	"wardgate/internal/scan"
	"wardgate/internal/wire"
)

// maxRequestDiff is how much of a held change's diff is sent, which is what an approver is shown.
const maxRequestDiff = 256 << 10

// answered is what became of a held change.
type answered struct {
	applied []string
	err     error
}

func (d *daemon) requestAll(held []checkpoint.Held) {
	for _, each := range held {
		d.request(each, nil)
	}
}

// request puts a held change before an approver, and applies it if it is allowed. That goes on without the
// caller of its action, and begins again if the daemon restarts.
func (d *daemon) request(held checkpoint.Held, onWait func(*api.Waiting)) <-chan answered {
	done := make(chan answered, 1)
	if _, open := d.requests.LoadOrStore(held.ID, true); open {
		return done
	}
	child := wire.Child{Parent: held.Parent, Key: held.ID, Protected: describeHeld(held)}
	held.Changes = nil
	go func() {
		defer d.requests.Delete(held.ID)
		refusal := d.raisePatiently(raising{child: child, onWait: onWait})
		if d.stopping.Err() != nil {
			done <- answered{err: errors.New("the daemon is stopping, and will ask again when it has started")}
			return
		}
		applied, err := d.checkpoints.Answer(d.stopping, held, refusal == nil)
		if _, conflict := errors.AsType[*checkpoint.ConflictError](err); conflict {
			err = errors.New("it was approved, and not applied, since the file has changed meanwhile")
		}
		if refusal != nil {
			err = refusal
		}
		d.log.Info("a change to protected files was answered", "id", held.ID, "action", held.Parent, "refusal", err)
		done <- answered{applied, err}
	}()
	return done
}

// raisePatiently raises a child until a broker is there to decide on it, and returns the refusal.
func (d *daemon) raisePatiently(r raising) error {
	for {
		_, pipe, err := d.raise(d.stopping, r)
		if err == nil {
			pipe.Close()
		}
		if refusal, ok := errors.AsType[*api.Error](err); !ok || refusal.Cause != api.Unavailable {
			return err
		}
	}
}

// describeHeld hides the secrets that a file had already, and nothing that the agent has added to it.
func describeHeld(held checkpoint.Held) *wire.Protected {
	root := &place{workspace: held.Root}
	described := &wire.Protected{}
	var diff strings.Builder
	var all []string
	for _, c := range held.Changes {
		all = append(all, c.Path)
		described.Partial = described.Partial || c.After != nil && !c.After.IsText
		if diff.Len() <= maxRequestDiff {
			diff.WriteString(secretsIn(c.Path, c.Before).Mask(c.Diff(root.shown(c.Path))))
		}
	}
	described.Paths = new(place).touched(all).Changed
	described.Diff = diff.String()[:min(diff.Len(), maxRequestDiff)]
	described.Partial = described.Partial || diff.Len() > maxRequestDiff
	return described
}

func secretsIn(path string, versions ...*checkpoint.Version) *scan.Values {
	var texts []string
	for _, version := range versions {
		if version != nil {
			texts = append(texts, version.Text)
		}
	}
	return secretfiles.ValuesIn(path, texts...)
}

// askAbout is [daemon.request] for a change that the action has just made. Its caller waits for the answer, if it can.
func (a *action) askAbout(ctx context.Context, p *place, held checkpoint.Held) (applied []string, err error) {
	var names []string
	for _, c := range held.Changes {
		names = append(names, c.Path)
	}
	takenBack := func(rest string) error {
		return refused("a change to protected files (%s) was taken back; all else stands. %s",
			p.named(names), rest)
	}
	wait := &childWait{action: a}
	defer wait.end()
	onWait, asked := wait.set, make(chan struct{})
	if a.start.NoWait && !a.mayWaitAsJob() {
		tell := sync.OnceFunc(func() { close(asked) })
		onWait = func(*api.Waiting) { tell() }
	}
	select {
	case answer := <-a.request(held, onWait):
		if answer.err != nil {
			return nil, takenBack("It was not applied: " + strings.TrimPrefix(answer.err.Error(), "refused: "))
		}
		return answer.applied, nil
	case <-asked:
	case <-ctx.Done():
	}
	return nil, takenBack("It is applied if an approver allows it.")
}

// explainProtected says why a command failed, if that seems to be a file that is mounted read-only.
func (a *action) explainProtected(complaint []byte) string {
	text := strings.ToLower(string(complaint))
	if !strings.Contains(text, "read-only file system") && !strings.Contains(text, "resource busy") {
		return ""
	}
	text += strings.ToLower(a.start.Plan.Line) // sed -i names only its temporary file
	for _, file := range a.failed.Protect {
		if strings.Contains(text, strings.ToLower(filepath.Base(file))) {
			return file + " is protected, so commands find it read-only; change it with write or edit, which asks"
		}
	}
	return ""
}
