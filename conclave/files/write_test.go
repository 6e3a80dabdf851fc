package files

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"wardgate/conclave/sandbox"
	"wardgate/internal/api"
	"wardgate/internal/testkit"
)

func (f *fixture) edit(from, to string) error {
	_, err := f.call(api.ToolEdit, api.Args{Path: "file", Old: from, New: to})
	return err
}

func TestWritesKeepHardLinks(t *testing.T) {
	eachBackend(t, func(t *testing.T, f *fixture) {
		f.put("file", "one two")
		check(os.Link(f.work+"/file", f.work+"/link"))
		check(f.edit("two", "and a longer two"))
		f.holds("link", "one and a longer two")
		check(f.write("link", "short"))
		f.holds("file", "short")
		_, _, err := f.run(writing("file"), interrupted(func() error { return io.ErrUnexpectedEOF }))
		f.fails(err, "unexpected EOF")
		f.holds("link", "short")
		f.holdsOnly("file", "link")
	})
}

func TestConcurrentEditsOfALinkedFileLoseNothing(t *testing.T) {
	f := newFixture(t, sandbox.BackendHost)
	f.put("file", "01234567")
	check(os.Link(f.work+"/file", f.work+"/link"))
	var group sync.WaitGroup
	for i := range 8 {
		group.Go(func() {
			if err := f.edit(fmt.Sprint(i), "x"); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	f.holds("link", "xxxxxxxx")
}

func TestWritesKeepExtendedAttributes(t *testing.T) {
	eachBackend(t, func(t *testing.T, f *fixture) {
		f.put("file", "old")
		if err := unix.Setxattr(f.work+"/file", "user.origin", []byte("here"), 0); err != nil {
			testkit.Skip(t, "extended attributes: "+err.Error())
		}
		before := must(os.Stat(f.work + "/file"))
		check(f.write("file", "new"))
		if os.SameFile(before, must(os.Stat(f.work+"/file"))) {
			t.Error("the file was written in place, which is not atomic")
		}
		check(f.edit("new", "newer"))
		value := make([]byte, 4)
		if _, err := unix.Getxattr(f.work+"/file", "user.origin", value); err != nil || string(value) != "here" {
			t.Errorf("the attribute is %q, %v", value, err)
		}
	})
}

func TestWritesKeepTheOwner(t *testing.T) {
	if os.Getuid() != 0 {
		testkit.Skip(t, "only root can make another user's file")
	}
	eachBackend(t, func(t *testing.T, f *fixture) {
		for _, mode := range []os.FileMode{0o666, 0o644} {
			f.put("file", "old")
			check(errors.Join(os.Chown(f.work+"/file", 1234, 4321), os.Chmod(f.work+"/file", mode)))
			if err := f.edit("old", "new"); err != nil && mode == 0o644 {
				f.fails(err, "permission denied") // the sandbox may neither write that file nor give one away
				f.holds("file", "old")
			} else {
				f.holds("file", "new")
			}
			if stat := must(os.Stat(f.work + "/file")).Sys().(*syscall.Stat_t); stat.Uid != 1234 || stat.Gid != 4321 {
				t.Errorf("the owner is now %d:%d", stat.Uid, stat.Gid)
			}
		}
	})
}

// What has no name while the write is under way cannot be left behind by a kill.
func TestAWriteUnderWayHasNoName(t *testing.T) {
	eachBackend(t, func(t *testing.T, f *fixture) {
		f.put("file", "old")
		_, _, err := f.run(writing("file"), interrupted(func() error {
			f.holdsOnly("file")
			f.holds("file", "old")
			return io.EOF
		}))
		check(err)
	})
}

func TestADraftThatCannotBeLinkedIsCopied(t *testing.T) {
	f := newFixture(t, sandbox.BackendHost)
	draft := must(os.Create(f.work + "/draft"))
	defer draft.Close()
	must(draft.WriteString("new"))
	check(os.Remove(draft.Name()))
	file := must(locate(Request{Roots: []string{f.work}, Args: api.Args{Path: f.work + "/file"}}))
	defer file.root.Close()
	check(file.commit(draft, nil, ""))
	f.holds("file", "new")
	f.holdsOnly("file")
}

func TestEditFollowsTheLineEndsOfTheFile(t *testing.T) {
	f := newFixture(t, sandbox.BackendHost)
	for _, c := range []struct{ file, from, to, want string }{
		{"a\r\nb\r\n", "a", "a\nx", "a\r\nx\r\nb\r\n"},
		{"a\r\nb\r\nc\r\n", "a\nb\n", "x\ny\n", "x\r\ny\r\nc\r\n"},
		{"a\r\nb\r\n", "a\r\nb", "a\nx\r\nb", "a\r\nx\r\nb\r\n"},
		{"a\r\nb\r\n", "\nb", "", "a\r\n"},
		{"a\r\nb", "b", "b\nc", "a\r\nb\r\nc"},
		{"a\r\nb\nc\n", "b", "x\ny", "a\r\nx\ny\nc\n"},
		{"a\r\nb\n", "a\r\n", "a\n", "a\nb\n"},
		{"a", "a", "a\nb", "a\nb"},
	} {
		f.put("file", c.file)
		check(f.edit(c.from, c.to))
		f.holds("file", c.want)
	}
	f.put("file", "a\nb a\r\nb")
	f.fails(f.edit("a\nb", ""), "more than once")
}

func TestWhichChangesOverwriteASecret(t *testing.T) {
	token := "ghp" + "_" + strings.Repeat("aB3dE5gH9", 4)
	for _, c := range []struct {
		before, after string
		want          bool
	}{
		{"key: " + token + "\n", "key: [X]\n", true},
		{"key: " + token + "\n", `{"renamed": "[X]"}`, true},
		{"# shows as [X]\nstaff 123456\r\n", "staff [X]\n", true},
		{"key: " + token + "\n", "key: " + token + "\n# shows as [X]\n", false},
		{"key: " + token + "\n", "key: rotated\n", false},
		{"keys show as [X]\n", "secrets show as [X]\n", false},
		{"to do\n", "Keys are shown as [X].\n", false},
	} {
		if got := (markers{"[X]"}).overwrite(nil, c.before, c.after); got != c.want {
			t.Errorf("%q to %q: got %v", c.before, c.after, got)
		}
	}
}
