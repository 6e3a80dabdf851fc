package sandbox

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"wardgate/internal/testkit"
)

func newUserNotifFixture(t *testing.T) *fixture {
	testkit.Need(t, "perl")
	f := newFixture(t)
	if !f.guardsModes() {
		testkit.Skip(t, "this host offers no seccomp listener")
	}
	return f
}

// attempt is a command that makes the call on $ARGV[0], with values that differ from a new file's.
func (c attributeCall) attempt(path string) []string {
	file := map[naming]string{byPath: "$path", byLink: "$path", byDescriptor: "fileno F", byFolder: "-100, $path"}[c.naming]
	values := map[attribute]string{
		fileMode: "0640", fileOwner: "-1, $( + 0", xattrToSet: "$name, $value, 1, 0", xattrToRemove: "$name",
		timesInSeconds: "$seconds", timesInMicroseconds: "$pairs", timesInNanoseconds: "$pairs",
	}[c.attribute]
	return perl(fmt.Sprintf(`($path, $name, $value, $seconds, $pairs) = ($ARGV[0], "user.x", "v", pack("q2", 7, 9), pack("q4", 7, 0, 9, 5))
		and open(F, "<", $path) and syscall(%d, (%s), %s, 0) == 0`, c.number, file, values), path)
}

// The kernel is the oracle: a call that the keeper makes must leave a file as the same call does with no sandbox.
func TestAttributesChangeInsideTheWriteRootsOnly(t *testing.T) {
	onlyLandlock(t)
	f, host := newUserNotifFixture(t), newFixture(t, onHost)
	rights := f.writing()
	rights.Read = []string{f.work + "-read"}
	attributes := func(path string) string {
		info, value := must(os.Stat(path)), make([]byte, 8)
		n, _ := unix.Getxattr(path, "user.x", value)
		return fmt.Sprint(info.Mode(), info.ModTime(), string(value[:max(n, 0)]))
	}
	fresh := func(path string) string {
		os.Remove(path)
		f.write(path, "text")
		_ = unix.Setxattr(path, "user.x", []byte("old"), 0) // some file systems have none
		check(os.Chtimes(path, time.Unix(1, 0), time.Unix(1, 0)))
		return path
	}
	for _, call := range attributeCalls() {
		inside, outside, plain := fresh(f.work+"/file"), fresh(rights.Read[0]+"/file"), fresh(host.work+"/file")
		before := attributes(outside)
		want, _ := host.run(host.writing(), call.attempt("file")...)
		if want == "Function not implemented" {
			continue
		}
		if got, _ := f.run(rights, call.attempt("file")...); got != want || attributes(inside) != attributes(plain) {
			t.Errorf("%+v: %q and %s, want %q and %s", call, got, attributes(inside), want, attributes(plain))
		}
		f.denied(f.readOnly(), call.attempt(inside)...)
		if f.denied(rights, call.attempt(outside)...); attributes(outside) != before {
			t.Errorf("%+v changed a file in a read root", call)
		}
	}
}

func TestAttributesAndLinks(t *testing.T) {
	onlyLandlock(t)
	f := newUserNotifFixture(t)
	key := f.outside + "/key"
	before := must(os.Stat(key))
	check(os.Symlink(key, f.work+"/link"))
	for _, path := range []string{key, "link", "../outside/key", "..", f.outside} {
		f.denied(f.writing(), "chmod", "777", path)
		f.denied(f.writing(), "touch", "-c", path)
	}
	f.succeeds(f.writing(), "sh", "-ec", `touch -h -t 200101010000 link; touch /dev/null $HOME $TMPDIR .; mkdir d; cp -pR file link d; chmod -R g+w d
		exec 3<file; chmod 600 /proc/self/fd/3`)
	if after := must(os.Stat(key)); after.Mode() != before.Mode() || !after.ModTime().Equal(before.ModTime()) {
		t.Errorf("the key is now %v, of %v", after.Mode(), after.ModTime())
	}
	if must(os.Lstat(f.work+"/link")).ModTime().Year() != 2001 || must(os.Stat(f.work+"/file")).Mode() != 0o600 {
		t.Error("a change inside the workspace was not made")
	}
	if output, _ := f.run(f.writing(), perl(`chmod 0600, "none"`)...); output != "No such file or directory" {
		t.Errorf("a missing file: %q", output)
	}
}

func TestAHostWithoutUserNotifSaysSo(t *testing.T) {
	onlyLandlock(t)
	f := newFixture(t)
	f.pool.backend.(*landlockBackend).userNotif = false
	f.succeeds(f.writing(), "chmod", "600", "file")
	if lacks := f.pool.Enforces().Lacks; !slices.ContainsFunc(lacks, func(lack string) bool { return strings.Contains(lack, "mode") }) {
		t.Errorf("it lacks only %q", lacks)
	}
}
