package checkpoint

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"wardgate/internal/api"
	"wardgate/internal/testkit"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var gitEnv = []string{
	"GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1", "GIT_AUTHOR_NAME=t", "GIT_AUTHOR_EMAIL=t@example.com",
	"GIT_COMMITTER_NAME=t", "GIT_COMMITTER_EMAIL=t@example.com",
}

// workspace is a root with its store.
type workspace struct {
	*Store
	t       testing.TB
	root    string
	protect []string
	held    chan Held // what OnHeld was given
}

// newWorkspace has the owner run setup, a shell script, in an empty root.
func newWorkspace(t testing.TB, setup string) *workspace {
	t.Helper()
	top := must(filepath.EvalSymlinks(t.TempDir()))
	w := &workspace{t: t, root: filepath.Join(top, "root"), held: make(chan Held, 100)}
	check(t, os.Mkdir(w.root, 0o755))
	t.Cleanup(func() { _ = exec.Command("chmod", "-R", "u+rwx", top).Run() }) // for the removal
	if setup != "" {
		w.sh(setup)
	}
	w.open(Options{Dir: filepath.Join(top, "store")})
	t.Cleanup(func() { w.Close() })
	return w
}

func (w *workspace) open(opts Options) {
	opts.Log = slog.New(slog.DiscardHandler)
	opts.OnHeld = func(held Held) { w.held <- held }
	opts.Git = func(_, stdin string, args ...string) ([]byte, error) {
		git := exec.Command("git", args...)
		git.Stdin = strings.NewReader(stdin)
		return git.Output()
	}
	w.Store = Open(opts)
}

// restart closes the store as a crash would, and opens it again.
func (w *workspace) restart(change func(*Options)) {
	w.Close()
	opts := w.Options
	if change != nil {
		change(&opts)
	}
	w.open(opts)
}

func (w *workspace) sh(script string) string {
	w.t.Helper()
	if strings.Contains(script, "git ") {
		testkit.Need(w.t, "git")
	}
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = w.root, append(os.Environ(), gitEnv...)
	output, err := cmd.CombinedOutput()
	if err != nil {
		w.t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return string(output)
}

func (w *workspace) begin(agent, text string) (string, *Line) {
	id := api.NewID()
	action := Action{ID: id, Agent: agent, Roots: []string{w.root}, Protect: w.protect, Text: text}
	return id, must(w.Begin(context.Background(), action))
}

// do runs f as an action of the agent ann.
func (w *workspace) do(f func()) (string, Result) {
	id, line := w.begin("ann", "")
	defer line.Close()
	f()
	return id, line.End(false)
}

func (w *workspace) line(script string) (string, Result) {
	w.t.Helper()
	return w.do(func() { w.sh(script) })
}

// undo returns the id of the undo. An empty agent is the operator.
func (w *workspace) undo(agent, id string, since bool) (string, Result, error) {
	by := Action{ID: api.NewID(), Agent: agent, Approved: agent == ""}
	q := Query{Roots: []string{w.root}, ID: id, Agent: agent, Since: since}
	result, err := w.Undo(context.Background(), q, by)
	return by.ID, result, err
}

func (w *workspace) mustUndo(id string) string {
	w.t.Helper()
	undoID, result, err := w.undo("ann", id, false)
	if err != nil || len(result.Held)+len(result.Lost) > 0 {
		w.t.Fatalf("undo: %#v, %+v", err, result)
	}
	return undoID
}

func (w *workspace) names(absolute []string) string {
	return strings.ReplaceAll(strings.Join(absolute, " "), w.root+"/", "")
}

// picture maps each path to its mode and content, without the code under test.
type picture map[string]string

func (w *workspace) picture() picture {
	p := picture{}
	var look func(name string)
	look = func(name string) {
		path := filepath.Join(w.root, name)
		info := must(os.Lstat(path))
		p[name] = info.Mode().String()
		if info.Mode()&fs.ModeSymlink != 0 {
			p[name] += must(os.Readlink(path))
			return
		}
		if os.Geteuid() != 0 && info.Mode()&0o500 != 0o500 && (info.IsDir() || info.Mode()&0o400 == 0) {
			check(w.t, os.Chmod(path, info.Mode()|0o500))
			defer func() { check(w.t, os.Chmod(path, info.Mode())) }()
		}
		if info.Mode().IsRegular() {
			p[name] += fmt.Sprintf("%x", digestOf(must(os.ReadFile(path))))
		} else if info.IsDir() {
			for _, child := range must(os.ReadDir(path)) {
				look(filepath.Join(name, child.Name()))
			}
		}
	}
	look(".")
	return p
}

// wantPicture fails unless the root is as wanted, but for new files in git's object stores.
func (w *workspace) wantPicture(want picture, when string) {
	w.t.Helper()
	got := w.picture()
	var differences bytes.Buffer
	for _, name := range slices.Sorted(maps.Keys(got)) {
		if got[name] != want[name] && (want[name] != "" || !strings.Contains(name, ".git/objects")) {
			fmt.Fprintf(&differences, "%q is %.24q, want %.24q\n", name, got[name], want[name])
		}
	}
	for name := range want {
		if got[name] == "" {
			fmt.Fprintf(&differences, "%q is missing\n", name)
		}
	}
	if differences.Len() > 0 {
		w.t.Fatalf("%s:\n%.3000s", when, &differences)
	}
}
