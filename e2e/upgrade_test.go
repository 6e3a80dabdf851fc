package e2e

import (
	"archive/zip"
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"wardgate/internal/broker/store/storetest"
	"wardgate/internal/testkit"
	"wardgate/internal/testkit/rig"
)

// lastRelease is the commit whose state, configs and wardgate-cli must keep working.
const lastRelease = "5fabab8"

// buildRelease builds the programs of lastRelease from this repository's history, and returns their folder.
func buildRelease(t *testing.T) string {
	t.Helper()
	if !slow() {
		testkit.Skip(t, "builds an earlier release; set WARDGATE_TEST_FULL=1")
	}
	archive, err := exec.Command("git", "-C", "..", "archive", "--format=zip", lastRelease).Output()
	if err != nil {
		testkit.Skip(t, "needs git, and a clone that has commit "+lastRelease)
	}
	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	must(t, err)
	source, programs := t.TempDir(), t.TempDir()
	must(t, os.CopyFS(source, files))
	build := exec.Command("go", "build", "-trimpath", "-o", programs+"/", "-ldflags", "-X main.configPath=cli.yaml", "./cmd/...")
	build.Dir = source
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return programs
}

func TestTheLastReleaseUpgrades(t *testing.T) {
	t.Parallel()
	released := buildRelease(t)
	t.Run("sqlite", func(t *testing.T) { upgrade(t, released, "") })
	t.Run("postgres", func(t *testing.T) { upgrade(t, released, storetest.DatabaseURL(t)) })
}

func upgrade(t *testing.T, released, databaseURL string) {
	s := prepare(t)
	s.Bin = released
	config := asking
	if databaseURL != "" {
		s.Keys["DATABASE_URL"] = databaseURL
		config += "server: {listen: \"$ADDR\", admin_key_env: ADMIN_KEY, database_url_env: DATABASE_URL}\n"
	}
	must(t, s.Configure(config))
	must(t, s.StartBroker())
	must(t, s.StartDaemon("code", ""))

	// Leave some of everything that the release stores.
	s.put("notes.txt", "héllo\n")
	s.cli("exec", "code", "cat notes.txt").expect(t, 0, "héllo")
	s.cli("exec", "code", "bash -c ls").expect(t, 126)
	s.wardgate("approvals", "approve", "--grant", "1h", s.askFor("mkdir first")).expect(t, 0)
	waiting := s.askFor("touch waited")
	pair(s, s, "agent", "newcomer", "NEWCOMER_KEY")
	pair(s, s, "conclave", "box", "BOX_KEY")
	s.wardgate("agent", "lock", "other", "--reason", "looping").expect(t, 0)
	records := s.wardgate("audit", "export").expect(t, 0).stdout
	must(t, s.Broker.Signal(syscall.SIGTERM))
	<-s.Broker.Exited

	// The broker is upgraded first, so that its daemon is too old. The agent keeps its wardgate-cli.
	s.Bin = t.TempDir()
	for program, from := range map[string]string{"wardgate": bin, "conclave": bin, "wardgate-cli": released} {
		must(t, os.Symlink(filepath.Join(from, program), filepath.Join(s.Bin, program)))
	}
	must(t, s.StartBroker())
	must(t, rig.Await(func() bool { return strings.Contains(read(t, s.Daemon.LogFile), "is too old") }))
	s.Daemon.Kill()
	must(t, s.StartDaemon("code", ""))
	must(t, s.StartDaemon("box", ""))

	exported := s.wardgate("audit", "export").expect(t, 0).stdout
	for record := range strings.Lines(records) {
		if !strings.HasPrefix(record, `{"export"`) && !strings.Contains(exported, record) {
			t.Errorf("lost the record %s", record)
		}
	}
	s.cli("history").expect(t, 0, "cat notes.txt", "bash -c ls")
	s.cli("exec", "code", "mkdir second").expect(t, 0) // a grant of that release covers any operands
	s.wardgate("approvals", "approve", waiting).expect(t, 0)
	s.cli("resume", waiting).expect(t, 0)
	if !s.exists("second") || !s.exists("waited") {
		t.Error("the granted line or the waiting one did not run")
	}
	s.launch(s.CLIAs("NEWCOMER_KEY", "exec", "box", "echo paired"))().expect(t, 0, "paired")
	s.launch(s.CLIAs("OTHER_KEY", "exec", "code", "ls"))().expect(t, 126, "locked: looping")

	// The released CLI's other commands.
	s.cli("read", "code", "notes.txt").expect(t, 0, "héllo")
	s.cli("ls", "code").expect(t, 0, "notes.txt")
	s.cli("check", "code", "touch new").expect(t, 75)
	s.cli("exec", "code", "cat notes.txt >&2; false").expect(t, 1, "héllo")
	piped := s.CLI("exec", "-i", "code", "wc -c")
	piped.Stdin = strings.NewReader(strings.Repeat("x", 1<<20))
	s.launch(piped)().expect(t, 0, "1048576")
	s.wardgate("audit", "verify").expect(t, 0, "chains: 1")
}
