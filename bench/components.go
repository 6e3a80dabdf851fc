package main

import (
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// component is a row that a package's own Go benchmark measures.
type component struct {
	name       string
	pkg, bench string // bench is a pattern for go test; of several results the worst counts
	unit       string // of the metric
	base       string // if set, the figure is the ratio to this benchmark's
}

func (b *bench) components() error {
	t := b.table("components", "Component", "Measured")
	const decide = "ParseAndDecide/"
	for _, c := range picked(t, []component{
		{"parse and decide, 100 rules", "policy", decide + "100rules", "ns/op", ""},
		{"10,000 rules against 1,000", "policy", decide + "10000rules", "ns/op", decide + "1000rules"},
		{"a line of 1 MiB against 64 KiB", "policy", decide + "1024KiB", "ns/op", decide + "64KiB"},
		{"a loop of 10,000 builtins against bash", "conclave/runner", "Loop", "x-bash", ""},
		{"sandboxed start against a bare one", "conclave/sandbox", "Start", "x-bare", ""},
		{"scan, default filters", "internal/scan", "Pass/filters", "MB/s", ""},
		{"scan, default filters and screen", "internal/scan", "Pass/screen", "MB/s", ""},
		{"recording a command", "internal/broker/audit", "Append/sqlite/record", "ns/op", ""},
	}, func(c component) string { return c.name }) {
		got, err := b.goBench(c, c.bench)
		base := 1.0
		if err == nil && c.base != "" {
			base, err = b.goBench(c, c.base)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
		t.add(c.name, c.format(got/base))
	}
	return nil
}

func (c component) format(x float64) string {
	switch {
	case c.unit == "MB/s":
		return figure(x) + " MB/s"
	case c.unit == "ns/op" && c.base == "":
		return duration(time.Duration(x))
	}
	return times(x)
}

// goBench runs the benchmarks of the component's package that match, and returns its highest metric.
func (b *bench) goBench(c component, pattern string) (float64, error) {
	pattern = regexp.MustCompile(`[^/]+`).ReplaceAllString("Benchmark"+pattern, "^${0}$$")
	binary := filepath.Join(b.dir, path.Base(c.pkg)+".test")
	if _, err := os.Stat(binary); err != nil {
		build := exec.Command("go", "test", "-c", "-vet=off", "-ldflags", "-s -w", "-o", binary, "wardgate/"+c.pkg)
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		if output, err := build.CombinedOutput(); err != nil {
			return 0, fmt.Errorf("go test: %w\n%s", err, output)
		}
	}
	cmd := exec.CommandContext(b.ctx, binary, "-test.run", "^$", "-test.bench", pattern, "-test.benchtime",
		(b.budget / 4).String())
	source, err := exec.Command("go", "list", "-f", "{{.Dir}}", "wardgate/"+c.pkg).Output()
	if err != nil {
		return 0, fmt.Errorf("go list: %w", err)
	}
	cmd.Dir = strings.TrimSpace(string(source)) // for its testdata
	cmd.Env = append(os.Environ(), "TMPDIR="+b.dir)
	output, err := cmd.CombinedOutput()
	if err != nil {
		return 0, fmt.Errorf("%s: %w\n%s", pattern, err, output)
	}
	var figures []float64
	for _, match := range regexp.MustCompile(`\s([\d.]+) `+c.unit).FindAllSubmatch(output, -1) {
		x, err := strconv.ParseFloat(string(match[1]), 64)
		if err != nil {
			return 0, err
		}
		figures = append(figures, x)
	}
	if figures == nil {
		return 0, fmt.Errorf("no benchmark that matches %s reports %s:\n%s", pattern, c.unit, output)
	}
	return slices.Max(figures), nil
}
