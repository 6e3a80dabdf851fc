package sandbox

import (
	"net"
	"os"
	"strings"
	"testing"

	"wardgate/internal/testkit"
)

// Scripts that set a repository up.
const (
	withRemote    = `git init -q --bare far; git remote add origin "file://$PWD/far"; echo far >.git/info/exclude; `
	withSubmodule = `git init -q sub; cd sub; echo a >file; git add .; git commit -qm a; cd ..
		git submodule -q add ./sub; git commit -qm b; `
	withChange = `echo '* diff=x filter=x' >.git/info/attributes; printf INSIDE >file; touch -t 200001010000 file; `
	withFilter = `git config filter.up.clean 'tr a-z A-Z'; echo '*.dat filter=up' >.gitattributes; echo body >x.dat
		git add .; git commit -qm b; touch -t 200001010000 x.dat; `
	withLFS = `git lfs install --local >/dev/null; git lfs track '*.bin' >/dev/null; echo large >x.bin
		git add .; git commit -qm b; touch -t 200001010000 x.bin; `
)

// newRepository makes a first commit in the sandbox, and then runs a script there.
func newRepository(t *testing.T, script string, adjust ...func(*Config)) *fixture {
	testkit.Need(t, "git")
	if strings.Contains(script, "git lfs") {
		testkit.Need(t, "git-lfs")
	}
	f := newFixture(t, adjust...)
	_, tmp := f.pool.homes.of("coder")
	f.write(tmp+"/planted", "#!/bin/sh\n: >$TMPDIR/ran\nexit 1\n")
	f.succeeds(f.writing(), "sh", "-ec", "P=$TMPDIR/planted; git init -q -b main; git add file; git commit -qm a; "+script)
	return f
}

func (f *fixture) runHardened(rights Rights, line string) (string, int) {
	f.Helper()
	return f.runCmd(rights, Cmd{Argv: strings.Fields(line), HardenGit: true})
}

func (f *fixture) plantedProgramRan() bool {
	_, tmp := f.pool.homes.of("coder")
	return holdsAny(tmp, "ran")
}

// newOwner gives the daemon's user a home folder with these files.
func newOwner(t *testing.T, files map[string]string) string {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("XDG_CONFIG_HOME", "")
	for name, text := range files {
		new(fixture).write(home+"/"+name, text)
	}
	return home
}

func TestGitCommitsWithTheDaemonsIdentity(t *testing.T) {
	newOwner(t, map[string]string{".gitconfig": `[user]
		name = "A \"B\" C"
		email = a@example.com
		[http]
		extraHeader = private
		[filter "x"]
		clean = sed s/private//`})
	f := newRepository(t, "")
	if got := f.succeeds(f.readOnly(), "git", "log", "--format=%an <%ae>"); got != `A "B" C <a@example.com>` {
		t.Errorf("the author is %s", got)
	}
	if settings := f.succeeds(f.readOnly(), "git", "config", "--list"); strings.Contains(settings, "private") {
		t.Errorf("a secret was copied:\n%s", settings)
	}
	output, code := f.run(f.writing(), "sh", "-c", "echo '* filter=x' >.gitattributes; git add .")
	if code == 0 || !strings.Contains(output, "filter.x.clean is in the global config") {
		t.Errorf("the owner's filter was skipped: exit code %d: %s", code, output)
	}
}

func TestGitCommitsThoughTheDaemonHasNoIdentity(t *testing.T) {
	newOwner(t, nil)
	newRepository(t, "git -c user.useConfigOnly commit -q --allow-empty -m b")
}

func TestGitFollowsTheOwnersGlobalFiles(t *testing.T) {
	home := newOwner(t, map[string]string{".config/git/ignore": "*.private\n", "other": "*.note\n"})
	f := newRepository(t, `touch a.private b.note; printf 'a\r\n' >c.txt`)
	expect := func(want string, argv ...string) {
		t.Helper()
		if got := f.succeeds(f.writing(), argv...); !strings.HasSuffix("\n"+got, "\n"+want) {
			t.Errorf("%q printed %q, want %q", argv, got, want)
		}
	}
	untracked := []string{"sh", "-c", "git ls-files -o --exclude-standard | xargs"}
	expect("b.note c.txt", untracked...)
	f.write(home+"/.gitconfig", "[core]\nexcludesFile = ~/other\nautocrlf = input\n")
	expect("a.private c.txt", untracked...)
	expect("2", "sh", "-c", "git add c.txt; git cat-file -s :c.txt")

	// A file that a command can replace must not be read with the daemon's rights.
	check(os.Symlink(f.outside+"/key", f.work+"/link"))
	f.write(home+"/.gitconfig", "[core]\nexcludesFile = "+f.work+"/link\n")
	expect("", "sh", "-c", "cat ~/.config/git/ignore")
}

