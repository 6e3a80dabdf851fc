package runner

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"wardgate/conclave/sandbox"
	"wardgate/internal/testkit"
	"wardgate/policy"
	"wardgate/shell"
)

func TestMain(m *testing.M) {
	sandbox.Main(nil)
	os.Exit(m.Run())
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func allowAll() policy.Spec {
	return policy.Spec{
		Rules:          []policy.Rule{allow("*"), allow("sh")},
		AllowRedirects: true,
		AllowEnv:       []string{"*", "PATH", "IFS"},
	}
}

func allow(command string) policy.Rule {
	return policy.Rule{Match: policy.Match{Command: command}, Action: policy.Allow}
}

// fixture is a workspace with a folder outside it, a sandbox and a policy.
type fixture struct {
	work, outside string
	confined      bool
	pool          *sandbox.Pool
	policy        *policy.Policy
	context       policy.Context
	session       *State

	mu      sync.Mutex
	late    []string // the segments that were raised as child actions
	approve bool     // what they ask is approved
}

func newFixture(t testing.TB, spec policy.Spec, allowedBins ...string) *fixture {
	top := must(filepath.EvalSymlinks(t.TempDir()))
	f := &fixture{work: top + "/work", outside: top + "/outside", confined: true, policy: must(policy.Compile(spec))}
	f.context.Workspace = f.work
	check(os.Mkdir(f.work, 0o755))
	write(f.outside+"/secret", "outside\n")
	f.reset()
	config := sandbox.Config{StateDir: top + "/state", AllowedBins: allowedBins}
	config.Backend = os.Getenv("WARDGATE_TEST_BACKEND")
	var err error
	if f.pool, err = sandbox.New(config); err != nil && config.Backend != "" {
		t.Fatal(err)
	} else if err != nil { // the language needs no Landlock
		config.Backend, f.confined = sandbox.BackendHost, false
		f.pool = must(sandbox.New(config))
	}
	t.Cleanup(f.pool.Close)
	return f
}

// cannotRun is true of a line that uses a named pipe on gVisor, where commands with other rights do not see it.
func (f *fixture) cannotRun(line string) bool {
	return strings.Contains(line, "mkfifo") && strings.HasPrefix(f.pool.Enforces().Summary, sandbox.BackendGvisor)
}

func (f *fixture) needConfinement(t testing.TB) {
	if !f.confined {
		testkit.Skip(t, "needs Landlock")
	}
}

func write(path, content string) {
	check(os.MkdirAll(filepath.Dir(path), 0o755))
	mode := fs.FileMode(0o644)
	if strings.HasPrefix(content, "#!") {
		mode = 0o755
	}
	check(os.WriteFile(path, []byte(content), mode))
}

// reset lays the workspace out afresh. The folder itself stays, so that workers can be reused.
func (f *fixture) reset() {
	for _, entry := range must(os.ReadDir(f.work)) {
		check(os.RemoveAll(filepath.Join(f.work, entry.Name())))
	}
	check(os.CopyFS(f.work, os.DirFS("testdata/workspace")))
	check(os.Symlink("src/[id]", f.work+"/link"))
}

// files describes all that is in the workspace.
func (f *fixture) files() string {
	var all strings.Builder
	check(filepath.WalkDir(f.work, func(path string, entry fs.DirEntry, err error) error {
		var content []byte
		if err == nil && entry.Type().IsRegular() {
			content, err = os.ReadFile(path)
		}
		fmt.Fprintf(&all, "%q %q\n", path[len(f.work):], content)
		return err
	}))
	return all.String()
}

func (f *fixture) has(name string) bool {
	_, err := os.Lstat(filepath.Join(f.work, name))
	return err == nil
}

func (f *fixture) rights() sandbox.Rights {
	return sandbox.Rights{Agent: "coder", Read: []string{f.work}, Write: []string{f.work}}
}

type result struct {
	Outcome
	stdout, stderr string
	err            error
}

// run takes a line through the parser, the decision, JSON and the runner, as the broker and the daemon do.
func (f *fixture) run(ctx context.Context, line string) result {
	plan, err := shell.Parse(line)
	if err != nil {
		return result{err: err}
	}
	at := f.context
	at.Session = f.session != nil
	return f.runPlan(ctx, plan, nil, f.policy.Decide(plan, at))
}

func (f *fixture) runPlan(
	ctx context.Context, plan *shell.Plan, args *policy.Arguments, decision policy.Decision,
) (r result) {
	if decision.Verdict != policy.Allow {
		return result{err: fmt.Errorf("%w: %s", errNotAllowed, decision.Reason)}
	}
	job := Job{Policy: f.policy, Decision: &decision, Context: f.context, Pool: f.pool, Rights: f.rights()}
	job.Decide, job.Session = f.decideLate, f.session
	job.Context.Session = f.session != nil
	check(json.Unmarshal(must(json.Marshal(plan)), &job.Plan))
	check(json.Unmarshal(must(json.Marshal(args)), &job.Arguments))
	var stdout, stderr func() string
	job.Stdout, stdout = capture()
	job.Stderr, stderr = capture()
	r.Outcome, r.err = Run(ctx, job)
	r.stdout, r.stderr = stdout(), stderr()
	return r
}

// decideLate stands for the broker.
func (f *fixture) decideLate(_ context.Context, final policy.Final, at policy.Context) (*policy.Decision, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.late = append(f.late, strings.Join(final.Argv, " "))
	d := f.policy.DecideLate(final, final.Line(), at)
	if d.Verdict == policy.Deny || d.Verdict == policy.Ask && !f.approve {
		return nil, &policy.Refusal{Reason: d.Reason}
	}
	return &d, nil
}

var errNotAllowed = errors.New("the broker would not allow the line")

// capture returns a pipe, and a function that closes it and waits until every other writer has too.
func capture() (*os.File, func() string) {
	r, w, err := newPipe()
	check(err)
	text := make(chan string)
	go func() {
		defer r.Close()
		text <- string(must(io.ReadAll(r)))
	}()
	return w, func() string {
		w.Close()
		return <-text
	}
}

// difference runs a line here and in bash, each in a fresh workspace, and tells how they differ.
func (f *fixture) difference(ctx context.Context, line string) string {
	if f.cannotRun(line) {
		return ""
	}
	f.reset()
	got := f.run(ctx, line)
	gotFiles := f.files()

	f.reset()
	var stdout, stderr bytes.Buffer
	bash := exec.CommandContext(ctx, "bash", "--norc", "-c", "--", line)
	bash.Dir = f.work
	bash.Env = f.pool.Environ(f.rights())
	bash.Stdout = &stdout
	bash.Stderr = &stderr
	if err := bash.Run(); bash.ProcessState == nil {
		panic(err)
	}
	switch code := bash.ProcessState.ExitCode(); {
	case got.err != nil:
		return got.err.Error()
	case got.stdout != stdout.String() || got.Code != code || (got.stderr == "") != (stderr.Len() == 0):
		return fmt.Sprintf("\nhere: %d %q %q\nbash: %d %q %q", got.Code, got.stdout, got.stderr, code, &stdout, &stderr)
	case gotFiles != f.files():
		return fmt.Sprintf("\nfiles here:\n%sfiles after bash:\n%s", gotFiles, f.files())
	}
	return ""
}

type testCase struct{ Policy, Line string }

func readCases(name string) (cases []testCase) {
	for line := range bytes.Lines(must(os.ReadFile("testdata/" + name))) {
		var c testCase
		check(json.Unmarshal(line, &c))
		cases = append(cases, c)
	}
	return cases
}

func readPrograms(name string) (programs []string) {
	for line := range strings.Lines(string(must(os.ReadFile(name)))) {
		programs = append(programs, strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "¶", "\n"))
	}
	return programs
}
