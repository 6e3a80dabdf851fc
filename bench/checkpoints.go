package main

import (
	"crypto/rand"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"wardgate/conclave/checkpoint"
	"wardgate/internal/api"
)

const workspaceConfig = agents + `
conclaves:
  code: {key_env: CODE_KEY, cwd: $WORKSPACE, approvals: {mode: workspace}}
`

// checkpoints measures what undo costs, beside a shadow git and bubblewrap.
func (b *bench) checkpoints() error {
	t := b.table("checkpoints", "Files", "Workload", "Wardgate", "Compared with", "Its time", "Ratio")
	for _, count := range []int{100, 100_000} {
		if row := fmt.Sprint(count, " files"); t.wants(row) {
			if err := b.checkpointTree(t, row, count); err != nil {
				return fmt.Errorf("%s: %w", row, err)
			}
		}
	}
	if t.wants("1 GiB file") {
		return b.checkpointLargeFile(t)
	}
	return nil
}

func (b *bench) checkpointTree(t *table, row string, count int) error {
	tree := files{"small": []byte("small\n"), "log": nil}
	for i := range count / b.shrink / b.shrink {
		start := i * 61 % (len(b.source) - 2000)
		name := fmt.Sprintf("%d/%d/%d.go", i/1000, i/10, i)
		tree[name] = fmt.Appendf(nil, "%s\n%s", name, b.source[start:start+2000])
	}
	s, err := b.launch(b.bin(), workspaceConfig, tree)
	if err != nil {
		return err
	}
	add := func(workload string, ours time.Duration, other string, theirs time.Duration) {
		if theirs == 0 {
			t.add(row, workload, duration(ours), "", "", "")
		} else {
			t.add(row, workload, duration(ours), other, duration(theirs), times(ours.Seconds()/theirs.Seconds()))
		}
	}
	const write, status = "echo x >> log", "echo x >> log && git status --short"
	nothing := exactly(nil)
	shadow := s.script("git", "--git-dir=../shadow.git", "[ -d ../shadow.git ] || git init -q --bare ../shadow.git; "+
		"git $0 --work-tree=. add -A && git $0 write-tree", containing("\n"))
	read := s.exec("cat small", exactly(tree["small"]))
	first, err := once(read, s.exec(write, nothing), shadow)
	if err != nil {
		return err
	}
	add("first checkpoint, with a line", first[1], "a shadow git's first", first[2])
	later, err := b.medians(row,
		contender{name: "write", do: s.exec(write, nothing)},
		contender{name: "read", do: read},
		contender{name: "shadow git", do: shadow})
	if err != nil {
		return err
	}
	add("a writing line, with its checkpoints", later[0], "a shadow git", later[2])
	add("a read-only line", later[1], "", 0)
	alone, err := b.checkpointAlone(s)
	if err != nil {
		return err
	}
	add("the two checkpoints of a write, alone", alone, "", 0)
	if shadow == nil {
		return nil
	}
	adopt := s.script("git", "", "mv ../shadow.git .git; git config core.bare false; "+
		"git -c user.name=b -c user.email=b@example.com -c gc.auto=0 commit -qm all", nothing)
	if err := adopt(); err != nil {
		return err
	}
	modified := exactly([]byte(" M log\n"))
	wrapped := otherSandbox{argv: bubblewrap(s.Workspace)}.op(s, status, modified)
	if wrapped() != nil { // it may be missing, or the host may forbid its namespaces
		wrapped = nil
	}
	later, err = b.medians(row,
		contender{name: "git status", do: s.exec(status, modified)},
		contender{name: "bubblewrap", do: wrapped})
	if err == nil {
		add("a write and git status", later[0], "bubblewrap", later[1])
	}
	return err
}

// script is an op that runs a shell script in the workspace, with zero as its $0. It is nil without that program.
func (s *system) script(program, zero, text string, stdout check) op {
	if _, err := exec.LookPath(program); err != nil {
		return nil
	}
	cmd := exec.Command("sh", "-ec", text, zero)
	cmd.Dir, cmd.Env = s.Workspace, append(os.Environ(), "GIT_CONFIG_GLOBAL=/dev/null")
	return process(cmd, nil, stdout)
}

// once times each op once. A nil one gets zero.
func once(ops ...op) ([]time.Duration, error) {
	took := make([]time.Duration, len(ops))
	for i, do := range ops {
		if do == nil {
			continue
		}
		began := time.Now()
		if err := do(); err != nil {
			return nil, err
		}
		took[i] = time.Since(began)
	}
	return took, nil
}

// checkpointAlone times a write between its checkpoints, in this process.
func (b *bench) checkpointAlone(s *system) (time.Duration, error) {
	root, err := filepath.EvalSymlinks(s.Workspace)
	if err != nil {
		return 0, err
	}
	store := checkpoint.Open(checkpoint.Options{Dir: filepath.Join(s.Dir, "alone"), Log: slog.New(slog.DiscardHandler)})
	defer store.Close()
	file, err := os.OpenFile(filepath.Join(root, "log"), os.O_WRONLY, 0)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	medians, err := b.medians("checkpoints alone", contender{name: "checkpoint", do: func() error {
		id := api.NewID()
		line, err := store.Begin(b.ctx, checkpoint.Action{ID: id, Agent: "coder", Roots: []string{root}})
		if err != nil {
			return err
		}
		defer line.Close()
		_, err = file.WriteAt([]byte(id), 0)
		if changed := line.End(false).Changed; err == nil && (len(changed) != 1 || line.Unsaved != nil) {
			err = fmt.Errorf("the checkpoint saw %q: %w", changed, line.Unsaved)
		}
		return err
	}})
	if err != nil {
		return 0, err
	}
	return medians[0], nil
}

func (b *bench) checkpointLargeFile(t *table) error {
	s, err := b.launch(b.bin(), workspaceConfig, nil)
	if err != nil {
		return err
	}
	file, err := os.Create(filepath.Join(s.Workspace, "large"))
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := io.CopyN(file, rand.Reader, int64(1<<30/b.shrink/b.shrink)); err != nil {
		return err
	}
	if err := s.exec(": > first", exactly(nil))(); err != nil {
		return err
	}
	before := s.storeSize()
	took, err := once(s.exec("{ echo a line; cat large; } > new && mv new large", exactly(nil)))
	if err == nil {
		grew := "the store grows by " + mebibytes(float64(s.storeSize()-before))
		t.add("1 GiB file", "a line put in at its start; "+grew, duration(took[0]), "", "", "")
	}
	return err
}

func (s *system) storeSize() (size int64) {
	dir := filepath.Join(s.Dir, "code-state", "checkpoints")
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			size += info.Size()
		}
		return err
	})
	return size
}
