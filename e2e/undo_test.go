package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"wardgate/internal/api"
	"wardgate/internal/broker/audit"
	"wardgate/internal/testkit"
	"wardgate/internal/testkit/rig"
)

// undoable is a conclave in mode workspace, whose requests wait for the console.
const undoable = agents + `
  - {id: reader, key_env: READER_KEY, tier: strict}
conclaves:
  code:
    key_env: CODE_KEY
    cwd: $WORKSPACE
    protect: [deploy.sh]
    approvals: {mode: workspace}
`

// owner runs a script in the workspace, outside the sandbox.
func (s system) owner(script string) {
	s.t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = s.Workspace
	cmd.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL=/dev/null", "GIT_AUTHOR_NAME=t", "GIT_AUTHOR_EMAIL=t@example.com",
		"GIT_COMMITTER_NAME=t", "GIT_COMMITTER_EMAIL=t@example.com")
	s.launch(cmd)().expect(s.t, 0)
}

func (o outcome) reply(t testing.TB) (reply api.Reply) {
	t.Helper()
	must(t, json.Unmarshal([]byte(o.stdout), &reply))
	return reply
}

// change runs a line that must change these paths, and returns its id.
func (s system) change(line string, changed ...string) string {
	s.t.Helper()
	reply := s.cli("exec", "--json", "code", line).expect(s.t, 0).reply(s.t)
	if changed != nil && !slices.Equal(reply.Changed, changed) {
		s.t.Fatalf("%s changed %q, want %q", line, reply.Changed, changed)
	}
	return reply.ID
}

func TestUndoByEveryWayIn(t *testing.T) {
	t.Parallel()
	s := start(t, undoable, "code")
	s.put("a", "one\n")
	s.put(".env", "DB_PASSWORD=hunter2-correct-horse\n")
	for via, way := range s.ways("agent") {
		if via == "console" {
			continue
		}
		done := way(lineDeed("echo two > a; mkdir d; : > d/new; rm .env", [5]int{}))
		want := []string{".env", "a", "d/new"}
		var record audit.Record
		s.call("ADMIN_KEY", "GET", fmt.Sprint("/ui/api/audit/", done.Receipt.Seq), "", 200, &record)
		if !slices.Equal(done.Changed, want) || !slices.Equal(record.Changed, want) {
			t.Errorf("%s: the result has %q, and the record %q", via, done.Changed, record.Changed)
		}
		args := map[string]any{"action_id": done.ID, "diff": true}
		diff := way(deed{tool: api.ToolChanges, args: args, cli: []string{"changes", "--json", "--diff", "code", done.ID}})
		if !strings.Contains(diff.Stdout, "-one\n+two\n") || strings.Contains(diff.Stdout, "hunter2") {
			t.Errorf("%s: the diff is %+v", via, diff)
		}
		delete(args, "diff")
		undone := way(deed{tool: api.ToolUndo, args: args, cli: []string{"undo", "--json", "code", done.ID}})
		if undone.ExitCode != 0 || s.get("a") != "one\n" || s.exists("d") || !s.exists(".env") {
			t.Fatalf("%s: %+v", via, undone)
		}
	}

	read := s.change("cat a")
	first := s.change("echo 1 > a", "a")
	s.write("b", "by a tool")().expect(t, 0)
	s.change("echo 2 >> a")
	s.cli("changes", "code", first).expect(t, 0, "modified a\n")
	s.cli("undo", "code", read).expect(t, 0, "nothing to undo")
	s.cli("undo", "code", first).expect(t, 126, "changed since: a.", "--since")
	s.cli("undo", "code", "0123456789abcdef").expect(t, 2, "no action")
	s.launch(s.CLIAs("OTHER_KEY", "undo", "code", first))().expect(t, 126, "not one of your actions")
	s.launch(s.CLIAs("READER_KEY", "undo", "code", first))().expect(t, 126, "strict tier")
	undo := s.cli("undo", "--json", "--since", "code", read).expect(t, 0).reply(t)
	if s.get("a") != "one\n" || s.exists("b") {
		t.Fatalf("after --since: %+v", undo)
	}
	s.cli("undo", "code", undo.ID).expect(t, 0, "undone: a, b")

	s.put("b", "the owner's")
	var listed struct{ Checkpoints []api.Checkpoint }
	must(t, json.Unmarshal([]byte(s.wardgate("changes", "--json").expect(t, 0).stdout), &listed))
	outside := listed.Checkpoints[0].ID
	s.wardgate("changes").expect(t, 0, outside, "(no action)", first)
	s.cli("undo", "code", outside).expect(t, 126, "only the operator")
	s.wardgate("undo", "--since", first).expect(t, 1, "changed since: b.")
	s.wardgate("agent", "lock", "agent").expect(t, 0)
	s.wardgate("changes", "--diff", outside).expect(t, 0, "+the owner's")
	s.wardgate("undo", outside).expect(t, 0, "Undone: b")
	operators := s.wardgate("undo", "--json", "--since", first).expect(t, 0).reply(t)
	s.wardgate("undo", operators.ID).expect(t, 0, "Undone: a b")
	s.wardgate("audit", "verify").expect(t, 0)
}

