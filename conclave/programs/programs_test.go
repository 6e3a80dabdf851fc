package programs

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"wardgate/internal/api"
)

// scripted is a host whose programs print the contents of the files in a folder. An empty one hangs.
type scripted struct {
	dir  string
	runs atomic.Int32
}

func newHost(t *testing.T, programs map[string]string) *scripted {
	return &scripted{dir: folder(t, programs)}
}

func folder(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func (h *scripted) Find(program string) (string, bool) {
	path := filepath.Join(h.dir, program)
	if _, err := os.Stat(path); err != nil {
		path = ""
	}
	return path, program != "wget"
}

func (h *scripted) Output(ctx context.Context, argv []string) ([]byte, error) {
	h.runs.Add(1)
	text, err := os.ReadFile(filepath.Join(h.dir, argv[0]))
	if len(text) == 0 {
		<-ctx.Done()
	}
	return text, errors.Join(err, ctx.Err())
}

func list(t *testing.T, r *Registry, host Host, category, name string) map[string]api.CLI {
	t.Helper()
	entries, err := r.List(t.Context(), host, category, name)
	if err != nil {
		t.Fatal(err)
	}
	byName := map[string]api.CLI{}
	for _, entry := range entries {
		byName[entry.Name] = entry
	}
	return byName
}

func load(t *testing.T, dir string) *Registry {
	t.Helper()
	r, err := Load(dir)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestCategories(t *testing.T) {
	r, host := load(t, ""), newHost(t, nil)
	for category, want := range map[string]int{
		"":                54,
		"LLM":             5,
		"Dev Tools":       10,
		"runtimes":        8,
		"package-manager": 7,
		"cloud":           9,
		"Databases":       5,
		"media":           5,
		"networking":      5,
	} {
		if got := len(list(t, r, host, category, "")); got != want {
			t.Errorf("%q has %d tools, want %d", category, got, want)
		}
	}
	if _, err := r.List(t.Context(), host, "", "gti"); err == nil || !strings.Contains(err.Error(), "nearest") {
		t.Errorf("an unknown name: %v", err)
	}
}

func TestVersions(t *testing.T) {
	host := newHost(t, map[string]string{
		"go": "go version go1.26.8 linux/amd64", "ssh": "OpenSSH_9.2p1 Debian-2, OpenSSL 3.0.11", "tmux": "tmux 3.3a",
		"sqlite3": "3.40.1 2022-12-28", "lms": "v0.3.1", "scp": "1.0", "wget": "GNU Wget 1.21",
	})
	got := list(t, load(t, ""), host, "", "")
	for name, want := range map[string]string{
		"go": "1.26.8", "ssh": "9.2p1", "tmux": "3.3a", "sqlite3": "3.40.1", "lmstudio": "0.3.1", "scp": "", "wget": "",
	} {
		if entry := got[name]; !entry.Installed || entry.Version != want || entry.Excluded != (name == "wget") {
			t.Errorf("%+v: want version %q", entry, want)
		}
	}
	if got["git"].Installed || got["git"].Install == "" {
		t.Errorf("a missing tool: %+v", got["git"])
	}
}

func TestProbesRunTogetherTimeOutAndAreCached(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, host := load(t, ""), newHost(t, map[string]string{"git": "2.1", "aws": "", "az": "", "gcloud": ""})
		began := time.Now()
		list(t, r, host, "", "")
		list(t, r, host, "", "")
		if took, runs := time.Since(began), host.runs.Load(); took != probeTimeout || runs != 4 {
			t.Errorf("%d runs in %s of simulated time", runs, took)
		}
		if err := os.Rename(filepath.Join(folder(t, map[string]string{"git": "2.2"}), "git"),
			filepath.Join(host.dir, "git")); err != nil {
			t.Fatal(err)
		}
		if got := list(t, r, host, "", "git")["git"].Version; got != "2.2" {
			t.Errorf("after an upgrade: %s", got)
		}
	})
}

func TestOperatorsFiles(t *testing.T) {
	r := load(t, folder(t, map[string]string{
		"one.JSON":  "\ufeff\r\n{\"name\": \"deploy\", \"category\": \"ours\"}\r\n",
		"many.json": `[{"name": "git", "category": "ours", "install": "ask IT"}]`,
		"notes.txt": "not read",
	}))
	if got := list(t, r, newHost(t, nil), "ours", ""); len(got) != 2 || got["git"].Install != "ask IT" ||
		len(r.tools) != 55 {
		t.Errorf("%d tools, and ours are %+v", len(r.tools), got)
	}
	for text, want := range map[string]string{
		`{"name": "x"}`:                     "category",
		`{"binary": "x"}`:                   `"binary"`,
		`{"name": "../x", "category": "c"}`: "bare name",
		`[] []`:                             "one array",
		``:                                  "expected a tool",
	} {
		if _, err := Load(folder(t, map[string]string{"bad.json": text})); err == nil ||
			!strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "bad.json") {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}
