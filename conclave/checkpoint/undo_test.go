package checkpoint

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"wardgate/internal/testkit"
)

const repositorySetup = `git init -q -b main; echo 1 > a; git add a; git commit -qm one
	git checkout -qb topic; echo 2 > b; git add b; git commit -qm two
	git checkout -q main; echo 3 > c; git add c; git commit -qm three; git checkout -q topic
	echo ignored > .gitignore; echo secret > ignored; echo draft > untracked
	printf '#!/bin/sh\n' > .git/hooks/post-commit; chmod +x .git/hooks/post-commit; git config alias.x '!true'`

func TestGitIsWholeAfterAnUndo(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, repositorySetup)
	const state = "git fsck --no-dangling --strict 2>&1; git log --all --format=%H%d; git --no-optional-locks status -s"
	for _, line := range []string{
		"echo 4 >> a; git add .; git commit -qm four",
		"git rebase -q main",
		"rm -rf .git",
		"rm -f .git/objects/*/*",
		"git reset -q --hard main; git clean -qfdx",
		"git branch -qD main; git reflog expire --expire=now --all; git gc -q --prune=now",
	} {
		before, said := w.picture(), w.sh(state)
		id, result := w.line(line)
		if len(result.Held) > 0 || len(result.Changed) == 0 {
			t.Errorf("%s: %+v", line, result)
		}
		objects := w.sh("find .git/objects -type f 2>/dev/null || true")
		w.mustUndo(id)
		w.wantPicture(before, line)
		if now := w.sh(state); now != said {
			t.Errorf("after the undo of %q, git says\n%s\nwant\n%s", line, now, said)
		}
		for object := range strings.FieldsSeq(objects) {
			if _, err := os.Stat(filepath.Join(w.root, object)); err != nil {
				t.Errorf("the undo of %q deleted an object: %v", line, err)
			}
		}
	}

	id, _ := w.line("echo 5 >> a; git commit -qam five")
	w.sh("touch -d 2020-01-01 a; git status") // rewrites the index
	w.mustUndo(id)

	w.sh("touch .git/index.lock Cargo.lock")
	id, _ = w.line("rm .git/index.lock Cargo.lock")
	w.mustUndo(id)
	w.sh("test ! -e .git/index.lock; test -e Cargo.lock")
}

func TestOnlyWhatCanBeRebuiltIsLeftOut(t *testing.T) {
	t.Parallel()
	const tag = "echo '" + cacheSignature + "' > "
	w := newWorkspace(t, `git init -q; mkdir -p node_modules/x vendor/node_modules target data src fake
		for d in node_modules/x vendor/node_modules target data src fake; do echo 1 > $d/f; done
		git add vendor; : > fake/CACHEDIR.TAG; `+tag+"target/CACHEDIR.TAG")
	for _, c := range [][2]string{
		{"echo 2 | tee node_modules/x/f vendor/node_modules/f target/f fake/f", "fake/f vendor/node_modules/f"},
		{tag + "data/CACHEDIR.TAG", "data/CACHEDIR.TAG"},
		{"echo 2 > data/f", "data/f"},
		{"mv src __pycache__", "__pycache__/f src/f"},
		{"mkdir .tox; echo 1 > .tox/f", ""},
	} {
		if _, result := w.line(c[0]); w.names(result.Changed) != c[1] {
			t.Errorf("%s changed %q, want %q", c[0], w.names(result.Changed), c[1])
		}
		w.restart(nil)
	}
	id, _ := w.line("git add node_modules")
	w.mustUndo(id)
	w.sh("test -e node_modules/x/f")
	if _, result := w.line("rm -r node_modules/x target"); w.names(result.LeftOut) != "target" ||
		w.names(result.Changed) != "node_modules/x/f target" {
		t.Errorf("got %+v", result)
	}
}

func TestAWriteThroughAnotherNameIsSeen(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "echo 1 > a; echo 1 > b; ln b ../outside; echo 1 > c; ln c d")
	before := w.picture()
	id, result := w.line("ln a ../brief; echo 2 >> ../brief; rm ../brief; echo 2 >> ../outside; echo 2 >> c")
	if w.names(result.Changed) != "a b c d" {
		t.Errorf("changed %q", result.Changed)
	}
	w.mustUndo(id)
	w.wantPicture(before, "after the undo")
	w.sh("test c -ef d")
}

