package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"wardgate/internal/api"
)

var errChanged = errors.New("it has changed since this write was prepared, and was left as it is; " +
	"read it and try again")

// A renderFunc writes a file's new content. old is nil if there is no such file yet.
type renderFunc func(dst io.Writer, old *original) error

// change replaces the target with what render writes, or previews that.
func (t target) change(ctx context.Context, req Request, render renderFunc, out io.Writer) (digest string, err error) {
	old, file, err := t.openOriginal()
	if err == nil {
		defer file.Close()
	} else if !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	if req.Preview || req.Expect != "" || req.Tool == api.ToolEdit {
		if digest, err = old.digest(); err != nil {
			return "", err
		}
	}
	switch {
	case req.Preview:
		return digest, preview(out, t.asked, old, render)
	case req.Expect != "" && digest != req.Expect:
		return "", errChanged
	case old != nil && old.info.Mode()&0o222 == 0:
		return "", fmt.Errorf("it is read-only: %w", syscall.EACCES)
	}
	return "", t.replace(ctx, old, render, digest)
}

// replace renders into a draft and commits that. Missing folders are made last, so that a failure
// leaves nothing behind. If digest is set, the target must still be old, with that digest, by then.
func (t target) replace(ctx context.Context, old *original, render renderFunc, digest string) error {
	draft, err := t.newDraft(old.draftMode())
	if err != nil {
		return err
	}
	defer draft.Close()

	rendered := make(chan error, 1)
	go func() { rendered <- render(draft, old) }() // may block on its input for ever
	select {
	case <-ctx.Done():
		return ctx.Err()
	case err := <-rendered:
		if err != nil {
			return err
		}
	}
	if err := t.root.MkdirAll(filepath.Dir(t.name), 0o777); err != nil {
		return err
	}
	return t.commit(draft, old, digest)
}

// commit renames the draft over the target, unless that would split hard links or lose the owner
// or an extended attribute. Then it overwrites the target in place.
func (t target) commit(draft *os.File, old *original, digest string) error {
	attributesKept := old.copyAttributes(draft) == nil
	if err := draft.Sync(); err != nil {
		return err
	}
	dir, err := t.root.Open(filepath.Dir(t.name))
	if err != nil {
		return err
	}
	defer dir.Close()
	// The lock orders the tools' own commits, and lasts until dir is closed.
	_ = syscall.Flock(int(dir.Fd()), syscall.LOCK_EX) // not every file system can lock a folder
	now, err := t.root.Lstat(t.name)
	if digest != "" && !old.is(now, err) {
		return errChanged
	}
	stillThere := old != nil && err == nil && os.SameFile(old.info, now)
	if !stillThere || attributesKept && now.Sys().(*syscall.Stat_t).Nlink == 1 {
		return t.rename(draft, dir, old)
	}
	if digest != "" { // a write in place can leave the size and the time as they were
		current, err := old.digest()
		if err != nil {
			return err
		}
		if current != digest {
			return errChanged
		}
	}
	return t.overwrite(draft, old)
}