// The oracle is a plain git that may write.
func TestHardenedGitGivesTheUsualAnswer(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, script, line string
		needsProgram       bool // one that the repository names, so that it works only when confined
	}{
		{"filter", withFilter, "git status --short", true},
		{"filter in a diff", withFilter + "echo more >>x.dat", "timeout 60 git -C . diff", true},
		{"textconv", withChange + "git config diff.x.textconv rev", "git diff", true},
		{"external diff", withChange + "git config diff.external 'echo differs #'", "git diff", true},
		{"submodule diff", withSubmodule + "echo b >sub/file; git config diff.submodule diff", "git diff", true},
		{"submodule", withSubmodule + "echo b >sub/file", "git status --short", false},
		{"untracked in a submodule", withSubmodule + "touch sub/new", "git status --porcelain=2", false},
		{"LFS", withLFS, "git status --short", false},
		{"LFS edited", withLFS + "echo more >>x.bin", "git diff", false},
		{"unused filter", "git config filter.x.clean $P; echo b >file", "git diff", false},
		{"config", "git config core.hooksPath .husky", "git config --get core.hooksPath", false},
		{"config list", "git config alias.a status", "env git config --list --show-scope", false},
		{"hooks folder", "", "git rev-parse --git-path hooks", false},
		{"no repository", "rm -rf .git", "git status", false},
		{"not git", "", "echo git status", false},
		{"environment", "", "printenv GIT_OPTIONAL_LOCKS", false},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			f := newRepository(t, c.script)
			confined, confinedCode := f.runHardened(f.readOnly(), c.line)
			online, onlineCode := f.runHardened(f.online(), c.line)
			want, wantCode := f.run(f.writing(), strings.Fields(c.line)...)
			if confined != want || confinedCode != wantCode {
				t.Errorf("read-only: exit code %d: %s\nwant exit code %d: %s", confinedCode, confined, wantCode, want)
			}
			if c.needsProgram && (onlineCode == 0 || !strings.Contains(online, "may not run with the network")) {
				t.Errorf("with the network: exit code %d, want a failure and its cause: %s", onlineCode, online)
			}
			if !c.needsProgram && (online != want || onlineCode != wantCode) {
				t.Errorf("with the network: exit code %d: %s\nwant exit code %d: %s", onlineCode, online, wantCode, want)
			}
		})
	}
}

func TestARepositorysProgramGetsOnlyReadOnlyRights(t *testing.T) {
	t.Parallel()
	script := withChange + `git config filter.x.clean 'touch $TMPDIR/ran escaped ~/escaped; chmod 0 file; cat'`
	f := newRepository(t, script)
	output, _ := f.runHardened(f.readOnly(), "git diff")
	if !f.plantedProgramRan() || holdsAny(f.work, "escaped") || !f.isRefusal(output) {
		t.Errorf("want the filter to run, and its writes to be denied: %s", output)
	}
	if must(os.Stat(f.work+"/file")).Mode().Perm() == 0 {
		t.Error("the filter changed a mode in the workspace")
	}
	f = newRepository(t, script, onHost)
	output, code := f.runHardened(f.readOnly(), "git diff")
	if f.plantedProgramRan() || code == 0 || !strings.Contains(output, "filter.x.clean was not run") {
		t.Errorf("without a sandbox: exit code %d: %s", code, output)
	}
}

func TestHardenedPushSendsLFSObjects(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{"hook": "", "hook not yet installed": "rm .git/hooks/pre-push"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newRepository(t, withRemote+withLFS+script)
			output, code := f.runHardened(f.online(), "git push origin main")
			if stored := f.succeeds(f.readOnly(), "grep", "-rl", "large", "far/lfs/objects"); code != 0 || stored == "" {
				t.Errorf("exit code %d: %s", code, output)
			}
		})
	}
}

