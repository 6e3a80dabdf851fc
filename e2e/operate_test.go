package e2e

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
)

func TestDevNeedsNoConfig(t *testing.T) {
	s := prepare(t)
	must(t, os.Remove(filepath.Join(s.Dir, "cli.yaml")))
	s.cli("conclaves").expect(t, 125, "there is no config at cli.yaml")
	t.Setenv("HOME", s.Dir)
	t.Setenv("XDG_STATE_HOME", filepath.Join(s.Dir, "state"))
	s.wardgate("dev", s.Dir).expect(t, 1, "would hold the keys")
	dev, err := s.Start("dev", s.Command("wardgate", "dev", "--listen", s.Addr, s.Workspace))
	must(t, err)
	must(t, dev.AwaitLog("Try it"))
	log, err := os.ReadFile(dev.LogFile)
	must(t, err)
	steps := exec.Command("sh", "-ec", regexp.MustCompile(`  mkdir .*\n  ln .*`).FindString(string(log)))
	steps.Dir = s.Dir
	s.launch(steps)().expect(t, 0)
	must(t, dev.Await(func() bool { return s.Connected("code") }))
	s.cli("exec", "code", "touch made").expect(t, 0)

	// The config that it names is kept with its edits, and a flag holds for one start.
	file := regexp.MustCompile(`Config +(.*)`).FindStringSubmatch(string(log))[1]
	text, err := os.ReadFile(file)
	must(t, err)
	must(t, os.WriteFile(file, append(text, "    rules: [{match: {command: touch}, action: ask}]\n"...), 0o600))
	restart := func(flags ...string) {
		must(t, dev.Signal(syscall.SIGTERM))
		<-dev.Exited
		dev, err = s.Start("dev", s.Command("wardgate", append([]string{"dev", "--listen", s.Addr, s.Workspace}, flags...)...))
		must(t, err)
		must(t, dev.Await(func() bool { return s.Connected("code") }))
	}
	restart("--security-tier", "strict")
	s.cli("exec", "code", "ls").expect(t, 126, "strict tier")
	restart("--no-sandbox")
	s.cli("exec", "--no-wait", "code", "mkdir dir").expect(t, 75, "acts as deny-side-effects", "no sandbox")
	s.cli("conclaves").expect(t, 0, "no sandbox")
	restart()
	id := s.askFor("touch made")
	s.wardgate("approvals", "approve", id).expect(t, 0)
	s.cli("resume", id).expect(t, 0)
	s.wardgate("audit", "verify").expect(t, 0, "latest wardgate dev", "verifies")
	s.wardgate("explain", "--conclave", "code", "touch made").expect(t, 0, "decision: ask")
	s.wardgate("doctor").expect(t, 0, "conclave code: connected")
	if got := s.cli("exec", "code", "ls -A").expect(t, 0); got.stdout != "made\n" {
		t.Errorf("the workspace holds %q", got.stdout)
	}
	s.cli("exec", "code", "cat ../state/wardgate-dev/latest/.env").expect(t, 1, "sandbox: ")
	must(t, dev.Signal(syscall.SIGTERM))
	<-dev.Exited
}

func TestDevKeepsTheModeOfAFolderFromTheLastRelease(t *testing.T) {
	s := prepare(t)
	t.Setenv("XDG_STATE_HOME", filepath.Join(s.Dir, "state"))
	workspace, err := filepath.EvalSymlinks(s.Workspace)
	must(t, err)
	dir := fmt.Sprintf("state/wardgate-dev/workspace-%.4x", sha256.Sum256([]byte(workspace)))
	must(t, os.MkdirAll(filepath.Join(s.Dir, dir), 0o700))
	must(t, s.Write(dir+"/config.yaml", "# wardgate dev writes this file anew at each start.\nsecurity: {tier: dangerous}\n"))
	dev, err := s.Start("dev", s.Command("wardgate", "dev", "--listen", s.Addr, s.Workspace))
	must(t, err)
	must(t, dev.AwaitLog("The tier is balanced, and the mode deny-side-effects"))
}

func TestDevFollowsAGivenConfig(t *testing.T) {
	s := prepare(t)
	t.Setenv("XDG_STATE_HOME", filepath.Join(s.Dir, "state"))
	config := agents + `
server: {listen: "127.0.0.1:1", admin_key_env: ADMIN_KEY}
conclaves:
  own:
    key_env: OWN_KEY
    rules: [{match: {command: ls}, action: deny}, {match: {command: "*"}, action: allow}]
`
	must(t, s.Configure(config))
	s.wardgate("dev", "--config", "none.yaml", s.Workspace).expect(t, 1, "none.yaml")
	s.wardgate("dev", "--config", "config.yaml").expect(t, 1, "change its own rules")
	s.wardgate("dev", "--config", "config.yaml", "--security-tier", "strict").expect(t, 1, "set security.tier")
	s.wardgate("dev", "--env", ".env", s.Workspace).expect(t, 1, "only with --config")

	var err error
	dev := s.Command("wardgate", "dev", "--config", "config.yaml", "--listen", s.Addr, s.Workspace)
	s.Broker, err = s.Start("dev", dev)
	must(t, err)
	must(t, s.Broker.Await(func() bool { return s.Connected("own") }))
	s.cli("exec", "own", "ls").expect(t, 126)
	s.cli("exec", "own", "cat ../.env").expect(t, 1, "sandbox: ")
	s.reload(strings.Replace(config, "command: ls", "command: cat", 1), "reloaded the config")
	s.cli("exec", "own", "touch made && ls").expect(t, 0, "made")
}

