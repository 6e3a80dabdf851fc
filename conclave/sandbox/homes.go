package sandbox

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
)

// homes makes each agent's HOME and TMPDIR.
type homes struct {
	dir       string
	owner     *syscall.Credential // nil for the daemon's own user
	gitconfig func() []byte
	gitCopies sync.Map // of *gitCopy, by agent
	tempLinks sync.Map // of paths, by agent

	mu sync.Mutex // held while an agent's folders are made, so that none is used half seeded
}

func newHomes(stateDir string, owner *syscall.Credential) (*homes, error) {
	if stateDir == "" {
		return nil, errors.New("the sandbox needs a state folder")
	}
	h := &homes{owner: owner, gitconfig: sync.OnceValue(gitIdentity)}
	dir, err := filepath.Abs(filepath.Join(stateDir, "agents"))
	if err == nil {
		err = os.MkdirAll(dir, h.passageMode())
	}
	if err == nil {
		h.dir, err = filepath.EvalSymlinks(dir)
	}
	if err == nil {
		err = errors.Join(h.installGitHooks(), os.MkdirAll(h.scratch(), 0o700), os.MkdirAll(h.published(), 0o755))
	}
	if err == nil {
		err = os.Chmod(h.published(), 0o755) // for sandbox.user, whatever the umask
	}
	if err != nil {
		return nil, fmt.Errorf("making the agents' folders: %w", err)
	}
	return h, nil
}

// scratch is an empty folder, on which each keeper mounts in its own namespace.
func (h *homes) scratch() string { return h.dir + "/scratch" }

func (h *homes) published() string { return h.dir + "/published" }

// Publish writes a file that every command can read and run, and none can change. Its name may have a folder.
// It returns the file's path, which is the same inside the sandbox.
func (p *Pool) Publish(name string, data []byte) (string, error) {
	path := filepath.Join(p.homes.published(), name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return "", err
	}
	// The mode is set again for sandbox.user, whatever the umask.
	return path, errors.Join(os.Chmod(filepath.Dir(path), 0o755), replaceFile(path, data, 0o755))
}

// Self returns a path by which a command can start the daemon's binary.
func (p *Pool) Self() string {
	self, _ := os.Executable() // it needs only /proc, without which no worker starts
	return self
}

// replaceFile never leaves a file half written.
func replaceFile(path string, data []byte, mode fs.FileMode) error {
	draft, err := os.CreateTemp(filepath.Dir(path), ".new")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(data)
	if err := errors.Join(err, draft.Chmod(mode), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}

// passageMode is the mode of the folders above a HOME, through which sandbox.user must pass.
func (h *homes) passageMode() fs.FileMode {
	if h.owner != nil {
		return 0o711
	}
	return 0o700
}

// of names an agent's folders. An id may be any text, so the name is a readable part and a digest.
func (h *homes) of(agent string) (home, tmp string) {
	const longest = 24
	readable := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' {
			return r
		}
		return '_'
	}, agent[:min(len(agent), longest)])
	digest := sha256.Sum256([]byte(agent))
	dir := h.dir + "/" + readable + "-" + hex.EncodeToString(digest[:10])
	return dir + "/home", dir + "/tmp"
}

// create makes what is missing. It never writes into an existing HOME, where a command may have left links.
func (h *homes) create(agent string) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	home, tmp := h.of(agent)
	err := os.MkdirAll(filepath.Dir(home), h.passageMode())
	for _, dir := range []string{home, tmp} {
		if err != nil {
			break
		}
		err = os.Mkdir(dir, 0o700)
		if err == nil && dir == home {
			err = h.seed(home)
		}
		if err == nil || errors.Is(err, fs.ErrExist) {
			err = errors.Join(h.give(dir), os.Chmod(dir, 0o700)) // a command may have closed it
		}
	}
	if err != nil {
		return fmt.Errorf("making the agent's HOME and TMPDIR: %w", err)
	}
	h.stamp(agent)
	return nil
}

func (h *homes) seed(home string) error {
	path := filepath.Join(home, ".gitconfig")
	if err := os.WriteFile(path, h.gitconfig(), 0o600); err != nil {
		return err
	}
	return h.give(path)
}

func (h *homes) give(path string) error {
	if h.owner == nil {
		return nil
	}
	return os.Lchown(path, int(h.owner.Uid), int(h.owner.Gid))
}

// Give hands a file that the daemon has made, such as a workspace, to sandbox.user, if there is one.
func (p *Pool) Give(path string) error { return p.homes.give(path) }

// sharePipe lets sandbox.user open one of the daemon's pipes again, as /dev/stderr does.
func (p *Pool) sharePipe(file *os.File) {
	if p.user == nil {
		return
	}
	if name, _ := pathOf(file); strings.HasPrefix(name, "pipe:") {
		_ = file.Chown(int(p.user.Uid), int(p.user.Gid)) // the descriptor itself works regardless
	}
}
