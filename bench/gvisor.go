package main

import (
	"os/exec"
	"strings"
)

// gvisor times the same lines under the default backend and under gVisor, if runsc is installed.
func (b *bench) gvisor() error {
	t := b.table("gvisor", "Through the JSON API", "landlock", "gvisor")
	type row struct{ name, line string }
	const largeLines = 1_000_000
	rows := picked(t, []row{
		{"a small cat", "cat small.txt"},
		{"a pipeline over 31 MB", "cat large.txt | tail -n 1"},
		{"write a file and read it", "cat small.txt > copy.txt && cat copy.txt"},
	}, func(r row) string { return r.name })
	if b.shrink > 1 {
		rows = rows[:min(1, len(rows))] // each set of rights starts a sandbox
	}
	_, missing := exec.LookPath("runsc")
	if len(rows) == 0 || missing != nil {
		return nil //nolint:nilerr // the table is left out
	}
	workspace := files{
		"small.txt": []byte(lastLine + "\n"),
		"large.txt": []byte(strings.Repeat("one line of a large text file.\n", largeLines/b.shrink) + lastLine + "\n"),
	}
	config := strings.Replace(jobsConfig, "jobs: true", "allow_redirects: true", 1)
	var systems []*system
	for _, backend := range []string{"landlock", "gvisor"} {
		s, err := b.prepare(b.bin(), workspace)
		if err != nil {
			return err
		}
		if err := s.start(config, "sandbox: {backend: "+backend+"}"); err != nil {
			return err
		}
		systems = append(systems, s)
	}
	for _, row := range rows {
		took, err := b.medians(row.name,
			contender{name: "landlock", do: systems[0].post(row.line, containing(lastLine))},
			contender{name: "gvisor", do: systems[1].post(row.line, containing(lastLine))})
		if err != nil {
			return err
		}
		t.add(row.name, duration(took[0]), grown(took[1], took[0]))
	}
	return nil
}