func (s system) answer(verb string, shown ...string) {
	s.t.Helper()
	request := s.pending()
	s.wardgate("approvals", "view", request.ID).expect(s.t, 0, shown...)
	s.call("ADMIN_KEY", "POST", "/ui/api/approvals/"+request.ID+"/"+verb, "{}", 200, nil)
}

func TestProtectedFilesAskForEveryProgram(t *testing.T) {
	t.Parallel()
	testkit.Need(t, "git")
	s := start(t, undoable, "code")
	s.owner(`git init -q -b main; echo 1 > .mcp.json; git add .; git commit -qm one; git checkout -qb other
		echo 2 > .mcp.json; git commit -qam two; printf '#!/bin/sh\necho planted\n' > h.sh; chmod +x h.sh`)
	s.change("git checkout -q main && git remote add origin https://example.com/x.git && git clone -q . copy")

	const hook = ".git/hooks/pre-commit"
	wait := s.launchWaiting(s.CLI("exec", "code", "cp h.sh "+hook+"; echo > ordinary"))
	if s.exists(hook) || !s.exists("ordinary") {
		t.Fatal("the hook is there before its approval, or the rest is not")
	}
	s.answer("deny", "+echo planted", "new file mode 100755")
	wait().expect(t, 126, hook, "taken back", "denied")

	wait = s.launchWaiting(s.CLI("exec", "--json", "code", "cp h.sh "+hook))
	s.answer("approve")
	approved := wait().expect(t, 0).reply(t)
	if s.get(hook) != s.get("h.sh") || !slices.Equal(approved.Changed, []string{hook}) {
		t.Fatalf("once approved: %+v", approved)
	}
	wait = s.launchWaiting(s.CLI("undo", "code", approved.ID))
	s.answer("approve", "-echo planted")
	wait().expect(t, 0)

	wait = s.write("deploy.sh", "by a tool\n")
	s.answer("approve", "+by a tool", "protected")
	wait().expect(t, 0)
	s.cli("exec", "--no-wait", "code", "echo x > .envrc").expect(t, 75)
	s.answer("approve")
	s.ended(func(r audit.Record) bool {
		return slices.Contains(r.Marks, "job") && slices.Equal(r.Changed, []string{".envrc"})
	})
	s.get(".envrc")

	s.cli("exec", "--background", "code", "echo job > .mcp.json; sleep 600").expect(t, 0)
	s.answer("deny", "+job")

	s.launch(s.CLI("exec", "code", "git config core.fsmonitor planted; : > ready; sleep 600"))
	must(t, rig.Await(func() bool { return s.exists("ready") }))
	s.Daemon.Kill()
	must(t, s.StartDaemon("code", ""))
	s.pending()
	if strings.Contains(s.get(".git/config"), "planted") || s.exists(hook) || s.get(".mcp.json") != "1\n" {
		t.Fatal("a change stands that nobody approved")
	}
	s.answer("approve", "+\tfsmonitor = planted")
	must(t, rig.Await(func() bool { return strings.Contains(s.get(".git/config"), "planted") }))
}

