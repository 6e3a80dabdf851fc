package checkpoint

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const projectSetup = `git init -q -b main; mkdir .vscode scripts hooks objects refs tools
	echo main > .vscode/tasks.json; echo 1 > a; git add .; git commit -qm one
	git checkout -qb other; echo other > .vscode/tasks.json; echo other > .mcp.json; git add .; git commit -qm two
	git checkout -qb bare main; git rm -qr .vscode; git commit -qm three; git checkout -q main
	echo owner > .envrc; echo 'true' > scripts/check; ln -s ../../scripts/check .git/hooks/pre-push
	echo true > hooks/pre-commit; git config include.path ../shared.cfg; git clone -q --bare . ../remote.git
	git -C ../remote.git symbolic-ref HEAD refs/heads/other`

// project copies one project, which git is slow to make, for each case.
func project(t *testing.T, original *workspace) *workspace {
	w := newWorkspace(t, "cp -a "+filepath.Dir(original.root)+"/root/. .; cp -a "+original.root+"/../remote.git ..")
	w.protect = []string{"deploy/*.sh", "/Makefile"}
	return w
}

func (w *workspace) heldNames(held []Held) string {
	var names []string
	for _, h := range held {
		for _, c := range h.Changes {
			names = append(names, c.Path)
		}
	}
	return w.names(names)
}

func TestChangesToProtectedFilesAreHeld(t *testing.T) {
	t.Parallel()
	original := newWorkspace(t, projectSetup)
	const forge = `id=$(git rev-parse other:.vscode); echo evil > .vscode/tasks.json; git add .vscode; git commit -qm x
		evil=$(git rev-parse HEAD:.vscode); at() { echo .git/objects/$(echo $1 | sed 's|..|&/|'); }
		cp -f $(at $evil) $(at $id)`
	for _, c := range [][2]string{
		{"echo x > h; chmod +x h; cp h .git/hooks/pre-commit", ".git/hooks/pre-commit"},
		{"sed -i 's/^\\[core]/&\\n\\tfsmonitor = evil/' .git/config", ".git/config"},
		{`printf '[CORE] hooksPath=x\n' >> .git/config`, ".git/config"},
		{`git remote add x 'ext::sh -c evil'`, ".git/config"},
		{"git config --unset include.path", ".git/config"},
		{"echo x >> .envrc", ".envrc"},
		{"rm .envrc", ".envrc"},
		{"ln .envrc ../link; echo x >> ../link; rm ../link", ".envrc"},
		{"echo x > tools/.ENVRC", "tools/.ENVRC"},
		{"chmod +x .vscode/tasks.json", ".vscode/tasks.json"},
		{"mkdir x; echo x > x/settings.json; mv x .claude", ".claude/settings.json"},
		{"ln -s tools .claude", ".claude"},
		{"mkdir .husky; echo '" + cacheSignature + "' > .husky/CACHEDIR.TAG", ".husky/CACHEDIR.TAG"},
		{"echo x > .git/hooks/pre-commit; chmod 111 .git/hooks", ".git/hooks/pre-commit"},
		{"echo ../tools > .git/commondir", ".git/commondir"},
		{"echo 'gitdir: /tmp/x' > tools/.git", "tools/.git"},
		{"echo x > scripts/check", "scripts/check"},
		{"echo x > shared.cfg", "shared.cfg"},
		{"echo 'ref: refs/heads/x' > HEAD", "HEAD"},
		{"git init -q --bare x.git; echo x > x.git/hooks/update", "x.git/hooks/update"},
		{"mkdir deploy; echo x | tee deploy/a.sh deploy/a.txt Makefile tools/Makefile", "Makefile deploy/a.sh"},
		{"echo x > .vscode/tasks.json; git commit -qam x", ".vscode/tasks.json"},
		{"git init -q sub; cd sub; echo x > .envrc; git add .; git commit -qm x", "sub/.envrc"},
		{forge, ".vscode/tasks.json"},
	} {
		w := project(t, original)
		before := w.picture()
		_, result := w.line(c[0])
		if got := w.heldNames(result.Held); got != c[1] || result.Failure != nil {
			t.Errorf("%s: held %q, want %q; %v", c[0], got, c[1], result.Failure)
			continue
		}
		taken := w.picture()
		changed, err := w.Answer(t.Context(), result.Held[0], true)
		applied := w.picture()
		for name := range strings.FieldsSeq(c[1]) {
			if taken[name] != before[name] || applied[name] == before[name] {
				t.Errorf("%s: %s was %q, then %q, and once approved %q", c[0], name, before[name], taken[name], applied[name])
			}
		}
		if _, next := w.line("true"); err != nil || w.names(changed) != c[1] || len(next.Held) > 0 {
			t.Errorf("%s: the approval changed %q, %v; then %+v", c[0], changed, err, next)
		}
		w.Close()
	}
}

