package sandbox

import (
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"wardgate/internal/testkit"
)

func TestRealWork(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		argv  []string
		files map[string]string
		warm  string // what only the second run prints
	}{
		{[]string{"make"}, map[string]string{"Makefile": "out: file\n\tcp file out && chmod +x out\n"}, "up to date"},
		{[]string{"python3", "-v", "-m", "unittest"}, map[string]string{"test_it.py": `
import asyncio, socket, tempfile, unittest
class Test(unittest.TestCase):
    def test(self):
        tempfile.TemporaryFile().close()
        asyncio.run(asyncio.sleep(0))
        self.assertRaises(PermissionError, socket.socket)
`}, "test_it.py\n# code object from '"},
		{[]string{"go", "test", "-vet=off", "."}, map[string]string{
			"go.mod":     "module example\n",
			"it_test.go": "package it\nimport \"testing\"\nfunc TestIt(t *testing.T) { t.TempDir() }\n",
		}, "(cached)"},
	} {
		t.Run(c.argv[0], func(t *testing.T) {
			testkit.Need(t, c.argv[0])
			t.Parallel()
			f := newFixture(t)
			for name, text := range c.files {
				f.write(f.work+"/"+name, text)
			}
			cold := f.succeeds(f.writing(), c.argv...)
			f.pool.expire(time.Now().Add(maxIdleTime)) // the caches must outlast the worker
			if warm := f.succeeds(f.writing(), c.argv...); strings.Contains(cold, c.warm) || !strings.Contains(warm, c.warm) {
				t.Errorf("want %q in the second run only:\n%s", c.warm, warm)
			}
		})
	}
}

func TestATestThatListensOnLoopback(t *testing.T) {
	testkit.Need(t, "python3")
	f := newFixture(t)
	f.write(f.work+"/test_it.py", `
import socket, unittest
class Test(unittest.TestCase):
    def test(self):
        with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()):
            server.accept()[0].close()
`)
	output := f.denied(f.writing(), "python3", "-m", "unittest")
	if line := f.pool.Explain(1, []byte(output), f.writing()); !strings.Contains(line, "network: true") {
		t.Errorf("%s\nexplained as %q", output, line)
	}
	f.succeeds(f.online(), "python3", "-m", "unittest")
}

// newRepository makes a first commit in the sandbox, as the daemon's user.
func newRepository(t *testing.T) *fixture {
	testkit.Need(t, "git")
	home := t.TempDir()
	t.Setenv("HOME", home)
	check(os.WriteFile(home+"/.gitconfig", []byte("[user]\nname = \"A \\\"B\\\" C\"\nemail = a@example.com\n[http]\nextraHeader = private\n"), 0o600))
	f := newFixture(t)
	f.succeeds(f.writing(), "sh", "-c", "git init -q -b main && git add file && git commit -q -m first")
	return f
}

func TestGitCommitsWithTheDaemonsIdentity(t *testing.T) {
	f := newRepository(t)
	if got := f.succeeds(f.readOnly(), "git", "log", "--format=%an <%ae>"); got != `A "B" C <a@example.com>` {
		t.Errorf("the author is %s", got)
	}
	if settings := f.succeeds(f.readOnly(), "git", "config", "--list"); strings.Contains(settings, "private") {
		t.Errorf("more than the identity was copied:\n%s", settings)
	}
}

func TestGitCommitsThoughTheDaemonHasNoIdentity(t *testing.T) {
	testkit.Need(t, "git")
	t.Setenv("HOME", t.TempDir())
	f := newFixture(t)
	f.succeeds(f.writing(), "sh", "-c", "git init -q && git -c user.useConfigOnly commit -q --allow-empty -m first")
}

// Each case first shows that the planted program does run under a plain git.
func TestHardenedGit(t *testing.T) {
	const (
		change = `echo '* diff=x filter=x' >.git/info/attributes; printf INSIDE >file; touch -t 200001010000 file; `
		bare   = `git init -q --bare far; git remote add origin far; `
		inner  = `git init -q sub; cd sub; echo a >file; git add .; git commit -qm a; cd ..; git submodule -q add ./sub; git commit -qm b; cd sub; `
	)
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	server := listener.Addr().String() + "/repository"
	for _, c := range []struct {
		plant, line string
		fails       bool
	}{
		{plant: `git config core.fsmonitor $P`, line: "git status"},
		{plant: change + `git config filter.x.clean $P; git config filter.x.required true`, line: "git status"},
		{plant: change + `git config filter.x.process $P`, line: "env git -C . diff"},
		{plant: change + `git config --global diff.x.textconv $P`, line: "git show"},
		{plant: change + `git config diff.x.command $P`, line: "git diff"},
		{plant: change + `git config -f more diff.external $P; git config include.path ../more`, line: "git diff"},
		{plant: inner + `echo '* filter=y' >.git/info/attributes; git config filter.y.clean $P; echo b >file; touch -t 200001010000 file; ` +
			`git config -f ../.gitmodules submodule.sub.ignore none`, line: "git status"},
		{plant: `git config gpg.program $P; git config commit.gpgSign true`, line: "git commit --allow-empty -m x", fails: true},
		{plant: `git config alias.up "!$P"`, line: "git up", fails: true},
		{plant: `git config credential.helper $P; git config core.askPass $P; printf 'protocol=https\nhost=localhost\n' >ask`,
			line: "sh -c exec<ask;$0\tcredential\tfill git x", fails: true},
		{plant: `git config core.sshCommand $P`, line: "git fetch ssh://" + server, fails: true},
		{plant: `git config core.gitProxy $P`, line: "git fetch git://" + server, fails: true},
		{plant: `git config protocol.ext.allow always; git remote add origin ext::$P`, line: "git fetch", fails: true},
		{plant: bare + `git config remote.origin.uploadpack $P`, line: "git fetch", fails: true},
		{plant: bare + `git config remote.origin.receivepack $P`, line: "git push origin main"},
		{plant: bare + `cp $P .git/hooks/pre-push`, line: "git push origin main"},
		{plant: bare + `cp $P far/hooks/pre-receive`, line: "git push origin main"},
	} {
		t.Run(c.line, func(t *testing.T) {
			f := newRepository(t)
			_, tmp := f.pool.homes.of("coder")
			f.write(tmp+"/planted", "#!/bin/sh\n: >$TMPDIR/ran\nexit 1\n")
			f.succeeds(f.writing(), "sh", "-ec", "P=$TMPDIR/planted; "+c.plant)
			rights, argv := f.writing(), strings.Split(c.line, " ")
			output, code := f.runCmd(rights, Cmd{Argv: argv, HardenGit: true})
			if holdsAny(tmp, "ran") || (code != 0) != c.fails {
				t.Fatalf("%s: planted program ran: %v; exit code %d: %s", c.plant, holdsAny(tmp, "ran"), code, output)
			}
			f.run(rights, "git", "-C", "far", "update-ref", "-d", "refs/heads/main") // so that there is something to push again
			if output, _ := f.run(rights, argv...); !holdsAny(tmp, "ran") {
				t.Errorf("%s: plain git does not run it either: %s", c.plant, output)
			}
		})
	}
}
