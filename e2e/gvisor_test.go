package e2e

import (
	"strings"
	"testing"

	"wardgate/internal/testkit"
)

const onGvisor = "sandbox: {backend: gvisor}"

const allowsAll = agents + `
conclaves:
  code:
    key_env: CODE_KEY
    cwd: $WORKSPACE
    jobs: true
    tools: {allow: [file_read, file_write, list_directory]}
    allow_redirects: true
    rules: [{match: {command: "*"}, action: allow}, {match: {command: sh}, action: allow}]
`

func needGvisor(t *testing.T) {
	testkit.Need(t, "runsc")
	if !slow() {
		t.Skip("starts several gVisor sandboxes")
	}
}

func TestLinesAndToolsOnGvisor(t *testing.T) {
	withoutRaceDetector(t)
	needGvisor(t)
	t.Parallel()
	s := start(t, allowsAll)
	must(t, s.StartDaemon("code", onGvisor))
	for _, c := range [][2]string{
		{"uname -r", "4.4.0\n"},
		{"{ seq 2; echo 3; seq 4 5; } > n; ls; cat n", "n\n1\n2\n3\n4\n5\n"},
		{"{ read a; head -n 1; cat; } < n", "2\n3\n4\n5\n"},
		{"yes | head -n 1; echo ${PIPESTATUS[0]}", "y\n141\n"},
		{"seq 300000 | tee big | tail -n 1; wc -l < big", "300000\n300000\n"},
		{"head -c 3 < /dev/zero | wc -c", "3\n"},
		{"sleep 60 & kill $!; wait $!; echo $?", "143\n"},
	} {
		if got := s.line(c[0]); got.stdout != c[1] {
			t.Errorf("%s: %+v", c[0], got)
		}
	}
	s.writeTool("note", "one").expect(t, 0)
	s.line("cat note").expect(t, 0, "one")
	s.put("note", "the owner's")
	s.cli("read", "code", "note").expect(t, 0, "the owner's")
	s.cli("exec", "--background", "--tty", "code", "true").expect(t, 125, "gvisor cannot pass one out")
	s.line("echo own > /tmp/made").expect(t, 0)
	s.cli("read", "code", "/tmp/made").expect(t, 0, "own")
}

func TestEgressOnGvisor(t *testing.T) {
	needGvisor(t)
	if !inPrivateNetwork(t) {
		return
	}
	testkit.Need(t, "curl")
	s := prepare(t)
	s.serveInternet()
	s.startTrusting(byHost + "      unlisted: deny\n")
	must(t, s.StartDaemon("code", trustingDaemon+"}\n  backend: gvisor"))
	s.line("curl -sS https://packages.example.com/hello").expect(t, 0, "hello from packages.example.com")
	s.line("seq 200000 | curl -sS -T - http://packages.example.com/hello | tail -n 3").expect(t, 0, "199999\n200000\n")
	if got := s.line("curl -sS https://new.example.com/refused"); !strings.Contains(got.stderr, "not in egress.allow") {
		t.Errorf("an unlisted host: %+v", got)
	}
}
