package runner

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"wardgate/conclave/sandbox"
	"wardgate/policy"
	"wardgate/shell"
)

// FuzzRun looks for a panic, a hang, and a program that starts although its decision does not list it and no child
// action has decided it. allowed_bins holds only stand-ins, which note their own names.
func FuzzRun(f *testing.F) {
	standIns := must(filepath.EvalSymlinks(f.TempDir()))
	spec := allowAll()
	spec.Rules = append([]policy.Rule{deny("omega", ""), deny("kill", "")}, spec.Rules...)
	names := []string{standIns + "/alpha", standIns + "/beta", standIns + "/omega"}
	fix := newFixture(f, spec)
	fix.needConfinement(f)
	log := fix.work + "/.started"
	for _, name := range names {
		write(name, "#!/bin/sh\necho "+filepath.Base(name)+" >>"+log+"\n")
	}
	config := sandbox.Config{StateDir: f.TempDir(), AllowedBins: names, Spec: sandbox.Spec{PathDirs: []string{standIns}}}
	fix.pool = must(sandbox.New(config))
	f.Cleanup(fix.pool.Close)
	f.Add(`c=alpha; $c; eval "beta $(alpha)"; f() { command ${1}mega; }; f o`)
	f.Add(`x='a[$(alpha)]'; trap beta EXIT; echo $((x)) <(alpha) & read "$x" <<<1; alias l=alpha; PATH=. alpha`)
	if os.Getenv("WARDGATE_TEST_FULL") != "" {
		for _, name := range must(filepath.Glob("testdata/programs/*.txt")) {
			for _, program := range readPrograms(name) {
				f.Add(strings.NewReplacer("cat", "alpha", "printenv", "beta", "false", "omega").Replace(program))
			}
		}
	}
	if r := fix.run(f.Context(), "beta"); !fix.has(".started") {
		f.Fatalf("a stand-in does not start: %v, %s", r.err, r.stderr)
	}
	f.Fuzz(func(t *testing.T, line string) {
		plan, err := shell.Parse(line)
		if err != nil {
			return
		}
		_ = os.Remove(log) // there may be none
		fix.late = nil
		decision := fix.policy.Decide(plan, fix.context)
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		fix.runPlan(ctx, plan, nil, decision)
		decided := strings.Fields(strings.Join(fix.late, " "))
		for _, segment := range decision.Segments {
			decided = append(decided, segment.Programs...)
		}
		started, _ := os.ReadFile(log) // likewise
		for name := range strings.FieldsSeq(string(started)) {
			listed := slices.ContainsFunc(decided, func(program string) bool { return filepath.Base(program) == name })
			if name == "omega" || !listed && (name == "alpha" || name == "beta") {
				t.Fatalf("%s has started; decided were %q", name, decided)
			}
		}
	})
}