func TestAPlantedLinkSteersNothing(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "mkdir dir ../elsewhere; echo mine > dir/f; echo theirs > ../elsewhere/f")
	deleted, _ := w.line("rm dir/f")
	linked, _ := w.line("rmdir dir; ln -s ../elsewhere dir; ln -s ../elsewhere/f link")
	for _, c := range must(w.Changes(t.Context(), Query{Roots: []string{w.root}, ID: linked}, true)) {
		if strings.Contains(c.Diff("x"), "theirs") {
			t.Errorf("the diff of %s follows the link", c.Path)
		}
	}
	_, _, err := w.undo("ann", deleted, false)
	if conflict, ok := errors.AsType[*ConflictError](err); !ok || w.names(conflict.Changed) != "dir" {
		t.Errorf("got %#v", err)
	}
	_, _, err = w.undo("ann", deleted, true)
	check(t, err)
	if got := w.sh("cat dir/f ../elsewhere/f"); got != "mine\ntheirs\n" {
		t.Errorf("got %q", got)
	}
}

func TestWhatTheOwnerWroteLastStays(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "")
	a, _ := w.line("echo 1 > a")
	b, _ := w.line("echo 1 > b")
	w.sh("echo 2 > b")
	w.line("rm a")
	w.sh("echo 1 > a; echo 1 > b") // a is the owner's own, and the edit to b is withdrawn
	if _, _, err := w.undo("ann", a, false); !errors.As(err, new(*ConflictError)) {
		t.Errorf("got %v", err)
	}
	w.mustUndo(b)
}

func TestWhatChangesLongAfterACrashIsNotTheActions(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "")
	id, _ := w.begin("ann", "")
	w.sh("echo > by-agent")
	w.Close()
	time.Sleep(crashSlack + 2*heartbeatInterval) // a file's ctime cannot be set
	w.sh("echo > by-owner")
	w.restart(nil)
	w.mustUndo(id)
	if left := w.sh("ls"); left != "by-owner\n" {
		t.Errorf("left %q", left)
	}
}

func TestWhoMayUndoWhat(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "")
	ann, annLine := w.begin("ann", "echo > a")
	bob, bobLine := w.begin("bob", "echo > b; ./generate")
	w.sh("echo > a; echo > b")
	if _, _, err := w.undo("ann", ann, false); !errors.Is(err, ErrRunning) {
		t.Errorf("while it runs: %v", err)
	}
	if result := annLine.End(true); w.names(result.Changed) != "a" {
		t.Errorf("ann changed %q", result.Changed)
	}
	cy, cyLine := w.begin("cy", "make")
	w.sh("echo > unnamed")
	bobLine.End(false)
	cyLine.End(false)
	w.sh("echo > by-job")
	for _, line := range []*Line{annLine, bobLine, cyLine} {
		line.Close()
	}

	outside := must(w.List(t.Context(), 10))[0]
	if !outside.Outside || w.names(outside.Changed) != "by-job" {
		t.Fatalf("the newest change is %+v", outside)
	}
	for _, id := range []string{bob, outside.ID} {
		if _, _, err := w.undo("ann", id, false); !errors.Is(err, ErrUnknown) {
			t.Errorf("ann's undo of %s: %v", id, err)
		}
	}
	_, _, err := w.undo("cy", cy, false)
	if conflict, ok := errors.AsType[*ConflictError](err); !ok || w.names(conflict.Shared) != "unnamed" {
		t.Errorf("cy's undo: %#v", err)
	}
	for _, c := range [][3]string{{"ann", ann, "b by-job unnamed"}, {"", bob, "by-job"}, {"", outside.ID, ""}} {
		_, _, err := w.undo(c[0], c[1], c[0] == "ann")
		if left := strings.Join(strings.Fields(w.sh("ls")), " "); err != nil || left != c[2] {
			t.Errorf("%q left %q: %v", c, left, err)
		}
	}
}

func TestASmallChangeToALargeFileIsSmall(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "")
	content := make([]byte, seeds(24, 1024)<<20)
	must(rand.NewChaCha8([32]byte{}).Read(content))
	path := filepath.Join(w.root, "large")
	check(t, os.WriteFile(path, content, 0o644))
	edited := slices.Insert(slices.Clone(content), 1000, []byte("a line\n")...)
	id, _ := w.do(func() { check(t, os.WriteFile(path, edited, 0o644)) })
	if added := w.diskUse() - int64(len(content)); added > 2*maxChunk {
		t.Errorf("the change took %d bytes", added)
	}
	w.mustUndo(id)
	if !slices.Equal(must(os.ReadFile(path)), content) {
		t.Error("the undo gave another content")
	}
}

func (w *workspace) diskUse() (size int64) {
	for _, path := range must(filepath.Glob(w.Dir + "/*/*")) {
		size += must(os.Stat(path)).Sys().(*syscall.Stat_t).Blocks * 512
	}
	return size
}

