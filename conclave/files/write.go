package files

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"wardgate/internal/api"
)

// absent is the digest of a file that does not exist.
const absent = "absent"

var errChanged = errors.New("it has changed since this write was prepared, and was left as it is; read it and try again")

// A renderFunc writes a file's new content. old is nil if there is no such file yet.
type renderFunc func(dst io.Writer, old *original) error

// original is a file as it is before a change. Its methods take nil for an empty one.
type original struct {
	file *os.File
	info fs.FileInfo
}

func (o *original) reader() *io.SectionReader {
	if o == nil {
		return io.NewSectionReader(strings.NewReader(""), 0, 0)
	}
	return io.NewSectionReader(o.file, 0, o.info.Size())
}

func (o *original) digest() (string, error) {
	if o == nil {
		return absent, nil
	}
	hash := sha256.New()
	err := copyAll(hash, o.reader())
	return "sha256:" + hex.EncodeToString(hash.Sum(nil)), err
}

// change replaces the target with what render writes, or previews that.
func (t target) change(ctx context.Context, req Request, render renderFunc, out io.Writer) (digest string, err error) {
	var old *original
	if file, info, err := t.open(); err == nil {
		defer file.Close()
		old = &original{file, info}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	if req.Preview || req.Expect != "" {
		if digest, err = old.digest(); err != nil {
			return "", err
		}
	}
	if req.Preview {
		return digest, preview(out, t.asked, old, render)
	}
	if digest != req.Expect {
		return "", errChanged
	}
	return "", t.replace(ctx, old, render, req.Expect != "" || req.Tool == api.ToolEdit)
}

// replace renders into a new file and renames that over the target. Missing folders are made
// last, so that a failure leaves nothing behind. If tied, the target must still be old by then.
func (t target) replace(ctx context.Context, old *original, render renderFunc, tied bool) error {
	mode := fs.FileMode(0o666)
	if old != nil {
		mode = 0o600 // until it has the old file's
		if old.info.Mode()&0o222 == 0 {
			return fmt.Errorf("it is read-only: %w", syscall.EACCES)
		}
	}
	name := filepath.Join(t.nearestFolder(), ".wardgate-"+rand.Text())
	draft, err := t.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	defer t.root.Remove(name) //nolint:errcheck // gone already if all went well
	defer draft.Close()

	filled := make(chan error, 1)
	go func() { filled <- fill(draft, old, render) }() // may block on its input for ever
	select {
	case <-ctx.Done():
		return ctx.Err()
	case err = <-filled:
	}
	if err == nil {
		err = t.root.MkdirAll(filepath.Dir(t.name), 0o777)
	}
	if err != nil {
		return err
	}
	return t.commit(name, old, tied)
}

func (t target) nearestFolder() string {
	dir := filepath.Dir(t.name)
	for ; dir != "."; dir = filepath.Dir(dir) {
		if _, err := t.root.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return dir
}

func fill(draft *os.File, old *original, render renderFunc) error {
	if err := render(draft, old); err != nil {
		return err
	}
	if old != nil {
		if owner, ok := old.info.Sys().(*syscall.Stat_t); ok {
			_ = draft.Chown(int(owner.Uid), int(owner.Gid)) // kept where this user may keep it
		}
		if err := draft.Chmod(old.info.Mode().Perm()); err != nil {
			return err
		}
	}
	return draft.Sync()
}

func (t target) commit(draft string, old *original, tied bool) error {
	dir, err := t.root.Open(filepath.Dir(t.name))
	if err != nil {
		return err
	}
	defer dir.Close()
	// The lock orders the tools' own commits, and lasts until dir is closed.
	_ = syscall.Flock(int(dir.Fd()), syscall.LOCK_EX) // not every file system can lock a folder
	if now, err := t.root.Lstat(t.name); tied && !old.is(now, err) {
		return errChanged
	}
	return t.root.Rename(draft, t.name)
}

// is reports whether the result of a stat shows the original unchanged.
func (o *original) is(now fs.FileInfo, err error) bool {
	if o == nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	return err == nil && os.SameFile(o.info, now) && o.info.Size() == now.Size() && o.info.ModTime().Equal(now.ModTime())
}
