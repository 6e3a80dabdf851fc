package checkpoint

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"wardgate/policy/paths"
)

// The limits, for each root.
const (
	DefaultMaxBytes = 20 << 30
	DefaultMaxAge   = 7 * 24 * time.Hour
	Recent          = 4 * time.Hour // a younger checkpoint never makes room for another
	Shares          = 4             // all roots together hold that many times MaxBytes
	DiskReserve     = 256 << 20     // that the store leaves free, or a twentieth of a smaller disk

	MaxFiles        = 2_000_000 // names in the index
	MaxDepth        = 512       // a deeper folder is left out
	MaxChanges      = 2_000_000 // actions and changed paths in the history
	MaxWatchedFiles = 8192      // watches, beyond which only folders, protected and hard-linked files get one
	MaxOpenRoots    = 16        // of a daemon, whose indexes stay in memory while they are idle

	MaxSpareBytes    = 32 << 20  // of protected files, kept in memory while the store has no room
	MaxSettingsBytes = 1 << 20   // of a git config or pointer file
	MaxIndexBytes    = 256 << 20 // of a git index or packed-refs
	MaxBranches      = 2000      // commits in which the version of a protected file is looked for
	MaxMounted       = 64        // protected files that are mounted read-only
	MaxDiffBytes     = 4 << 20   // of a file whose lines are compared
	MaxDiffTotal     = 32 << 20  // of the files in one diff
)

const (
	patrolInterval   = 100 * time.Millisecond
	deletionDelay    = time.Second
	progressInterval = 2 * time.Second
	syncDelay        = 5 * time.Second
	upkeepInterval   = time.Hour
)

// Options are what a Store is made from.
type Options struct {
	Dir      string              // for this Store alone, out of every command's reach
	MaxBytes int64               // zero takes the default, here and for MaxAge
	MaxAge   time.Duration       // of a checkpoint
	User     *syscall.Credential // whom commands run as; nil for the daemon's own user
	// NoSandbox means that commands keep the daemon's capabilities.
	NoSandbox bool
	// Git runs git with these arguments, confined to reading root, and returns its output.
	Git func(root, stdin string, args ...string) ([]byte, error)
	// OnHeld is given each held change that no [Line.End] returns: that of a job, or one from before a restart.
	// It must not block.
	OnHeld func(Held)
	Log    *slog.Logger
}

// Store holds the checkpoints of a daemon's roots. It is safe for concurrent use.
type Store struct {
	Options
	uid     uint32
	ctx     context.Context // ends with Close
	stop    context.CancelFunc
	work    sync.WaitGroup // upkeep, and the trees that are loading
	scanned atomic.Int64   // names, for the sake of progress reports

	mu    sync.Mutex // guards trees, and each one's users and lastUsed
	trees map[string]*tree

	admins sync.Map // for each root that is a linked worktree, what Action.Worktrees has said of it
	sizes  sync.Map // the bytes in each root's pack, open or not, as an int64
}

// Open returns a Store, which must be closed. In the background it finishes what a crash has left.
func Open(opts Options) *Store {
	opts.MaxBytes = cmp.Or(opts.MaxBytes, DefaultMaxBytes)
	opts.MaxAge = cmp.Or(opts.MaxAge, DefaultMaxAge)
	s := &Store{Options: opts, uid: uint32(os.Geteuid()), trees: map[string]*tree{}}
	if opts.User != nil {
		s.uid = opts.User.Uid
	}
	s.ctx, s.stop = context.WithCancel(context.Background())
	roots := s.Roots()
	s.work.Go(func() { s.keepUp(roots) })
	return s
}

// Check returns why the store can hold no checkpoint at all.
func (s *Store) Check() error {
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return err
	}
	th, err := startThread(s.takeCommandsIDs)
	th.stop()
	return err
}

// Close waits for the work under way. Lines that have not ended are left as a crash would leave them.
func (s *Store) Close() {
	s.mu.Lock()
	s.stop()
	trees := s.trees
	s.trees = nil
	s.mu.Unlock()
	s.work.Wait()
	for _, t := range trees {
		t.close()
	}
}

// Roots lists the roots that have checkpoints.
func (s *Store) Roots() []string {
	dirs, _ := os.ReadDir(s.Dir) // there is none before the first checkpoint
	var roots []string
	for _, dir := range dirs {
		if root, _ := os.ReadFile(filepath.Join(s.Dir, dir.Name(), rootName)); filepath.IsAbs(string(root)) {
			roots = append(roots, string(root))
		}
	}
	slices.Sort(roots)
	return slices.Compact(roots)
}

// totalLeft returns how much all roots but one leave of their total.
func (s *Store) totalLeft(except string) int64 {
	left := Shares * min(s.MaxBytes, math.MaxInt64/Shares)
	for root, size := range s.sizes.Range {
		if root != except {
			left -= size.(int64)
		}
	}
	return left
}

// outermost returns the roots that lie in no other, in the order in which their trees are locked.
func outermost(roots []string) []string {
	var outer []string
	for _, root := range slices.Sorted(slices.Values(roots)) {
		if !paths.Within(root, outer...) {
			outer = append(outer, root)
		}
	}
	return outer
}

// use returns the tree of a root, which stays open until release.
func (s *Store) use(root string) (*tree, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.ctx.Err(); err != nil {
		return nil, err
	}
	t := s.trees[root]
	if t == nil {
		s.closeSurplus()
		t = newTree(s, root)
		s.trees[root] = t
		t.users++
		t.lock()
		s.work.Go(func() {
			t.load()
			t.unlock()
			s.release(t)
		})
	}
	t.users++
	t.lastUsed = time.Now()
	return t, nil
}

func (s *Store) release(t *tree) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t.users--
	if t.users == 0 && t.broken != nil && s.trees != nil { // the next use tries to open its files again
		delete(s.trees, t.root)
		t.close()
	}
}

// closeSurplus closes the idle trees that were used longest ago, to make room for one more.
func (s *Store) closeSurplus() {
	byUse := func(a, b *tree) int { return a.lastUsed.Compare(b.lastUsed) }
	for _, t := range slices.SortedFunc(maps.Values(s.trees), byUse) {
		if len(s.trees) >= MaxOpenRoots && t.users == 0 {
			delete(s.trees, t.root)
			t.close()
		}
	}
}

// with calls f with the trees of these roots, locked. progress, unless nil, is called while that takes long.
func (s *Store) with(ctx context.Context, roots []string, progress func(files int64), f func([]*tree) error) error {
	var trees []*tree
	for _, root := range roots {
		t, err := s.use(root)
		if err != nil {
			return err
		}
		defer s.release(t)
		if err := t.await(ctx, progress); err != nil {
			return err
		}
		defer t.unlock()
		trees = append(trees, t)
	}
	return f(trees)
}
