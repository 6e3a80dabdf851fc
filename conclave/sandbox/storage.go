package sandbox

// Each agent's HOME and its folder for temporary files have a size and an age. They are ordinary folders, so
// the size is measured now and then, and a fast writer can pass it in between.

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"
)

const (
	defaultTmpBytes  = 16 << 30
	defaultHomeBytes = 64 << 30
	defaultTmpAge    = 10 * 24 * time.Hour
	defaultHomeAge   = 90 * 24 * time.Hour

	leastEntryBytes = 4 << 10   // what an empty file counts as
	measuringShare  = 50        // measuring an agent's folders takes at most one part in so many of the time
	cleaningPeriod  = time.Hour // also how long an agent must have been away before its files are removed
	usedStamp       = "used"    // a file beside HOME, whose time is when the agent last had a worker
)

// fullFolders has a bit for each of an agent's folders that is over its size.
type fullFolders uint32

const (
	homeIsFull fullFolders = 1 << iota
	tmpIsFull
)

// usage is the last measure of one agent's folders.
type usage struct {
	full atomic.Uint32 // of fullFolders

	mu     sync.Mutex // held while they are measured
	at     time.Time
	took   time.Duration
	excess int64 // bytes over the sizes
}

func (u *usage) state() fullFolders { return fullFolders(u.full.Load()) }

func (p *Pool) usageOf(agent string) *usage {
	u, known := p.usages.Load(agent)
	if !known {
		u, _ = p.usages.LoadOrStore(agent, new(usage))
	}
	return u.(*usage)
}

func (s Spec) tmpBytes() int64  { return cmp.Or(s.MaxTmpBytes, defaultTmpBytes) }
func (s Spec) homeBytes() int64 { return cmp.Or(s.MaxHomeBytes, defaultHomeBytes) }

// measure finds which of an agent's folders are full, unless it has done so within rest times the time
// that this took. It reports whether one that was full has grown.
func (p *Pool) measure(agent string, rest time.Duration) (grew bool) {
	u := p.usageOf(agent)
	u.mu.Lock()
	defer u.mu.Unlock()
	began := time.Now()
	if began.Sub(u.at) < rest*u.took {
		return false
	}
	home, tmp := p.homes.of(agent)
	var full fullFolders
	var excess int64
	if over := survey(home, ".").bytes - p.config.homeBytes(); over > 0 {
		full |= homeIsFull
		excess += over
	}
	if over := survey(tmp, ".").bytes - p.config.tmpBytes(); over > 0 {
		full |= tmpIsFull
		excess += over
	}
	grew = full == u.state() && excess > u.excess
	u.full.Store(uint32(full))
	u.excess = excess
	u.at = time.Now()
	u.took = u.at.Sub(began)
	return grew
}

// watchSizes measures the folders of the agents that have workers. New workers can only remove files from
// one that is full. The commands that could still write there are killed if it goes on growing.
func (p *Pool) watchSizes() {
	workers := map[string][]*process{}
	p.mu.Lock()
	for _, procs := range p.workers {
		for _, proc := range procs {
			workers[proc.host.agent] = append(workers[proc.host.agent], proc)
		}
	}
	p.mu.Unlock()
	for agent, procs := range workers {
		p.homes.stamp(agent)
		if _, linked := p.homes.tempLinks.Load(agent); linked {
			p.homes.renewTempLink(agent)
		}
		grew := p.measure(agent, measuringShare)
		for _, proc := range procs {
			proc.removeRedirects()
			// A guest's mounts cannot allow removing alone.
			if grew && (proc.guest != nil || proc.full != p.usageOf(agent).state()) {
				proc.conn.close()
			}
		}
	}
}

type tree struct {
	bytes int64
	used  time.Time // the last change to an entry, or read of a file
}

// survey walks an entry of dir, and follows no link out of dir. What it cannot read does not count.
func survey(dir, name string) (t tree) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return t
	}
	defer root.Close()
	count := func(info fs.FileInfo) {
		inode := inodeOf(info)
		t.bytes += max(inode.Allocated, leastEntryBytes)
		if inode.Changed.After(t.used) {
			t.used = inode.Changed
		}
		if info.Mode().IsRegular() && inode.Accessed.After(t.used) {
			t.used = inode.Accessed
		}
	}
	if info, err := root.Lstat(name); err == nil && !info.IsDir() {
		count(info)
		return t
	}
	_ = fs.WalkDir(root.FS(), name, func(_ string, entry fs.DirEntry, err error) error { // which returns no error
		if err != nil {
			return fs.SkipDir
		}
		if info, err := entry.Info(); err == nil {
			count(info)
		}
		return nil
	})
	return t
}

// stamp notes that an agent is at work.
func (h *homes) stamp(agent string) {
	home, _ := h.of(agent)
	touch(filepath.Join(filepath.Dir(home), usedStamp))
}

func touch(path string) {
	now := time.Now()
	if errors.Is(os.Chtimes(path, now, now), fs.ErrNotExist) {
		_ = os.WriteFile(path, nil, 0o600) // the next cleaning tries again, and removes nothing
	}
}

// clean removes what has passed its age, from the folders of the agents that are away.
func (p *Pool) clean(now time.Time) {
	homes, _ := filepath.Glob(p.homes.dir + "/*/home") // fails only on a bad pattern
	for _, home := range homes {
		dir := filepath.Dir(home)
		awayFor := func(age time.Duration) bool {
			info, err := os.Stat(dir + "/" + usedStamp)
			if err != nil { // an earlier release kept no stamp, so the age starts now
				touch(dir + "/" + usedStamp)
			}
			return err == nil && now.Sub(info.ModTime()) >= max(age, cleaningPeriod)
		}
		p.homes.discard(dir, func() bool { return awayFor(cmp.Or(p.config.MaxHomeAge, defaultHomeAge)) })
		entries, _ := os.ReadDir(dir + "/tmp") // it may have gone with HOME
		for _, entry := range entries {
			if awayFor(0) && now.Sub(survey(dir+"/tmp", entry.Name()).used) >= cmp.Or(p.config.MaxTmpAge, defaultTmpAge) {
				p.homes.discard(dir+"/tmp/"+entry.Name(), func() bool { return awayFor(0) })
			}
		}
	}
}

// discard removes a tree if it is old. It first moves the tree out of reach, while no worker can start.
func (h *homes) discard(path string, old func() bool) {
	h.mu.Lock()
	trash := ""
	if old() {
		trash, _ = os.MkdirTemp(h.dir, "trash") // without it, the tree stays until the next cleaning
	}
	if trash != "" {
		if info, err := os.Lstat(path); err == nil && info.IsDir() {
			_ = os.Chmod(path, 0o700) // a folder must be writable to be moved
		}
		_ = os.Rename(path, trash+"/old") // likewise
		h.gitCopies.Clear()
	}
	h.mu.Unlock()
	if trash != "" {
		removeTree(trash)
	}
}

// removeTree opens read-only folders first, such as those of Go's module cache.
func removeTree(top string) {
	_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error { // which returns no error
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) // what stays closed is left
		}
		return nil
	})
	_ = os.RemoveAll(top) // likewise
}
