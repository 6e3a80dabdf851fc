package e2e

import (
	"strings"
	"testing"
)

func (s system) writeTool(path, content string) outcome {
	cmd := s.CLI("write", "code", path)
	cmd.Stdin = strings.NewReader(content)
	return s.launch(cmd)()
}

func TestFileToolsReachTheAgentsTmp(t *testing.T) {
	t.Parallel()
	for _, settings := range []string{"", "sandbox: {isolation: none}"} {
		s := start(t, allowsAll)
		must(t, s.StartDaemon("code", settings))
		useTmpWithTools(t, s)
	}
}

func useTmpWithTools(t *testing.T, s system) {
	s.put("kept", "the workspace's")
	tmp := s.line("printf %s $TMPDIR").expect(t, 0).stdout
	s.line(`sh -c 'echo first > $TMPDIR/made; ln -s $PWD/kept $TMPDIR/link'`).expect(t, 0)
	s.cli("read", "code", tmp+"/made").expect(t, 0, "first")
	s.cli("ls", "code", tmp).expect(t, 0, "made")
	s.writeTool(tmp+"/made", "second").expect(t, 0)
	s.writeTool(tmp+"/new/file", "third").expect(t, 0)
	s.line("cat $TMPDIR/made $TMPDIR/new/file").expect(t, 0, "second", "third")
	if tmp != "/tmp" {
		return // the daemon sees the link, and decides on the file that it leads to
	}
	s.writeTool(tmp+"/link", "changed")
	if got := s.get("kept"); got != "the workspace's" {
		t.Errorf("a link in TMPDIR let the workspace's file become %q", got)
	}
}
