package programs

import (
	"context"
	"os"
	"regexp"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"wardgate/internal/api"
)

const (
	probeTimeout   = 5 * time.Second
	parallelProbes = 8
	// cacheTime is how long a version is cached. A launcher's file may stay the same while its program changes.
	cacheTime = 10 * time.Minute
)

// Host is where the tools are looked for.
type Host interface {
	// Find returns the path of a program, or "", and whether the host's own list of programs allows it.
	Find(program string) (path string, allowed bool)
	// Output runs a program until ctx ends, and returns the start of its stdout and then of its stderr, if it succeeds.
	Output(ctx context.Context, argv []string) ([]byte, error)
}

// List reports on the tools of a category, the tool of a name, or all.
// It fails only if there is no such category or name.
func (r *Registry) List(ctx context.Context, host Host, category, name string) ([]api.CLI, error) {
	tools, err := narrow(r.tools, "category", category, func(t tool) string { return t.Category }, plainCategory)
	if err != nil {
		return nil, err
	}
	tools, err = narrow(tools, "tool", name, func(t tool) string { return t.Name }, strings.ToLower)
	if err != nil {
		return nil, err
	}
	list := make([]api.CLI, len(tools))
	var probes errgroup.Group
	probes.SetLimit(parallelProbes)
	for i, t := range tools {
		path, allowed := host.Find(t.Program)
		list[i] = api.CLI{
			Name: t.Name, Program: t.Program, Category: t.Category, Description: t.Description, Install: t.Install,
			Installed: path != "", Path: path, Excluded: !allowed,
		}
		if path != "" && allowed && len(t.VersionArgs) > 0 {
			probes.Go(func() error {
				list[i].Version = t.version(ctx, host, path)
				return nil
			})
		}
	}
	return list, probes.Wait()
}

// probe is the last answer of one tool. Its lock is held while the tool runs, so that callers share one run.
type probe struct {
	mu      sync.Mutex
	file    os.FileInfo
	at      time.Time
	version string
}

// version returns "" for a tool that fails, hangs or prints no version.
func (t tool) version(ctx context.Context, host Host, path string) string {
	p := t.probe
	p.mu.Lock()
	defer p.mu.Unlock()
	file, err := os.Stat(path)
	if err != nil {
		return ""
	}
	if p.file != nil && os.SameFile(p.file, file) && p.file.ModTime().Equal(file.ModTime()) &&
		time.Since(p.at) < cacheTime {
		return p.version
	}
	limited, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	output, _ := host.Output(limited, append([]string{t.Program}, t.VersionArgs...))
	if ctx.Err() != nil {
		return "" // not cached, since the caller cancelled and the tool may be fine
	}
	p.file = file
	p.at = time.Now()
	p.version = string(versionPattern().Find(output))
	return p.version
}

// versionPattern is compiled on first use, since every sandbox worker links this package.
var versionPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\d+(\.\d+)+[a-z0-9]{0,8}`) })
