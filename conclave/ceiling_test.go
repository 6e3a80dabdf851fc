package conclave

import (
	"os"
	"strings"
	"testing"

	"wardgate/policy"
)

func TestPlaces(t *testing.T) {
	top := tree(t, "srv/a/out/", "srv/b/", "srv-old/", "data/", "private/", "srv/escape -> ../data", "ws/", "ws/eve -> ann")
	full := func(paths string) (all []string) {
		for path := range strings.FieldsSeq(paths) {
			all = append(all, top+"/"+path)
		}
		return all
	}
	for _, c := range []struct {
		name, workingDir, read, write string // the daemon's config
		cwd, agent, grant             string // from the broker; the grant is to write
		wantRead, wantWrite           string // no wantRead: refused
	}{
		{name: "a private folder by default", wantRead: "private", wantWrite: "private"},
		{name: "any cwd if the daemon sets nothing", cwd: "srv/a", wantRead: "srv/a", wantWrite: "srv/a"},
		{name: "but then no grant beyond it", cwd: "srv/a", grant: "srv/b", wantRead: "srv/a", wantWrite: "srv/a"},
		{name: "a missing cwd", cwd: "missing"},
		{name: "cwd narrows working_dir", workingDir: "srv", cwd: "srv/a", wantRead: "srv/a", wantWrite: "srv/a"},
		{name: "a grant within working_dir", workingDir: "srv", cwd: "srv/a", grant: "srv/b", wantRead: "srv/a srv/b", wantWrite: "srv/a srv/b"},
		{name: "a grant that is a link", workingDir: ".", cwd: "srv/a", grant: "srv/escape", wantRead: "srv/a", wantWrite: "srv/a"},
		{name: "cwd above working_dir", workingDir: "srv/a", cwd: "srv"},
		{name: "cwd with the same prefix", workingDir: "srv", cwd: "srv-old"},
		{name: "cwd that climbs out", workingDir: "srv", cwd: "srv/../data"},
		{name: "cwd that links out", workingDir: "srv", cwd: "srv/escape"},
		{name: "cwd outside the roots", read: "data", cwd: "srv"},
		{name: "a read root beside the workspace", workingDir: "srv", read: "data", grant: "data", wantRead: "data srv", wantWrite: "srv"},
		{name: "a workspace in a read root", read: "srv", cwd: "srv/a", wantRead: "srv"},
		{name: "write roots are all that is written", workingDir: "srv/a", write: "srv/a/out", wantRead: "srv/a/out srv/a", wantWrite: "srv/a/out"},
		{name: "roots that reach other agents go", read: "data", write: "ws", cwd: "ws/{agent}", agent: "ann", wantRead: "data ws/ann", wantWrite: "ws/ann"},
		{name: "no grant of another's", workingDir: "ws", cwd: "ws/{agent}", agent: "bob", grant: "ws/ann", wantRead: "ws/bob", wantWrite: "ws/bob"},
		{name: "no link to another's", cwd: "ws/{agent}", agent: "eve"},
		{name: "no cwd that is another's", workingDir: "ws/{agent}", write: "ws", cwd: "ws/ann", agent: "bob"},
		{name: "an id is not a path", workingDir: "ws/{agent}", agent: "../data", wantRead: "ws/..%2Fdata", wantWrite: "ws/..%2Fdata"},
		{name: "nothing is made outside", workingDir: "srv", cwd: "made/{agent}", agent: "ann"},
	} {
		ceiling := must(newCeiling(Config{
			WorkingDir: strings.Join(full(c.workingDir), ""),
			Filesystem: Filesystem{ReadRoots: full(c.read), WriteRoots: full(c.write)},
		}))
		ceiling.privateDir, ceiling.own = top+"/private", func(string) error { return nil }
		var read, write string
		p, err := ceiling.place(strings.Join(full(c.cwd), ""), c.agent)
		if err == nil {
			for _, dir := range full(c.grant) {
				p.openFolders([]policy.Folder{{Path: dir, Write: true}})
			}
			read, write = strings.Join(p.read, " "), strings.Join(p.write, " ")
		}
		if read != strings.Join(full(c.wantRead), " ") || write != strings.Join(full(c.wantWrite), " ") {
			t.Errorf("%s: read %q, write %q, error %v", c.name, read, write, err)
		}
	}
	if _, err := os.Stat(top + "/made"); err == nil {
		t.Error("a folder was made outside the ceiling")
	}
	if mode := must(os.Stat(top + "/ws/ann")).Mode().Perm(); mode != 0o700 {
		t.Errorf("an agent's workspace has mode %o", mode)
	}
}

func TestFoldersThatCanBeAskedFor(t *testing.T) {
	top := tree(t, "ws/", "ws/file: x", "data/", "other/", "ws/out -> ../other", "ws/in -> ../data")
	ceiling := must(newCeiling(Config{WorkingDir: top + "/ws", Filesystem: Filesystem{ReadRoots: []string{top + "/data"}}}))
	p := must(ceiling.place("", "ann"))
	if dir, err := p.folder(top+"/ws/in", false); dir != top+"/data" {
		t.Errorf("got %q, %v", dir, err)
	}
	for path, want := range map[string]string{
		"data": "does not allow", "ws/out": "does not allow", "other/missing": "does not allow", "ws/file": "not a folder", "ws/missing": "not a folder",
	} {
		if _, err := p.folder(top+"/"+path, true); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", path, err, want)
		}
	}
}
