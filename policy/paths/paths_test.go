package paths

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestWithin(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"/a", "/a"}: true, {"/a/b", "/a/"}: true, {"/a", "/"}: true, {"/a/..b", "/a"}: true,
		{"/ab", "/a"}: false, {"/a/../b", "/a"}: false, {"/", "/a"}: false, {"a", "/"}: false,
		{"/a", ""}: false, {"", "/"}: false, {"", ""}: false,
	} {
		if Within(pair[0], pair[1]) != want {
			t.Errorf("Within(%q, %q) is not %v", pair[0], pair[1], want)
		}
	}
}

func TestSteersGit(t *testing.T) {
	for name, want := range map[string]bool{
		"/w/.git": true, "/w/.GIT/Config": true, "/w/.git/config.worktree": true, "/w/.git/modules/m/hooks/x": true,
		"/w/.git/HEAD": false, "/w/.github/config": false, "/w/hooks/x": false,
	} {
		if SteersGit(name) != want {
			t.Errorf("SteersGit(%q) is not %v", name, want)
		}
	}
}

func TestResolve(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	link := func(target, name string) error { return os.Symlink(target, dir+"/"+name) }
	if err := errors.Join(err, link(".", "here"), link("new/file", "dangling"), link("loop", "loop")); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"here/a/b/": dir + "/a/b", "here/dangling": dir + "/new/file", "missing/../a": "", "loop": "",
	} {
		if got, err := Resolve(dir + "/" + name); got != want || (err != nil) != (want == "") {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, want)
		}
	}
}