func TestOldCheckpointsFreeTheirSpace(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "head -c 3000000 /dev/urandom > big; echo 1 > a")
	old, _ := w.line("rm big")
	check(t, w.with(context.Background(), []string{w.root}, nil, func(trees []*tree) error {
		trees[0].byID[old].Began = time.Now().Add(-DefaultMaxAge - time.Minute)
		trees[0].upkeep()
		return nil
	}))
	if size := w.diskUse(); size > 100_000 {
		t.Errorf("the store still takes %d bytes", size)
	}
	recent, _ := w.line("rm a")
	w.restart(nil)
	if _, _, err := w.undo("ann", old, false); !errors.Is(err, ErrUnknown) {
		t.Errorf("the old one: %v", err)
	}
	w.mustUndo(recent)
	w.sh("grep -q 1 a")
}

func TestADamagedStoreRestoresNothingWrong(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "echo first > a; echo other > b")
	id, _ := w.line("echo second > a")
	w.Close()
	w.sh("cd " + w.Dir + "/*; printf XXXXXXXXXX | dd of=pack conv=notrunc; printf '\\0\\0\\0\\5torn' >> journal")
	w.restart(nil)
	if _, result, err := w.undo("ann", id, false); err != nil || w.names(result.Lost) != "a" {
		t.Errorf("got %+v, %v", result, err)
	}
	id, _ = w.line("rm b")
	w.mustUndo(id)
	if got := w.sh("cat a b"); got != "second\nother\n" {
		t.Errorf("got %q", got)
	}
}

func TestTheStoreActsAsTheCommandsUser(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		testkit.Skip(t, "needs root")
	}
	w := newWorkspace(t, "chmod 755 .. ../..; echo theirs > a; chown -R 65534:65534 .; echo roots > private; chmod 640 private")
	w.restart(func(o *Options) { o.User = &syscall.Credential{Uid: 65534, Gid: 65534} })
	id, result := w.line("rm a private")
	changes := must(w.Changes(t.Context(), Query{Roots: []string{w.root}, ID: id}, true))
	if w.names(result.Lost) != "private" || changes[0].Before.Text != "theirs\n" || changes[1].Before.Text != "" {
		t.Errorf("got %+v, with %+v", result, changes[1].Before)
	}
	_, _, err := w.undo("ann", id, false)
	check(t, err)
	if owner := must(os.Stat(w.root + "/a")).Sys().(*syscall.Stat_t).Uid; owner != 65534 {
		t.Errorf("the file came back as user %d's", owner)
	}
}

func TestUndoKeepsTheOnlyCopyOfARenamedFile(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "head -c 2000 /dev/urandom > large")
	w.restart(func(o *Options) { o.MaxBytes = 1000 })
	id, _ := w.line("mv large moved; echo > new")
	_, result, err := w.undo("ann", id, false)
	if left := w.sh("ls"); err != nil || w.names(result.Lost) != "large" || left != "moved\n" {
		t.Errorf("%v, %+v; the root holds %q", err, result, left)
	}
}

func TestAllRootsShareATotal(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "for n in 0 1 2 3 4; do mkdir $n; head -c 900 /dev/urandom > $n/file; done")
	w.restart(func(o *Options) { o.MaxBytes = 1000 })
	for i, name := range []string{"0", "1", "2", "3", "4"} {
		line := must(w.Begin(context.Background(), Action{ID: name, Agent: "ann", Roots: []string{w.root + "/" + name}}))
		line.End(false)
		line.Close()
		if errors.Is(line.Unsaved, errTotalFull) != (i == Shares) {
			t.Errorf("root %d: %v", i, line.Unsaved)
		}
	}
}

func TestAJobsLogIsNoLinesChange(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "echo > dev.log; echo > app.js")
	jobID, job := w.begin("ann", "node app.js >> ./dev.log 2>&1 &")
	defer job.Close()
	job.End(true)
	id, result := w.line("echo job >> dev.log; echo line >> app.js")
	w.sh("echo job >> dev.log")
	if changed := w.names(result.Changed); changed != "app.js" {
		t.Errorf("the line changed %q", changed)
	}
	w.mustUndo(id)
	if _, result := w.line("rm dev.log"); w.names(result.Changed) != "dev.log" {
		t.Errorf("the removal gave %+v", result)
	}
	if _, result, err := w.undo("ann", jobID, false); err != nil || !result.Lingered {
		t.Errorf("the undo of the job gave %v, %+v", err, result)
	}
}
