// Package spool keeps bytes that the broker must have whole before it can go on: input that is checked or
// shown, and the output for a JSON reply. A [Spool] stays in memory while its agent's share allows, and moves
// to a file after that. The file is unlinked at once, so that a crash leaves nothing, and is not encrypted.
package spool

import (
	"cmp"
	"errors"
	"io"
	"os"

	"wardgate/internal/api/budget"
)

const (
	// free is how much memory a Spool may have without counting it.
	free = 16 << 10
	// maxInMemory is how much it may have at all.
	maxInMemory = 16 << 20
)

// Room is where a Spool may grow.
type Room struct {
	Memory, Disk budget.Hold
	Dir          string
	// Check returns an error if the disk cannot spare n more bytes.
	Check func(n int64) error
	// Wait is [budget.Hold.Wait] for the Disk, within the time that the caller has.
	Wait func(disk *budget.Hold, n int64) error
}

// Spool is written from its start, and then read. It must be closed.
type Spool struct {
	room            Room
	expected, limit int64
	memory          []byte
	file            *os.File
	size            int64
}

// New returns a Spool to which at most limit bytes will be written. expected is how many, or 0 if that is not known.
func New(room Room, expected, limit int64) *Spool {
	return &Spool{room: room, expected: cmp.Or(max(expected, 0), limit), limit: limit}
}

// Size is how much has been written.
func (s *Spool) Size() int64 { return s.size }

// Write may wait for the agent's other spools to end.
func (s *Spool) Write(p []byte) (int, error) {
	if s.file == nil && s.grow(len(p)) {
		s.memory = append(s.memory, p...)
		s.size += int64(len(p))
		return len(p), nil
	}
	if err := s.room.Check(int64(len(p))); err != nil {
		return 0, err
	}
	if err := s.takeDisk(s.size + int64(len(p))); err != nil {
		return 0, err
	}
	if s.file == nil {
		if err := s.spill(); err != nil {
			return 0, err
		}
	}
	n, err := s.file.Write(p)
	s.size += int64(n)
	return n, err
}

// grow reports whether memory has, or has been given, room for n more bytes.
func (s *Spool) grow(n int) bool {
	needed := len(s.memory) + n
	if needed <= cap(s.memory) {
		return true
	}
	if s.expected > maxInMemory && needed > maxInMemory/16 {
		return false // it is unlikely to stay there
	}
	size := max(needed, min(4*cap(s.memory), int(s.expected)))
	if size > maxInMemory || size > free && !s.room.Memory.Try(int64(size)) {
		return false
	}
	s.memory = append(make([]byte, 0, size), s.memory...)
	return true
}

// takeDisk takes at once all that the spool may need. Spools that each waited for a little more could wait for ever.
func (s *Spool) takeDisk(needed int64) error {
	if needed > s.expected {
		s.expected = s.limit
	}
	return s.room.Wait(&s.room.Disk, s.expected)
}

func (s *Spool) spill() error {
	file, err := os.CreateTemp(s.room.Dir, "spool-")
	if err != nil {
		return err
	}
	if err = os.Remove(file.Name()); err == nil {
		_, err = file.Write(s.memory)
	}
	if err != nil {
		return errors.Join(err, file.Close())
	}
	s.file, s.memory = file, nil
	s.room.Memory.Release()
	return nil
}

// End gives back the disk that was taken and not needed. Nothing may be written after it.
func (s *Spool) End() { s.room.Disk.Try(min(s.size, s.room.Disk.Size())) }

// ReadAt implements io.ReaderAt.
func (s *Spool) ReadAt(p []byte, offset int64) (int, error) {
	if s.file != nil {
		return s.file.ReadAt(p, offset)
	}
	n := copy(p, s.memory[min(offset, s.size):])
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

// Reader reads all that has been written.
func (s *Spool) Reader() *io.SectionReader { return io.NewSectionReader(s, 0, s.size) }

// Close frees the spool. A read that is under way may fail.
func (s *Spool) Close() {
	if s.file != nil {
		s.file.Close()
	}
	s.room.Memory.Release()
	s.room.Disk.Release()
}
