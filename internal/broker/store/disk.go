package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// ReserveFile, in the state directory, takes up disk that an operator's changes get once the rest is full.
const ReserveFile = "reserve"

// Each of these sizes is less on a small disk.
const (
	maxReserve   = 16 << 20
	reserveParts = 8         // it is given up in parts, since whatever filled the disk may take each
	maxLowMark   = 512 << 20 // below this much room, the disk is low

	// LargeWrite is the size past which a write is refused while the disk is very low.
	LargeWrite = 16 << 10

	measureEvery = time.Second
	// fullFor is how long a write that found no room counts for more than the database's free pages.
	fullFor = 5 * time.Second
)

// ErrLow means that a large write was refused, so that small ones can go on.
var ErrLow = errors.New("the disk that holds the broker's state is nearly full")

// Disk is the state of the file system that holds the state directory.
type Disk struct {
	Size, Free int64
	Room       int64 // Free, and the free pages of the database
	Low, Full  bool  // while it is Full, agents' actions are refused
}

// Problem returns ErrFull, ErrLow or nil, with the figures.
func (d Disk) Problem() error {
	problem := ErrLow
	if d.Full {
		problem = ErrFull
	} else if !d.Low {
		return nil
	}
	return fmt.Errorf("%w: %d of %d MiB are left", problem, d.Room>>20, d.Size>>20)
}

func (d Disk) reserve() int64 { return min(maxReserve, d.Size/8) }

// floor is what agents must leave. It is more than one part of the reserve, so they do not get that.
func (d Disk) floor() int64   { return d.reserve() / 2 }
func (d Disk) lowMark() int64 { return d.floor() + min(maxLowMark, d.Size/10) }

// diskWatch is what a store knows of its disk.
type diskWatch struct {
	low       atomic.Bool // at the last measurement
	lastFull  atomic.Pointer[time.Time]
	reserving sync.Mutex
}

// Disk measures the disk. One that cannot be measured, or that does not hold the database, has no problem.
func (s *Store) Disk(ctx context.Context) Disk {
	d := s.statDisk()
	if d.Size == 0 || s.engine.shared() {
		return d
	}
	lastFull := s.disk.lastFull.Load()
	if d.Free < d.lowMark() && (lastFull == nil || time.Since(*lastFull) > fullFor) {
		var reusable int64
		// If the database does not answer, none counts.
		_ = s.get(ctx, "SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size", nil, &reusable)
		d.Room += reusable
	}
	d.Low, d.Full = d.Room < d.lowMark(), d.Room < d.floor()
	s.disk.low.Store(d.Low)
	return d
}

func (s *Store) statDisk() Disk {
	var fs syscall.Statfs_t
	if syscall.Statfs(s.dir, &fs) != nil {
		return Disk{}
	}
	free := int64(fs.Bavail * uint64(fs.Bsize))
	return Disk{Size: int64(fs.Blocks * uint64(fs.Bsize)), Free: free, Room: free}
}

// CheckRoom returns ErrFull or ErrLow if an agent may not add n bytes to the database.
func (s *Store) CheckRoom(ctx context.Context, n int64) error {
	if n <= LargeWrite && !s.disk.low.Load() {
		return nil
	}
	switch d := s.Disk(ctx); {
	case d.Full:
		return ErrFull
	case n > LargeWrite && !s.engine.shared() && d.tooLow(d.Room-n):
		return ErrLow
	}
	return nil
}

// CheckSpool returns ErrLow if an agent may not add n bytes to a file in the state directory.
func (s *Store) CheckSpool(n int64) error {
	if d := s.statDisk(); d.tooLow(d.Free - n) {
		return ErrLow
	}
	return nil
}

// tooLow is true from halfway between the low mark and the floor, so that the warning comes first.
func (d Disk) tooLow(left int64) bool { return d.Size > 0 && left < (d.lowMark()+d.floor())/2 }

// watchDisk keeps the reserve whole while there is room for it, and logs when the disk gets low or full.
func (s *Store) watchDisk(ctx context.Context) {
	var last Disk
	look := func(ctx context.Context) error {
		d := s.Disk(ctx)
		if d.Low && !last.Low || d.Full && !last.Full {
			s.log.Warn("store: free some disk, or run wardgate audit prune", "error", d.Problem())
		}
		last = d
		return s.fillReserve(d)
	}
	s.repeat(ctx, measureEvery, "keep a reserve of disk", look)
}

func (s *Store) fillReserve(d Disk) error {
	s.disk.reserving.Lock()
	defer s.disk.reserving.Unlock()
	name, missing := filepath.Join(s.dir, ReserveFile), d.reserve()
	if info, err := os.Stat(name); err == nil {
		missing -= info.Size()
	}
	if missing <= 0 || d.Free-missing < d.reserve() || s.engine.shared() {
		return nil
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	block := make([]byte, 256<<10)
	rand.Read(block) // zeros would take no room on a file system that compresses
	for ; missing > 0 && err == nil; missing -= int64(len(block)) {
		_, err = file.Write(block[:min(missing, int64(len(block)))])
	}
	return errors.Join(err, file.Close())
}

// useReserve gives up one part of the reserve, and reports whether there was one.
func (s *Store) useReserve() bool {
	s.disk.reserving.Lock()
	defer s.disk.reserving.Unlock()
	name := filepath.Join(s.dir, ReserveFile)
	info, err := os.Stat(name)
	if err != nil || info.Size() == 0 {
		return false
	}
	return os.Truncate(name, max(0, info.Size()-max(s.statDisk().reserve()/reserveParts, 1<<16))) == nil
}

// WithReserve calls write, and again with more of the reserve for as long as it fails with ErrFull.
func (s *Store) WithReserve(ctx context.Context, write func() error) error {
	err := write()
	for more := true; errors.Is(err, ErrFull) && more && !s.engine.shared(); err = write() {
		// Once it is copied into the database, the write-ahead log is written again from its start.
		const restart = "PRAGMA wal_checkpoint(RESTART)"
		if _, failed := s.db.ExecContext(context.WithoutCancel(ctx), restart); failed == nil {
			if err = write(); !errors.Is(err, ErrFull) {
				break
			}
		}
		more = s.useReserve()
	}
	return err
}
