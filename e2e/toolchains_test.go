package e2e

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"wardgate/internal/testkit"
)

// A toolchainCase is a line that must work in mode workspace, after bash has run Setup in the workspace.
type toolchainCase struct {
	Name, Setup, Line, Stdout string
	Exit                      int
}

// realProjects need their toolchains, and take seconds each.
var realProjects = []toolchainCase{
	{Name: "jvm-attach", Stdout: "attached\n", Setup: `echo 'class S { public static void main(String[] a) throws Exception {
		System.out.println(ProcessHandle.current().pid()); System.out.close(); Thread.sleep(60000); } }' > S.java`,
		Line: `sh -c 'java S.java | { read pid; jcmd $pid VM.version | grep -q JDK && echo attached; kill $pid; }'`},
	{Name: "maven", Stdout: "BUILD SUCCESS\n", Setup: `echo '<project><modelVersion>4.0.0</modelVersion>
		<groupId>example</groupId><artifactId>it</artifactId><version>1</version></project>' > pom.xml`,
		Line: `mvn -o -B validate | grep -o 'BUILD SUCCESS'`},
	{Name: "chromium", Stdout: "<p>42</p>\n", Setup: `echo '<script>document.write("<p>" + 6 * 7 + "<" + "/p>")</script>' > page.html`,
		Line: `chromium --headless --no-sandbox --dump-dom page.html | grep -o '<p>42</p>'`},
	{Name: "node-suite", Stdout: "# pass 1\n", Setup: `echo '{"scripts": {"test": "node --test --test-reporter=tap"}}' > package.json
		echo 'require("node:test")("serves", async () => {
			const s = require("http").createServer((q, r) => r.end("hi")).listen(0)
			const r = await fetch("http://localhost:" + s.address().port)
			require("assert").equal(await r.text(), "hi"); s.close(); s.closeAllConnections() })' > it.test.js`,
		Line: `npm test | grep '^# pass'`},
	{Name: "go-suite", Stdout: "PASS\n", Setup: `echo 'module example' > go.mod
		echo 'package it
		import ("net/http"; "net/http/httptest"; "testing")
		func TestIt(t *testing.T) {
			s := httptest.NewServer(http.NotFoundHandler())
			if r, err := http.Get(s.URL); err != nil || r.StatusCode != 404 { t.Fatal(r, err) }
		}' > it_test.go`,
		Line: `go test -vet=off -v | grep -x PASS`},
}

// otherUser is a uid and gid that no account has.
const otherUser = 61240

func TestToolchains(t *testing.T) {
	testkit.Need(t, "bash")
	t.Parallel()
	data, err := os.ReadFile("testdata/toolchains.jsonl")
	must(t, err)
	var cases []toolchainCase
	for line := range bytes.Lines(data) {
		cases = append(cases, toolchainCase{})
		must(t, json.Unmarshal(line, &cases[len(cases)-1]))
	}
	cases = append(cases, toolchainCase{Name: "cd-tmp", Line: "cd /tmp && echo a >f && cat /tmp/f", Stdout: "a\n"})
	users := map[string]*syscall.Credential{"own user": nil}
	if slow() {
		cases = append(cases, realProjects...)
	}
	if slow() && os.Geteuid() == 0 {
		users["without root"] = &syscall.Credential{Uid: otherUser, Gid: otherUser}
		must(t, os.Chmod(bin, 0o755))
	}
	for name, user := range users {
		for _, c := range cases {
			program, _, _ := strings.Cut(c.Line, " ")
			// Go first compiles its standard library, in each new HOME.
			if !slow() && (program == "java" || program == "gcc") || program == "go" && !full() {
				continue
			}
			t.Run(name+"/"+c.Name, func(t *testing.T) {
				t.Parallel()
				if program != "cd" {
					testkit.Need(t, program)
				}
				got := startToolchain(t, c.Setup, user).cli("exec", "code", c.Line).expect(t, c.Exit)
				if got.stdout != c.Stdout {
					t.Errorf("got %#v, want %q", got, c.Stdout)
				}
			})
		}
	}
}

// startToolchain runs the setup, and then a daemon, as a user who owns the rig. Nil is the test's own.
func startToolchain(t *testing.T, setup string, user *syscall.Credential) system {
	s := start(t, agents+`
conclaves:
  code: {key_env: CODE_KEY, cwd: $WORKSPACE, approvals: {mode: workspace, handlers: [auto-reject]}}
`)
	config := "{server: 'ws://$ADDR', name: code, key: " + s.Key("CODE_KEY") + ", state_dir: $DIR/code-state}"
	must(t, s.Write("code.yaml", config))
	if user != nil {
		must(t, filepath.WalkDir(filepath.Dir(s.Dir), func(path string, _ fs.DirEntry, _ error) error {
			_ = os.Lchown(path, int(user.Uid), int(user.Gid)) // the broker's files come and go
			return nil
		}))
	}
	prepare, daemon := exec.Command("bash", "-ec", setup), s.Command("conclave", "-config", "code.yaml")
	prepare.Dir = s.Workspace
	for _, cmd := range []*exec.Cmd{prepare, daemon} {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: user}
		cmd.Env = append(os.Environ(), "TMPDIR="+s.Dir)
		if user != nil {
			cmd.Env = append(cmd.Env, "HOME="+s.Dir+"/home", "PATH=/usr/local/go/bin:/usr/local/bin:/usr/bin:/bin")
		}
	}
	s.launch(prepare)().expect(t, 0)
	var err error
	s.Daemon, err = s.Start("code", daemon)
	must(t, err)
	must(t, s.Daemon.Await(func() bool { return s.Connected("code") }))
	if strings.Contains(read(t, s.Daemon.LogFile), "isolation none") {
		testkit.Skip(t, "this host allows no namespaces")
	}
	return s
}
