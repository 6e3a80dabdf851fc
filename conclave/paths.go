package conclave

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"wardgate/internal/conffile"
	"wardgate/internal/wire"
	"wardgate/policy/paths"
)

func resolveRoots(roots []string) (resolved []string, err error) {
	for i, root := range roots {
		dir, err := resolveFolder(root)
		if root == "" || perAgent(root) {
			err = fmt.Errorf("a root must name one folder; for one of each agent, put %s in working_dir", wire.AgentPlaceholder)
		}
		if err != nil {
			return nil, conffile.At(err, i)
		}
		resolved = append(resolved, dir)
	}
	return resolved, nil
}

// resolveFolder makes a folder's path absolute and free of symlinks. One for each agent need not exist yet.
func resolveFolder(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	if perAgent(path) {
		return paths.Resolve(path)
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return "", fmt.Errorf("%s is not a folder that the daemon can reach", path)
	}
	return filepath.EvalSymlinks(path)
}

func perAgent(pattern string) bool { return strings.Contains(pattern, wire.AgentPlaceholder) }

// overlaps reports whether dir holds, or lies in, pattern for some agent.
func overlaps(dir, pattern string) bool {
	have, want := strings.Split(strings.TrimSuffix(dir, "/"), "/"), strings.Split(pattern, "/")
	for i := range min(len(have), len(want)) {
		parts := strings.Split(want[i], wire.AgentPlaceholder)
		fits := strings.HasPrefix(have[i], parts[0]) && strings.HasSuffix(have[i], parts[len(parts)-1])
		if !fits || len(parts) == 1 && have[i] != want[i] {
			return false
		}
	}
	return true
}

// rebase moves a path that lies in the folder from to the folder to.
func rebase(path, from, to string) string {
	if !paths.Within(path, from) || to == "" {
		return path
	}
	return filepath.Join(to, strings.TrimPrefix(path, from))
}
