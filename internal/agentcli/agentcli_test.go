package agentcli

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"wardgate/internal/api"
	"wardgate/internal/conffile"
	"wardgate/internal/testkit/fake"
)

func writeFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

// answer is a broker's stream with that output and result.
func answer(stdout string, result api.Result) http.HandlerFunc {
	var stream strings.Builder
	payload, _ := json.Marshal(result)
	_ = api.WriteFrame(&stream, api.FrameStdout, []byte(stdout))
	_ = api.WriteFrame(&stream, api.FrameResult, payload)
	return fake.Reply(http.StatusOK, stream.String(), "Content-Type", api.StreamType)
}

// run calls Main with "content" on stdin, and returns its exit code, stdout and stderr, joined by "|".
func run(t *testing.T, broker *fake.Server, args ...string) string {
	t.Helper()
	stdin, err := os.Open(writeFile(t, "content"))
	if err != nil {
		t.Fatal(err)
	}
	defer stdin.Close()
	var stdout, stderr strings.Builder
	code := Main(writeFile(t, "key: k\nserver: "+broker.URL), args, stdin, &stdout, &stderr)
	return fmt.Sprintf("%d|%s|%s", code, &stdout, &stderr)
}

func TestCommandLineBecomesOneRequest(t *testing.T) {
	for line, fields := range map[string][]string{
		"exec -C src --no-wait code ls": {`"conclave":"code"`, `"src"`, `"ls"`, `"no_wait":true`},
		"run code grep --json -- x":     {`"grep"`, `["--json","--","x"]`},
		"check code ls":                 {`"dry_run":true`},
		"read code a.txt --start 2":     {`"a.txt"`, `:2`},
		"write code a.txt":              {`"Y29udGVudA=="`},
		"resume abc":                    {`"id":"abc"`, `"resume":true`},
	} {
		broker := fake.NewServer(t, answer("", api.Result{}))
		got := run(t, broker, strings.Fields(line)...)
		sent := broker.Requests()
		if got != "0||" || len(sent) != 1 {
			t.Fatalf("%s: got %q after %d requests", line, got, len(sent))
		}
		for _, field := range fields {
			if !strings.Contains(sent[0].Body, field) {
				t.Errorf("%s: %s lacks %s", line, sent[0].Body, field)
			}
		}
	}
}

func TestWrongCallSendsNothing(t *testing.T) {
	broker := fake.NewServer(t, answer("", api.Result{}))
	for line, want := range map[string]string{
		"":                    "Usage:",
		"exce code ls":        `the nearest is "exec"`,
		"exec code":           "is missing",
		"exec code ls -l":     "one pair of quotes",
		"exec --nope code ls": "-nope",
		"exec code \xff":      "not UTF-8",
		"-k /api/x":           "is refused",
	} {
		if got := run(t, broker, strings.Fields(line)...); !strings.HasPrefix(got, "2||") || !strings.Contains(got, want) {
			t.Errorf("%q: got %q, want exit 2 with %q", line, got, want)
		}
	}
	if sent := broker.Requests(); len(sent) > 0 {
		t.Errorf("the broker got %v", sent)
	}
}

func TestResultBecomesOutputAndExitCode(t *testing.T) {
	for _, tt := range []struct {
		line  string
		reply http.HandlerFunc
		want  string
	}{
		{"exec code ls", answer("out", api.Result{ExitCode: 3, Notices: []string{"note"}}), "3|out|wardgate-cli: note\n"},
		{"exec code ls", answer("", api.Failure(api.Refused.Errorf("refused"))), "126||wardgate-cli: refused\n"},
		{"ls code .", answer(`[{"name":"a","type":"file","size":7}]`, api.Result{}), "0|file  7  a\n|"},
		{"screen", fake.Reply(http.StatusOK, `{"flagged":true,"score":0.9}`), "1|flagged 0.90\n|"},
	} {
		if got := run(t, fake.NewServer(t, tt.reply), strings.Fields(tt.line)...); got != tt.want {
			t.Errorf("%s: got %q, want %q", tt.line, got, tt.want)
		}
	}
}

func TestPairAppendsALineOfItsOwnToAPrivateFile(t *testing.T) {
	broker := fake.NewServer(t, fake.Reply(http.StatusOK, `{"kind":"agent","name":"coder","key":"new"}`))
	path := writeFile(t, "OTHER=kept")
	stdout, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer stdout.Close()
	Main(writeFile(t, "key_env: KEY\nserver: "+broker.URL), []string{"pair", "CODE"}, nil, stdout, t.Output())
	if vars, err := conffile.ReadEnv(path); vars["OTHER"] != "kept" || vars["KEY"] != "new" {
		t.Errorf("got %v, %v", vars, err)
	}
	if info, err := stdout.Stat(); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("got %v, %v", info, err)
	}
}
