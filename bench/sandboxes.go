package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"wardgate/internal/testkit/rig"
)

const (
	sandboxesName = "sandboxes"
	// repositoryFiles is how many files the workspace has, beside those that the lines name.
	repositoryFiles = 100

	offlineRuntimeSettings = `{"network": {"allowedDomains": [], "deniedDomains": []},
		"filesystem": {"denyRead": [], "allowWrite": ["."], "denyWrite": []}}`
)

// sandboxRow is a line that each sandbox runs.
type sandboxRow struct {
	name, line string
	want       check
}

func (b *bench) sandboxRows(t *table) []sandboxRow {
	return picked(t, []sandboxRow{
		{"cat", "cat small.txt", exactly(lines(b.source, smallSize))},
		{"five-stage pipeline", "cat list.txt | grep 7 | cut -c1-8 | sort | wc -l", exactly([]byte("271\n"))},
		{"a write and git status", "echo x >> log && git status --short", containing(" M log\n")},
	}, func(row sandboxRow) string { return row.name })
}

func (b *bench) sandboxTable() *table {
	return b.table(sandboxesName, "Workload", "Wardgate", "bubblewrap", "Codex", "sandbox-runtime",
		"Against bubblewrap", "Against Codex", "Against sandbox-runtime")
}

// sandboxes sets a command in mode workspace beside the same one in the sandboxes that a user could pick instead.
func (b *bench) sandboxes() error {
	t := b.sandboxTable()
	if len(b.sandboxRows(t)) == 0 {
		return nil
	}
	return b.inPrivateNetwork(t, "git", "bash")
}

// sandboxesInside is the table itself.
func (b *bench) sandboxesInside() error {
	s, err := b.launchRepository()
	if err != nil {
		return err
	}
	others := b.otherSandboxes(s)
	t := b.sandboxTable()
	for _, row := range b.sandboxRows(t) {
		field := []contender{{name: "Wardgate", do: s.exec(row.line, row.want)}}
		for _, other := range others {
			field = append(field, contender{name: other.name, do: other.op(s, row.line, row.want)})
		}
		results, err := b.race(b.budget/2, 1, field...)
		if err != nil {
			return fmt.Errorf("%s: %w", row.name, err)
		}
		our := results[0].median()
		cells := []string{row.name, duration(our)}
		var ratios []string
		for i, other := range others {
			var their time.Duration
			if other.absent == "" {
				their = results[i+1].median()
			}
			cells = append(cells, latency.format(their.Seconds(), other.absent))
			ratios = append(ratios, latency.compare(our.Seconds(), their.Seconds()))
		}
		t.add(append(cells, ratios...)...)
	}
	return nil
}

// launchRepository starts a system in mode workspace, on a small repository with nothing to commit.
func (b *bench) launchRepository() (*system, error) {
	tree := files{"small.txt": lines(b.source, smallSize), "list.txt": []byte(repeat("line %d\n", 1000)), "log": nil}
	for i := range repositoryFiles {
		tree[fmt.Sprintf("%d/%d.go", i/10, i)] = lines(b.source[i*100:], 2000)
	}
	s, err := b.prepare(rig.PrivateNetworkBin(), tree)
	if err != nil {
		return nil, err
	}
	commit := s.script("git", "", "git init -q; git add -A; git -c user.name=b -c user.email=b@example.com commit -qm all",
		exactly(nil))
	err = errors.Join(commit(), s.Write("srt.json", offlineRuntimeSettings), os.Mkdir(filepath.Join(s.Dir, "home"), 0o700))
	if err != nil {
		return nil, err
	}
	return s, s.start(workspaceConfig, "")
}

// otherSandbox is a program that runs a line in bash, with the workspace writable and no network.
type otherSandbox struct {
	name   string
	argv   []string // the line follows
	absent string   // why it takes no part
}

func (b *bench) otherSandboxes(s *system) []otherSandbox {
	others := []otherSandbox{
		{name: "bubblewrap", argv: bubblewrap(s.Workspace)},
		{name: "Codex", argv: []string{b.codex, "sandbox", "-c", "sandbox_mode=workspace-write", "--", "bash", "-c"}},
		{name: "sandbox-runtime", argv: []string{b.runtime, "--settings", filepath.Join(s.Dir, "srt.json"), "-c"}},
	}
	for i, other := range others {
		if other.argv[0] == "" {
			others[i].absent = "skipped: no path given"
		} else if err := other.op(s, "true", exactly(nil))(); err != nil { // the host may forbid its namespaces
			others[i].absent = "skipped: " + strings.Join(strings.Fields(err.Error()), " ")
		}
	}
	return others
}

// bubblewrap is the command line that confines bash to a workspace. The line follows.
func bubblewrap(workspace string) []string {
	return []string{"bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--bind", workspace, workspace,
		"--unshare-all", "bash", "-c"}
}

// op runs a line with an empty home, so that the user's own settings play no part. It is nil for an absent sandbox.
func (o otherSandbox) op(s *system, line string, stdout check) op {
	if o.absent != "" {
		return nil
	}
	cmd := exec.Command(o.argv[0], o.argv[1:]...)
	cmd.Args = append(cmd.Args, line)
	cmd.Dir = s.Workspace
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + filepath.Join(s.Dir, "home")}
	return process(cmd, nil, stdout)
}
