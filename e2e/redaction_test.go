package e2e

import (
	"encoding/base64"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"wardgate/internal/api"
	"wardgate/internal/scan"
)

// writable is a conclave on which the lines and tools below need no approval.
const writable = `
conclaves:
  code:
    key_env: CODE_KEY
    cwd: $WORKSPACE
    tools: {allow: [file_read, file_write, file_edit, create_spreadsheet]}
    allow_redirects: true
    filter:
      action: redact
      custom_patterns: [{pattern: 'staff-(\d{6})'}]
    rules:
      - {match: {command: "*"}, action: allow}
`

func TestARedactionInBinaryOutputFailsTheAction(t *testing.T) {
	t.Parallel()
	binary := "\x00\x01 " + token + " \xff"
	files := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		padding, _ := strconv.Atoi(r.URL.Query().Get("padding"))
		_, _ = io.WriteString(w, strings.Repeat(".", padding)+binary)
	}))
	defer files.Close()
	s := start(t, endpointConfig(files.URL, "")+writable, "code")
	s.put("archive", binary)
	s.put("clean", "\x00\xff")
	s.put("text", token)

	const why = "not an exact copy"
	for _, args := range [][]string{
		{"exec", "code", "tar cf - text"}, {"read", "code", "archive"},
		{"-s", "/api/file"}, {"-s", "/api/file?padding=200000"},
	} {
		if got := s.cli(args...).expect(t, 125, why); strings.Contains(got.stdout, token) {
			t.Errorf("%q showed the token", args)
		}
	}
	s.cli("read", "code", "clean").expect(t, 0, "\x00\xff")
	s.cli("read", "code", "text").expect(t, 0, scan.DefaultReplacement)

	s.call("AGENT_KEY", "GET", "/api/file", "", 500, nil)
	if _, _, err := s.Request("AGENT_KEY", "GET", "/api/file?padding=200000", ""); err == nil {
		t.Error("a changed download looked whole")
	}
	ways := s.ways("agent")
	for _, name := range []string{"cli", "api", "mcp"} {
		reply := ways[name](lineDeed("cat archive", [5]int{}))
		if reply.ExitCode != 125 || reply.Cause != api.Corrupted || !strings.Contains(reply.Message, why) {
			t.Errorf("%s: got %+v", name, reply.Result)
		}
	}
}

func TestNoWayOfWritingPutsAMarkerOverASecret(t *testing.T) {
	t.Parallel()
	const marker = scan.DefaultReplacement
	s := start(t, agents+writable, "code")
	must(t, os.MkdirAll(filepath.Join(s.Workspace, "out/conf"), 0o755))
	must(t, os.Mkdir(filepath.Join(s.Workspace, "conf"), 0o755))
	path, real := filepath.Join(s.Workspace, "conf/app.ini"), "port=1\nkey="+token+"\n"
	must(t, os.WriteFile(path, []byte(real), 0o600))
	shown := strings.Replace(s.cli("read", "code", "conf/app.ini").expect(t, 0, marker).stdout, "=1", "=2", 1)

	s.write("out/conf/app.ini", shown)().expect(t, 0)
	s.write("draft", shown)().expect(t, 0)
	for _, line := range []string{
		"cp -r out/. .",
		"mv draft conf/app.ini",
		"cat > conf/app.ini <<'EOF'\n" + shown + "EOF",
		"cd conf && tee app.ini",
		"sed -i 's/^key=.*/token: " + marker + "/' conf/*.ini",
		`awk 'BEGIN { print "key=` + marker + `" > "conf/app.ini" }'`,
		"echo " + base64.StdEncoding.EncodeToString([]byte(shown)) + " | base64 -d > conf/app.ini",
		"ln -sf ../out/conf/app.ini conf/app.ini",
	} {
		cmd := s.CLI("exec", "-i", "code", line)
		cmd.Stdin = strings.NewReader(shown)
		s.launch(cmd)().expect(t, 126, "conf/app.ini", "put back")
		if info, err := os.Lstat(path); err != nil || info.Mode() != 0o600 || s.get("conf/app.ini") != real {
			t.Fatalf("after %q the file is %v, %v, with %q", line, info, err, s.get("conf/app.ini"))
		}
	}

	s.put("staff", "boss: staff-123456\n") // only the broker knows this pattern
	s.cli("exec", "code", "echo 'boss: staff-"+marker+"' > staff").expect(t, 126, "put back")

	s.put("notes.md", "Keys show as "+marker+".\n")
	for _, line := range []string{
		"grep -rF '" + marker + "' .",
		"sed -i s/Keys/Secrets/ notes.md",
		"echo 'The marker is " + marker + "' > new.md && mv new.md notes.md",
		"echo '# shown as " + marker + "' >> conf/app.ini",
		"sed -i s/port=1/port=3/ conf/app.ini",
	} {
		s.cli("exec", "code", line).expect(t, 0)
	}
	if got := s.get("conf/app.ini"); got != "port=3\nkey="+token+"\n# shown as "+marker+"\n" {
		t.Errorf("ordinary changes gave %q", got)
	}

	cmd := s.CLI("spreadsheet", "code", "phones.csv")
	cmd.Stdin = strings.NewReader("+49 30 1234,=A1\n")
	s.launch(cmd)().expect(t, 0, "apostrophe", "column 2")
}