// Git before 2.31 ignores GIT_CONFIG_COUNT.
func TestHardeningHoldsForAnOldGit(t *testing.T) {
	t.Parallel()
	f := newRepository(t, `git config core.fsmonitor $P; mkdir old
		printf '#!/bin/sh\nunset GIT_CONFIG_COUNT\nexec git "$@"\n' >old/git; chmod +x old/git`)
	if output, code := f.runHardened(f.online(), "old/git status"); code != 0 || f.plantedProgramRan() {
		t.Errorf("planted program ran: %v; exit code %d: %s", f.plantedProgramRan(), code, output)
	}
}

// Each case also shows that the planted program does run under a plain git.
func TestHardenedGitStartsNoPlantedProgram(t *testing.T) {
	t.Parallel()
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	server := listener.Addr().String() + "/repository"
	for _, c := range []struct {
		plant, line string
		cause       string // what the failure names; empty if git does not need the program
	}{
		{`git config core.fsmonitor $P`, "git status", ""},
		{withChange + `git config filter.x.clean $P`, "git status", "filter.x.clean"},
		{withChange + `git config filter.x.process $P`, "env -C .git git -C .. diff", "filter.x.process"},
		{withChange + `git config filter.x.clean $P`, "find . -name file -execdir git status ;", "written out"},
		{withChange + `echo '* filter=a=%f' >.git/info/attributes; git config filter.a=%f.clean $P`, "git diff", "filter.a__f"},
		{withChange + `git config --global diff.x.textconv $P`, "git show", "diff.x.textconv"},
		{withChange + `git config diff.x.command $P`, "git diff", "diff.x.command"},
		{withChange + `git config -f more diff.external $P; git config include.path ../more`, "git diff", "diff.external"},
		{withSubmodule + "cd sub; " + withChange + `printf 'b\n' >file; git config filter.x.clean $P`, "git status", "filter.x.clean"},
		{withLFS + `git config lfs.extension.x.clean $P; git config lfs.extension.x.priority 0`, "git status", "lfs.extension.x"},
		{`git config gpg.program $P; git config commit.gpgSign true`, "git commit --allow-empty -m x", "gpg.program"},
		{`git config alias.up "!$P"`, "git up", "alias.up"},
		{`git config credential.helper $P; git config core.askPass $P`, "git credential fill", "credential.helper"},
		{`git config core.sshCommand $P`, "git fetch ssh://" + server, "core.sshcommand"},
		{`git config core.gitProxy $P`, "git fetch git://" + server, "core.gitproxy"},
		{`git config protocol.ext.allow always; git remote add origin ext::$P`, "git fetch", "'ext' not allowed"},
		{withRemote + `git config remote.origin.uploadpack $P`, "git fetch", "remote.origin.uploadpack"},
		{withRemote + `git config remote.origin.receivepack $P`, "git push origin main", "remote.origin.receivepack"},
		{withRemote + `cp $P .git/hooks/pre-push`, "git push origin main", "pre-push hook"},
		{withRemote + `mkdir h; cp $P h/pre-push; git config core.hooksPath h`, "git push origin main", "pre-push hook"},
		{withRemote + withLFS + `echo $P >>.git/hooks/pre-push`, "git push origin main", "pre-push hook"},
		{withRemote + `cp $P far/hooks/pre-receive`, "git push origin main", "pre-receive hook"},
	} {
		t.Run(c.line+" "+c.cause, func(t *testing.T) {
			t.Parallel()
			f := newRepository(t, c.plant)
			run := func(harden bool) (string, int) {
				w := f.lease(f.online())
				defer w.Release()
				f.write(f.outside+"/ask", "protocol=https\nhost=localhost\n")
				stdin := must(os.Open(f.outside + "/ask"))
				defer stdin.Close()
				output := must(os.Create(f.outside + "/output"))
				defer output.Close()
				cmd := Cmd{Argv: strings.Fields(c.line), Dir: f.work, Files: []*os.File{stdin, output, output}, HardenGit: harden}
				code := must(w.Start(cmd).Wait())
				return string(must(os.ReadFile(output.Name()))), code
			}
			output, code := run(true)
			if f.plantedProgramRan() || (code == 0) != (c.cause == "") || !strings.Contains(output, c.cause) {
				t.Fatalf("planted program ran: %v; exit code %d: %s", f.plantedProgramRan(), code, output)
			}
			if output, _ := run(false); !f.plantedProgramRan() {
				t.Errorf("plain git does not run it either: %s", output)
			}
		})
	}
}
