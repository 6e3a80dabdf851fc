package conclave

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"wardgate/internal/wire"
	"wardgate/policy/paths"
)

const (
	stateName = "wardgate-conclave"
	// passage is the mode of a folder that sandbox.user must pass through, and that nobody else may list.
	passage = 0o711
)

// makeStateDir returns the daemon's state folder. Unless one is configured, it takes the first
// of the usual places that it can use and that lies outside roots, which agents can read.
func makeStateDir(config Config, roots []string) (string, error) {
	if config.StateDir != "" {
		if err := os.MkdirAll(config.StateDir, passage); err != nil {
			return "", err
		}
		return resolveFolder(config.StateDir)
	}
	var failures []error
	for _, base := range statePlaces() {
		base, err := paths.Resolve(base)
		if err == nil && paths.Within(base, roots...) {
			err = fmt.Errorf("%s lies inside a root", base)
		}
		if err == nil {
			err = makeOwnDir(base)
		}
		if err == nil {
			dir := wire.ForAgent(filepath.Join(base, wire.AgentPlaceholder), config.Name)
			return dir, makeOwnDir(dir)
		}
		failures = append(failures, err)
	}
	return "", fmt.Errorf("set it, since no default will do: %w", errors.Join(failures...))
}

func statePlaces() (places []string) {
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		places = append(places, filepath.Join(dir, stateName))
	}
	if os.Geteuid() == 0 {
		places = append(places, "/var/lib/"+stateName)
	}
	if home := os.Getenv("HOME"); filepath.IsAbs(home) {
		places = append(places, filepath.Join(home, ".local/state", stateName))
	}
	return append(places, filepath.Join(os.TempDir(), fmt.Sprintf("%s-%d", stateName, os.Geteuid())))
}

// makeOwnDir makes dir if it must, and refuses one that another user has put there.
func makeOwnDir(dir string) error {
	if err := os.MkdirAll(dir, passage); err != nil {
		return err
	}
	info, err := os.Lstat(dir)
	if err != nil {
		return err
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); !ok || !info.IsDir() || int(stat.Uid) != os.Geteuid() {
		return fmt.Errorf("%s is not a folder of the daemon's user", dir)
	}
	return nil
}
