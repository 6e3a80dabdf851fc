package e2e

import (
	"strings"
	"testing"
)

func (s system) write(path, content string) func() outcome {
	cmd := s.CLI("write", "code", path)
	cmd.Stdin = strings.NewReader(content)
	return s.launch(cmd)
}

func TestWritesNeedAFolderGrant(t *testing.T) {
	s := start(t, asking, "code")
	s.cli("exec", "code", "ls").expect(t, 0)
	s.write("src/a.txt", "one\n")().expect(t, 126, "wardgate-cli request-access --write code")
	s.cli("request-access", "--write", "code", "/").expect(t, 126)

	wait := s.launchWaiting(s.CLI("request-access", "--write", "--for", "10m", "--reason", "to fix a bug", "code", "."))
	id := s.pending().ID
	s.wardgate("approvals", "view", id).expect(t, 0, s.Workspace, "read and write, for 10m", "to fix a bug")
	s.wardgate("approvals", "approve", id).expect(t, 0)
	wait().expect(t, 0, "you may read and write")

	s.write("src/a.txt", "one\ntwo\n"+token+"\n")().expect(t, 0)
	s.cli("edit", "code", "src/a.txt", "--old", "two", "--new", "2").expect(t, 0)
	s.cli("edit", "code", "src/a.txt", "--old", "absent", "--new", "").expect(t, 1)
	if got := s.cli("read", "--start", "2", "--end", "2", "code", "src/a.txt").expect(t, 0); got.stdout != "2\n" {
		t.Errorf("read gave %q", got.stdout)
	}
	s.cli("ls", "code", "src").expect(t, 0, "file", "a.txt")
	s.cli("exec", "code", "echo more > src/b.txt").expect(t, 0)
	s.cli("exec", "code", `echo scratch > "$TMPDIR/c" && cat "$TMPDIR/c"`).expect(t, 0, "scratch")
	s.cli("exec", "--no-wait", "code", `echo lasting > "$TMPDIR/../c"`).expect(t, 126)

	redacted := s.cli("read", "code", "src/a.txt").expect(t, 0, "REDACTED").stdout
	s.write("src/a.txt", redacted)().expect(t, 126, "marker")
	s.write("empty", "")().expect(t, 0)
	if !strings.Contains(s.get("src/a.txt"), token) || s.get("empty") != "" {
		t.Error("a write went wrong")
	}
	s.cli("clis", "--name", "git", "code").expect(t, 0, "git")
}

func TestTheApproverSeesTheDiffThatIsWritten(t *testing.T) {
	s := start(t, asking+"    tools: {ask: [file_write]}\n", "code")
	s.put("file", "same\nold\n")
	wait := s.write("file", "same\nnew\n")
	asked := s.pending()
	if !strings.Contains(asked.View.Diff, "-old\n+new\n") {
		t.Errorf("the diff is %q", asked.View.Diff)
	}
	s.put("file", "changed meanwhile\n")
	s.wardgate("approvals", "approve", asked.ID).expect(t, 0)
	wait().expect(t, 1, "changed")

	long := strings.Repeat("a line of the new text\n", 100_000)
	wait = s.write("file", long)
	s.wardgate("approvals", "approve", s.pending().ID).expect(t, 0)
	if wait().expect(t, 0); s.get("file") != long {
		t.Error("the approved content was not written")
	}
}
