package conclave

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"wardgate/internal/api"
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

// identify puts the daemon's ID into its Hello. The ID is in a file that stays locked until it is closed,
// so daemons that share a state folder each have their own.
func (d *daemon) identify() (*os.File, error) {
	file, err := lockFreeIDFile(d.config.StateDir)
	if err != nil {
		return nil, err
	}
	id, err := io.ReadAll(file)
	if err == nil && len(id) == 0 {
		id = []byte(api.NewID())
		_, err = file.Write(id)
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	d.hello.ID, d.hello.Boot = string(id), api.NewID()
	return file, nil
}

func lockFreeIDFile(dir string) (*os.File, error) {
	for n := 1; ; n++ {
		file, err := os.OpenFile(filepath.Join(dir, fmt.Sprintf("daemon-%d.id", n)), os.O_CREATE|os.O_RDWR, 0o600)
		if err != nil {
			return nil, err
		}
		err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return file, nil
		}
		file.Close()
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, err
		}
	}
}