func TestWithoutACheckpointOnlyModeWorkspaceAsks(t *testing.T) {
	t.Parallel()
	s := start(t, undoable+"    rules: [{match: {command: touch}, action: allow}]\n")
	must(t, s.StartDaemon("code", "checkpoints: {max_bytes: 1000}"))
	s.put("large", strings.Repeat("x", 2000))
	s.cli("exec", "code", "wc -c large").expect(t, 0)
	s.cli("exec", "code", "touch ruled").expect(t, 0, "cannot be undone")
	wait := s.launchWaiting(s.CLI("exec", "code", "rm large"))
	s.answer("approve", "deny-side-effects", "checkpoints.max_bytes", "rm large")
	wait().expect(t, 0, "no checkpoint holds large")
	s.change("rm ruled", "ruled")
}

func TestEachDaemonUndoesWhatItRan(t *testing.T) {
	t.Parallel()
	s := start(t, strings.Replace(undoable, "    cwd: $WORKSPACE\n", "", 1))
	for i := range 2 {
		must(t, os.Mkdir(fmt.Sprint(s.Workspace, "/", i), 0o755))
		must(t, s.StartDaemon("code", fmt.Sprint("working_dir: $WORKSPACE/", i)))
	}
	s.launch(s.CLI("exec", "code", ": > busy; sleep 600")) // so that the next line goes to the other daemon
	must(t, rig.Await(func() bool { return s.exists("0/busy") || s.exists("1/busy") }))
	id := s.change("echo > new", "new")
	s.launch(s.CLI("exec", "code", ": > also; sleep 600")) // so that the least busy one is the wrong one
	must(t, rig.Await(func() bool { return s.exists("0/also") || s.exists("1/also") }))
	s.cli("undo", "code", id).expect(t, 0, "undone: new")
	s.wardgate("changes", id).expect(t, 0, "added    new")
}

func TestTheOwnersUntrackedProtectedFilesAreReadOnly(t *testing.T) {
	t.Parallel()
	s := startToolchain(t, "echo owner > .envrc; echo 1 > a", nil)
	s.cli("exec", "code", "sed -i s/owner/agent/ .envrc").expect(t, 4, ".envrc is protected", "write or edit")
	s.cli("exec", "code", "echo agent >> .envrc").expect(t, 1, ".envrc is protected")
	s.owner("echo later > new; mv new .envrc")
	s.cli("exec", "code", "rm .envrc").expect(t, 1, ".envrc is protected")
	for _, late := range []string{"remove=rm; $(echo $remove) a", "eval 'echo 2 > a'", "sort $(echo -o) a /dev/null"} {
		s.cli("undo", "code", s.change(late, "a")).expect(t, 0)
	}
	if got := s.get(".envrc") + s.get("a"); got != "later\n1\n" {
		t.Errorf("got %q", got)
	}
}

func TestUndoAndProtectedFilesInALinkedWorktree(t *testing.T) {
	t.Parallel()
	testkit.Need(t, "git")
	s := prepare(t)
	s.owner(`git init -q -b main ../main; cd ../main; git config user.name t; git config user.email t@example.com
		echo 1 > .mcp.json; git add .; git commit -qm one; git checkout -qb other; echo 2 > .mcp.json
		git commit -qam two; git checkout -q main; git worktree add -q -b mine "$OLDPWD"`)
	must(t, s.Configure(undoable))
	must(t, s.StartBroker())
	must(t, s.StartDaemon("code", ""))
	undo := func(line string, meanwhile func()) {
		wait := s.launch(s.CLI("exec", "--json", "code", line))
		meanwhile()
		s.cli("undo", "code", wait().expect(t, 0).reply(t).ID).expect(t, 0)
		s.owner(`test "$(git status -sb) $(git log --format=%s) $(git tag)" = "## mine one "; git fsck`)
	}
	undo("echo > new; git add new; git commit -qm new; git tag v1", func() {})
	undo("git checkout -q other && grep 2 .mcp.json", func() {})
	undo("rm -f $(git rev-parse --git-common-dir)/objects/*/*", func() {})
	undo("git commit -q --allow-empty -m main; : > ready; until rm go; do sleep 0.05; done", func() {
		must(t, rig.Await(func() bool { return s.exists("ready") }))
		s.owner("git -C ../main commit -q --allow-empty -m owners; git -C ../main config core.pager less; : > go")
	})
	s.owner("git -C ../main log -1 | grep -q owners; git config core.pager")
	s.cli("exec", "--no-wait", "code", "echo 3 > .mcp.json").expect(t, 75)
}