func TestOTELSettingsComeFromTheDotenvFile(t *testing.T) {
	type export struct{ authorization, encoding, body string }
	exports := make(chan export, 1)
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		select {
		case exports <- export{r.Header.Get("Authorization"), r.Header.Get("Content-Encoding"), string(body)}:
		default:
		}
	}))
	defer collector.Close()
	s := prepare(t)
	s.Keys["OTEL_EXPORTER_OTLP_HEADERS"] = "Authorization=Bearer%20abc"
	s.Keys["OTEL_RESOURCE_ATTRIBUTES"] = "region=from-the-file"
	s.Keys["OTEL_EXPORTER_OTLP_COMPRESSION"] = "gzip"
	t.Setenv("OTEL_EXPORTER_OTLP_COMPRESSION", "none")
	must(t, s.Configure(allowAll+`server: {listen: "$ADDR", otlp_endpoint: "`+collector.URL+`"}`))
	must(t, s.StartBroker())
	s.cli("exec", "code", "true").expect(t, 125)
	must(t, s.Broker.Signal(syscall.SIGTERM))
	<-s.Broker.Exited
	select {
	case got := <-exports:
		if got.authorization != "Bearer abc" || got.encoding != "" || !strings.Contains(got.body, "from-the-file") {
			t.Errorf("the collector got %q", got)
		}
	default:
		t.Error("the collector got nothing")
	}
}

func TestInitGivesAWorkingSystem(t *testing.T) {
	s := prepare(t)
	must(t, os.Remove(filepath.Join(s.Dir, "cli.yaml")))
	t.Setenv("XDG_STATE_HOME", filepath.Join(s.Dir, "state"))
	s.wardgate("init", "--yes").expect(t, 0)
	for _, name := range []string{"config.yaml", "conclave.yaml", "cli.yaml"} {
		text, err := os.ReadFile(filepath.Join(s.Dir, name))
		must(t, err)
		if name == "conclave.yaml" {
			text = append(text, "state_dir: $DIR/conclave-state\n"...)
		}
		must(t, s.Write(name, strings.ReplaceAll(string(text), "127.0.0.1:8080", s.Addr)))
	}
	must(t, s.StartBroker())
	daemon, err := s.Start("conclave", s.Command("conclave", "-config", "conclave.yaml"))
	must(t, err)
	must(t, daemon.Await(func() bool { return s.Connected("code") }))
	s.cli("exec", "code", "ls -la").expect(t, 0)
	s.cli("exec", "code", "bash -c 'echo hello' > made && cat made").expect(t, 0, "hello")
}

func TestLogsMetricsAndTraces(t *testing.T) {
	var mu sync.Mutex
	var exported strings.Builder
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if r.URL.Path == "/v1/traces" {
			_, _ = io.Copy(&exported, r.Body)
		}
	}))
	defer collector.Close()
	s := start(t, allowAll+`server: {listen: "$ADDR", admin_key_env: ADMIN_KEY, otlp_endpoint: "`+collector.URL+`"}`, "code")
	s.cli("exec", "code", "echo "+token).expect(t, 0)
	s.call("AGENT_KEY", "GET", "/ui/api/debug/pprof/goroutine", "", 401, nil)
	if stacks := s.call("ADMIN_KEY", "GET", "/ui/api/debug/pprof/goroutine?debug=1", "", 200, nil); !strings.Contains(stacks, "wardgate/internal/broker") {
		t.Errorf("the profile lacks the broker:\n%s", stacks)
	}
	s.call("AGENT_KEY", "GET", "/metrics", "", 401, nil)
	metrics := s.call("ADMIN_KEY", "GET", "/metrics", "", 200, nil)
	for _, want := range []string{`wardgate_actions_total{cause="",tool="shell_execute",verdict="allow"} 1`, "wardgate_conclaves_connected 1", `wardgate_redactions_total{pattern="api_keys"} 1`} {
		if !strings.Contains(metrics, want) {
			t.Errorf("the metrics lack %s", want)
		}
	}
	must(t, s.Broker.Signal(syscall.SIGTERM))
	<-s.Broker.Exited
	log, err := os.ReadFile(s.Broker.LogFile)
	must(t, err)
	mu.Lock()
	defer mu.Unlock()
	all := exported.String() + string(log)
	for _, want := range []string{"service.name\x12\n\n\bwardgate", "service.name\x12\n\n\bconclave", "guardrails", `"msg":"action"`} {
		if !strings.Contains(all, want) {
			t.Errorf("the traces and the log lack %q", want)
		}
	}
	if strings.Contains(all, token) {
		t.Error("a token was traced or logged")
	}
}
