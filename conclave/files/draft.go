package files

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// newDraft returns a file without a name for the target's new content, so that a write that is
// killed leaves nothing behind.
func (t target) newDraft(mode fs.FileMode) (*os.File, error) {
	dir := t.nearestFolder()
	if draft, err := openUnnamed(t.root, dir, mode); err == nil {
		return draft, nil
	}
	name := temporaryName(dir) // this file system has no O_TMPFILE
	draft, err := t.root.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return nil, err
	}
	if err := t.root.Remove(name); err != nil {
		draft.Close()
		return nil, err
	}
	return draft, nil
}

func temporaryName(dir string) string { return filepath.Join(dir, ".wardgate-"+rand.Text()) }

func (t target) nearestFolder() string {
	dir := filepath.Dir(t.name)
	for ; dir != "."; dir = filepath.Dir(dir) {
		if _, err := t.root.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return dir
}

// rename puts the draft in the target's place in one step. dir is the target's folder. No system
// call links a file over another, so the draft has a temporary name between link and rename.
func (t target) rename(draft, dir *os.File, old *original) error {
	if old == nil && linkUnnamed(draft, dir, filepath.Base(t.name)) == nil {
		return nil
	}
	name := temporaryName(filepath.Dir(t.name))
	defer t.root.Remove(name) //nolint:errcheck // gone already if all went well
	if linkUnnamed(draft, dir, filepath.Base(name)) != nil {
		if err := t.copyDraft(name, draft, old); err != nil {
			return err
		}
	}
	return t.root.Rename(name, t.name)
}

// copyDraft makes a named copy of a draft that cannot be linked.
func (t target) copyDraft(name string, draft *os.File, old *original) error {
	file, err := t.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, old.draftMode())
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := draft.Seek(0, io.SeekStart); err != nil {
		return err
	}
	if err := copyAll(file, draft); err != nil {
		return err
	}
	if err := old.copyAttributes(file); err != nil {
		return err
	}
	return file.Sync()
}

// overwrite copies the draft into the old file itself, which keeps its links and attributes.
// The file grows first, so that a full disk is met while the old content is still whole.
func (t target) overwrite(draft *os.File, old *original) error {
	file, err := t.root.OpenFile(t.name, os.O_WRONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return fmt.Errorf("only a write in place keeps its links, owner and attributes, and that failed: %w",
			errors.Unwrap(err))
	}
	defer file.Close()
	now, err := file.Stat()
	if err != nil {
		return err
	}
	if !os.SameFile(old.info, now) {
		return errChanged
	}
	size, err := draft.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	shared := min(size, now.Size())
	if err := copyAll(io.NewOffsetWriter(file, shared), io.NewSectionReader(draft, shared, size-shared)); err != nil {
		return errors.Join(err, file.Truncate(now.Size()))
	}
	if err := copyAll(file, io.NewSectionReader(draft, 0, shared)); err != nil {
		return err
	}
	if err := file.Truncate(size); err != nil {
		return err
	}
	return file.Sync()
}