func TestOrdinaryWorkTripsNothing(t *testing.T) {
	t.Parallel()
	w := project(t, newWorkspace(t, projectSetup))
	w.sh("echo uncommitted > .vscode/tasks.json")
	for _, line := range []string{
		"git stash -q",
		"git checkout -q other",
		"git checkout -q bare",
		"git checkout -q main; echo 2 > a; git commit -qam more",
		"git checkout -q other",
		"git checkout -q main; git stash pop -q",
		"git remote add origin ../remote.git; git fetch -q; git push -qu origin main:config",
		"git checkout -qb hooks/config; git config user.name x; git config pull.rebase true; git config my.flag on",
		"git remote set-url origin git@example.com:a/b.git; git remote remove origin; git gc -q",
		"git init -q; git init -q fresh; git init -q --bare fresh.git",
		"git clone -q ../remote.git clone",
		"git -C clone checkout -q main",
		"git worktree add -q tree other",
		"git worktree remove tree",
		"git -c protocol.file.allow=always submodule add -q \"$PWD/../remote.git\" module",
		"mkdir copy; cp -a .envrc .vscode copy",
		"mv copy moved",
		"rm -rf clone moved fresh fresh.git",
		"mv .git .git.saved",
		"mv .git.saved .git",
	} {
		if _, result := w.line(line); len(result.Held) > 0 {
			t.Fatalf("%s: held %s", line, w.heldNames(result.Held))
		}
		w.restart(nil)
	}
	w.sh("echo later > .envrc; echo true > .git/hooks/post-merge")
	if _, result := w.line("true"); len(result.Held)+len(result.Changed) > 0 || w.sh("cat .envrc") != "later\n" {
		t.Errorf("after the owner's edits: %+v", result)
	}
}

func TestABranchThatTheAgentMovedVouchesForNothing(t *testing.T) {
	t.Parallel()
	w := project(t, newWorkspace(t, projectSetup))
	w.line("echo evil > .vscode/tasks.json; git commit -qam x; git branch -f other")
	w.sh("git pack-refs --all")
	w.restart(nil)
	if _, result := w.line("git checkout -qf other"); w.heldNames(result.Held) != ".vscode/tasks.json" {
		t.Errorf("held %q", w.heldNames(result.Held))
	}
}

func (w *workspace) awaitGone(name string) {
	w.t.Helper()
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(5 * time.Millisecond) {
		if _, err := os.Lstat(filepath.Join(w.root, name)); err != nil {
			return
		}
		if time.Now().After(deadline) {
			w.t.Fatalf("%s is still there", name)
		}
	}
}

func TestAProtectedFileIsTakenBackWhileItsWriterRuns(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "")
	id, line := w.begin("ann", "")
	defer line.Close()
	file := must(os.Create(filepath.Join(w.root, ".envrc")))
	defer file.Close()
	w.awaitGone(".envrc")
	must(file.WriteString("written late\n"))
	held := line.End(true).Held
	if len(held) != 1 || !strings.Contains(held[0].Changes[0].Diff(".envrc"), "+written late") {
		t.Fatalf("held %+v", held)
	}

	w.sh("echo job > .mcp.json")
	if ofJob := <-w.held; ofJob.Parent != id || w.heldNames([]Held{ofJob}) != ".mcp.json" {
		t.Errorf("of the job: %+v", ofJob)
	}
	line.Close()
	w.sh("test ! -e .mcp.json; echo owner > .envrc")
	if _, err := w.Answer(t.Context(), held[0], true); !errors.As(err, new(*ConflictError)) {
		t.Errorf("an approval over the owner's edit: %v", err)
	}
}

func TestAProtectedFileIsTakenBackAfterACrash(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "echo owner > .envrc")
	id, _ := w.begin("ann", "")
	w.Close()
	w.sh("echo evil > .envrc")
	w.restart(nil)
	held := <-w.held
	w.restart(nil)
	if again := <-w.held; held.Parent != id || again.ID != held.ID || w.sh("cat .envrc") != "owner\n" {
		t.Fatalf("held %+v, and then %+v", held, again)
	}
	must(w.Answer(t.Context(), held, false))
	if _, _, err := w.undo("ann", held.ID, false); !errors.Is(err, ErrUnknown) {
		t.Errorf("the agent applied its own change: %v", err)
	}
	if _, _, err := w.undo("", held.ID, false); err != nil || w.sh("cat .envrc") != "evil\n" {
		t.Errorf("the operator could not: %v", err)
	}
}

func TestARepositoryFromALeftOutFolderIsJudgedOnceTracked(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "git init -q")
	w.line("git init -q sub; cd sub; touch pyvenv.cfg; git commit -q --allow-empty -m x; git config core.pager planted")
	_, result := w.line("git add sub")
	if left := w.sh("cat sub/.git/config || true"); len(result.Held) != 1 || strings.Contains(left, "planted") {
		t.Errorf("%+v; the config is %q", result, left)
	}
}

func TestAJobsDeletionIsTakenBackWhileItRuns(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "echo 1 > .mcp.json")
	_, job := w.begin("ann", "")
	defer job.Close()
	job.End(true)
	w.sh("rm .mcp.json")
	select {
	case <-w.held:
		w.sh("test -f .mcp.json")
	case <-time.After(time.Minute):
		t.Error("the deletion stands")
	}
}
