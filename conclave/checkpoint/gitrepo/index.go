// Package gitrepo reads what checkpoints must know of a git repository: the paths in its index ([ParseIndex]), the
// settings that start or redirect programs ([Steering]), and what a commit holds at a path ([Holds]).
//
// Every input may have been written by an agent. It opens no file, and does not read reftables.
package gitrepo

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash"
	"slices"
	"strings"
)

// Index is what an index file stages.
type Index struct {
	Paths []string // sorted
	// Digest is of the entries without their stat data, which `git status` rewrites.
	Digest [sha256.Size]byte
}

var errIndex = errors.New("not a git index of version 2, 3 or 4")

// The layout of an index, from gitformat-index(5).
const (
	indexHeaderSize = 12
	statSize        = 40 // before an entry's object id
	modeOffset      = 24
	extendedFlag    = 0x4000
	nameLengthMask  = 0xfff
	maxPathBytes    = 4096
)

// ParseIndex reads an index file. The file does not name its hash function, so both are tried.
func ParseIndex(data []byte) (*Index, error) {
	if len(data) < indexHeaderSize || string(data[:4]) != "DIRC" {
		return nil, errIndex
	}
	if index, err := parseEntries(data, sha1.Size); err == nil {
		return index, nil
	}
	return parseEntries(data, sha256.Size)
}

func parseEntries(data []byte, idSize int) (*Index, error) {
	reader := entryReader{
		rest:    data[indexHeaderSize:],
		version: binary.BigEndian.Uint32(data[4:]),
		idSize:  idSize,
		digest:  sha256.New(),
	}
	if reader.version < 2 || reader.version > 4 {
		return nil, errIndex
	}
	index := &Index{}
	for range binary.BigEndian.Uint32(data[8:]) {
		if !reader.next() {
			return nil, errIndex
		}
		index.Paths = append(index.Paths, reader.path)
	}
	slices.Sort(index.Paths) // a split index starts with entries that have no name
	reader.digest.Sum(index.Digest[:0])
	return index, nil
}

type entryReader struct {
	rest    []byte
	version uint32
	idSize  int
	digest  hash.Hash
	path    string // of the entry that was read last
}

// next reads one entry, and reports whether it is well formed.
func (r *entryReader) next() bool {
	fixed := statSize + r.idSize + 2
	if len(r.rest) < fixed+2 {
		return false
	}
	flags := binary.BigEndian.Uint16(r.rest[fixed-2:])
	if flags&extendedFlag != 0 {
		fixed += 2
	}
	shared, nameStart := "", fixed
	if r.version == 4 {
		drop, size := offsetVarint(r.rest[fixed:])
		if size == 0 || drop > len(r.path) {
			return false
		}
		shared, nameStart = r.path[:len(r.path)-drop], fixed+size
	}
	name, _, found := bytes.Cut(r.rest[nameStart:], []byte{0})
	r.path = shared + string(name)
	end := nameStart + len(name) + 1
	if r.version != 4 {
		end = (end + 7) &^ 7
	}
	fits := len(r.path) <= maxPathBytes && min(len(r.path), nameLengthMask) == int(flags&nameLengthMask)
	if !found || !fits || end > len(r.rest) {
		return false
	}
	r.digest.Write(r.rest[modeOffset : modeOffset+4])
	r.digest.Write(r.rest[statSize:end])
	r.rest = r.rest[end:]
	return true
}

// offsetVarint reads the number encoding of gitformat-pack(5). A size of 0 means that there is no small number.
func offsetVarint(data []byte) (value, size int) {
	for i, b := range data[:min(len(data), 3)] {
		value += int(b & 0x7f)
		if b&0x80 == 0 {
			return value, i + 1
		}
		value = (value + 1) << 7
	}
	return 0, 0
}

// Tracks reports whether the index has that path, or one below it.
func (x *Index) Tracks(path string) bool {
	if _, found := slices.BinarySearch(x.Paths, path); found {
		return true
	}
	i, _ := slices.BinarySearch(x.Paths, path+"/")
	return i < len(x.Paths) && strings.HasPrefix(x.Paths[i], path+"/")
}
