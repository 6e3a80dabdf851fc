package e2e

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"wardgate/internal/broker/audit"
)

func TestSessions(t *testing.T) {
	t.Parallel()
	s := start(t, strings.Replace(allowAll, "rules: [", "rules: [{match: {command: mkfifo}, action: deny}, ", 1), "code")
	in := func(session, line string) outcome { return s.cli("exec", "--session", session, "code", line) }
	in("a", "mkdir -p sub/deep; cd sub; X=1; export TZ=UTC; greet() { echo hello $1; }; P=mkfifo").expect(t, 0)
	in("a", "pwd; echo $X; printenv TZ; greet you").expect(t, 0, "/sub\n1\nUTC\nhello you\n")
	in("b", "pwd; echo [$X]").expect(t, 0, "/workspace\n[]\n")
	s.cli("exec", "code", "pwd; echo [$X]").expect(t, 0, "/workspace\n[]\n")
	s.launch(s.CLIAs("OTHER_KEY", "exec", "--session", "a", "code", "echo [$X]"))().expect(t, 0, "[]\n")
	s.cli("exec", "--session", "a", "-C", "sub/deep", "code", "pwd; echo $X").expect(t, 0, "/sub/deep\n1\n")
	s.mcp("AGENT_KEY", "").expect("shell_execute", `{"command": "greet again", "session": "a"}`, 0, "hello again")

	in("a", "$P marker").expect(t, 126, "mkfifo")
	in("a", "greet still").expect(t, 0, "hello still")
	in("no name", "true").expect(t, 2, "a session's name")
	in("a", "X=$(head -c 2000000 /dev/zero | tr '\\0' x)").expect(t, 126, "a session holds at most 1 MiB")
	in("a", "echo $X").expect(t, 0, "1\n")
	if s.exists("sub/deep/marker") {
		t.Error("a denied program ran")
	}
}

func TestASessionKnowsWhatItLeftRunning(t *testing.T) {
	t.Parallel()
	const withJobs = "jobs: true\n    rules: [{match: {command: sh}, action: allow}, "
	s := start(t, strings.Replace(allowAll, "rules: [", withJobs, 1), "code")
	in := func(line string) outcome { return s.cli("exec", "--session", "a", "code", line) }
	in("sleep 100 & sleep 200 &").expect(t, 0)
	in("jobs; kill %1; wait %1; echo $?").expect(t, 0, "sleep 100", "sleep 200", "143\n")
	in("kill -9 $!; wait $!; echo $?").expect(t, 0, "137\n")
	in("sleep 300 & kill %1").expect(t, 0)
	// cat ends only once the program's child has too.
	in("{ sh -c 'sleep 400 & echo >up; wait' & until [ -e up ]; do sleep 0.01; done; kill %%; } | cat").expect(t, 0)
}

func TestAnApprovalIsBoundToItsSessionsDirectory(t *testing.T) {
	t.Parallel()
	s := start(t, asking, "code")
	must(t, os.Mkdir(filepath.Join(s.Workspace, "sub"), 0o755))
	s.cli("exec", "--session", "a", "code", "cd sub").expect(t, 0)
	s.cli("exec", "--no-wait", "--session", "a", "code", "touch made").expect(t, 75, "session a")
	id := s.pending().ID
	outcome{0, s.call("ADMIN_KEY", "GET", "/ui/api/approvals/"+id, "", 200, nil), ""}.expect(t, 0, `/workspace/sub"`)
	s.wardgate("approvals", "approve", id).expect(t, 0)
	s.cli("exec", "--session", "a", "code", "cd ..").expect(t, 0)
	s.cli("resume", id).expect(t, 126, "has changed its directory")
}

func TestTheShell(t *testing.T) {
	t.Parallel()
	s := start(t, allowAll, "code")
	link := filepath.Join(s.Dir, "wardgate-sh")
	must(t, os.Symlink(filepath.Join(s.Bin, "wardgate-cli"), link))
	sh := func(stdin string, args ...string) *exec.Cmd {
		cmd := s.CLI(args...)
		cmd.Path, cmd.Args[0], cmd.Stdin = link, link, strings.NewReader(stdin)
		return cmd
	}
	s.cli("shell", "-c", "echo one; exit 3", "code").expect(t, 3, "one\n")
	s.launch(sh("piped", "-lc", "cat"))().expect(t, 0, "piped")
	s.launch(sh("", "-c", "-l", "echo two"))().expect(t, 0, "two\n")
	s.cli("shell", "-c", "ls", "nonesuch").expect(t, 2, "nonesuch")
	s.cli("shell", "-c").expect(t, 2, "needs a line")

	for _, script := range []string{
		"#!/bin/sh\n\nmkdir -p sub\ncd sub\nfalse\necho $? \\\n  ${PWD##*/}\nfor x in a b; do\n  echo $x\ndone\necho last",
		"cat <<END\n# kept\n\nEND\necho 'two\nlines' |\n  sort -r\nexit 4\necho never\n",
		"set -e\nf() {\n  return 5\n}\nf\necho never\n",
		"echo first\nif true; then\n",
	} {
		got, want := s.launch(sh(script))(), s.bash(script)
		if got.code != want.code || got.stdout != want.stdout {
			t.Errorf("%q gave %+v, and in bash %+v", script, got, want)
		}
	}
	refusals := 0
	var reply struct{ History []audit.Record }
	s.call("AGENT_KEY", "GET", "/history?limit=1000", "", 200, &reply)
	for _, r := range reply.History {
		if r.Failure == "syntax" {
			refusals++
		}
	}
	if refusals != 1 {
		t.Errorf("%d lines are on record as syntax errors, and one script has one", refusals)
	}

	// A program that drives a shell waits for each answer before it sends more.
	cmd := s.CLI("shell")
	stdin, err := cmd.StdinPipe()
	must(t, err)
	pipe, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	stdout := bufio.NewReader(pipe)
	for _, want := range []string{"1\n", "2\n"} {
		_, err = io.WriteString(stdin, "n=$((n+1))\necho $n\n")
		must(t, err)
		if got, _ := stdout.ReadString('\n'); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	stdin.Close()
	must(t, cmd.Wait())
}
