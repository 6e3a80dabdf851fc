package checkpoint

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/restic/chunker"
	"golang.org/x/sys/unix"
)

// A larger file than minChunk is cut where its content says, so that an insertion changes one chunk.
const (
	minChunk   = 512 << 10
	maxChunk   = 2 << 20
	chunkBits  = 16                            // a cut comes 64 KiB past minChunk, on average
	polynomial = chunker.Pol(0x3DA3358B4DC173) // any irreducible one of degree 53 will do
)

var (
	errStoreFull = errors.New("the store of checkpoints has reached checkpoints.max_bytes")
	errTotalFull = fmt.Errorf("the checkpoints of all roots have reached %d times checkpoints.max_bytes", Shares)
	errDiskFull  = errors.New("the disk of the daemon's state_dir is full")
	errDamaged   = errors.New("its copy in the store of checkpoints is damaged")
)

// chunk says where the content with a digest lies in the pack.
type chunk struct {
	Digest       string
	Offset, Size int64
}

// pack is one file that holds each chunk once. It only grows; holes are punched where chunks are no longer needed.
type pack struct {
	file     *os.File
	limit    int64
	allowed  int64 // what the other roots' packs left of the total at the last scan
	chunks   map[string]chunk
	end      int64
	tail     []byte // what lies just before end, and is not in the file yet
	used     int64
	unlogged []chunk // those that the journal does not have yet
	free     int64   // of the disk, less the reserve; negative if it is to be asked again

	// spare holds the chunks of protected files while there is no room for them.
	spare     map[string][]byte
	spareSize int

	buffer  []byte
	chunker *chunker.Chunker
}

func digestOf(data []byte) string {
	sum := sha256.Sum256(data)
	return string(sum[:])
}

// digests splits the Content of a file.
func digests(content string) (all []string) {
	for ; content != ""; content = content[sha256.Size:] {
		all = append(all, content[:sha256.Size])
	}
	return all
}

// room returns why size more bytes do not fit.
func (p *pack) room(size int64) error {
	if p.free < 0 {
		var disk unix.Statfs_t
		if err := unix.Fstatfs(int(p.file.Fd()), &disk); err != nil {
			return err
		}
		block := int64(disk.Bsize) //nolint:unconvert // it is narrower on darwin
		p.free = max(0, int64(disk.Bavail)*block-min(DiskReserve, int64(disk.Blocks)*block/20))
		if disk.Blocks == 0 { // the file system has no size
			p.free = p.limit
		}
	}
	switch {
	case p.used+size > p.limit:
		return errStoreFull
	case p.used+size > p.allowed:
		return errTotalFull
	case size > p.free:
		return errDiskFull
	}
	return nil
}

// save stores a file of about that size, and returns its Content. After an error the pack is as it was.
func (p *pack) save(file io.Reader, size int64, protected bool) (string, error) {
	if size > p.limit && !protected {
		return "", errStoreFull
	}
	if p.buffer == nil {
		p.buffer = make([]byte, maxChunk)
	}
	var content strings.Builder
	first := len(p.unlogged)
	err := p.split(io.LimitReader(file, size), size, func(data []byte) error {
		digest := digestOf(data)
		content.WriteString(digest)
		err := p.add(digest, data)
		if err != nil && protected && p.spareSize+len(data) <= MaxSpareBytes {
			p.keepSpare(digest, data)
			return nil
		}
		return err
	})
	if err != nil {
		p.dropFrom(first)
		return "", err
	}
	return content.String(), nil
}

func (p *pack) split(file io.Reader, size int64, take func([]byte) error) error {
	if size <= minChunk {
		n, err := io.ReadFull(file, p.buffer[:size])
		if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
			return err
		}
		return take(p.buffer[:n])
	}
	if p.chunker == nil {
		p.chunker = chunker.New(nil, polynomial)
	}
	p.chunker.ResetWithBoundaries(file, polynomial, minChunk, maxChunk)
	p.chunker.SetAverageBits(chunkBits)
	for {
		next, err := p.chunker.Next(p.buffer)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = take(next.Data)
		}
		if err != nil {
			return err
		}
	}
}

func (p *pack) add(digest string, data []byte) error {
	if _, has := p.chunks[digest]; has {
		return nil
	}
	c := chunk{Digest: digest, Offset: p.end, Size: int64(len(data))}
	if err := p.room(c.Size); err != nil {
		return err
	}
	if len(p.tail) >= minChunk {
		if err := p.flush(); err != nil {
			return err
		}
	}
	p.tail = append(p.tail, data...)
	p.index(c)
	p.free -= c.Size
	p.unlogged = append(p.unlogged, c)
	return nil
}

// written is how much of the pack is in its file.
func (p *pack) written() int64 { return p.end - int64(len(p.tail)) }

// flush writes the tail, which spares each small file a system call. After an error the tail stays.
func (p *pack) flush() error {
	if _, err := p.file.WriteAt(p.tail, p.written()); err != nil {
		return err
	}
	p.tail = p.tail[:0]
	return nil
}

func (p *pack) index(c chunk) {
	p.chunks[c.Digest] = c
	p.end = max(p.end, c.Offset+c.Size)
	p.used += c.Size
}

func (p *pack) keepSpare(digest string, data []byte) {
	if _, has := p.spare[digest]; !has {
		p.spare[digest] = slices.Clone(data)
		p.spareSize += len(data)
	}
}

// dropFrom removes the chunks that were added last.
func (p *pack) dropFrom(first int) {
	for _, c := range slices.Backward(p.unlogged[first:]) {
		delete(p.chunks, c.Digest)
		p.tail = p.tail[:max(0, len(p.tail)-int(c.Size))]
		p.end -= c.Size
		p.used -= c.Size
	}
	p.unlogged, p.free = p.unlogged[:first], -1
	_ = p.file.Truncate(p.written()) // the next chunk overwrites what stays
}

// has reports whether all of a file's content is there.
func (p *pack) has(e *entry) bool {
	return !e.isFile() || !slices.ContainsFunc(digests(e.Content), func(digest string) bool {
		_, stored := p.chunks[digest]
		_, spare := p.spare[digest]
		return !stored && !spare
	})
}

func (p *pack) read(digest string) ([]byte, error) {
	if data, has := p.spare[digest]; has {
		return data, nil
	}
	c := p.chunks[digest]
	data := make([]byte, c.Size)
	if c.Offset >= p.written() {
		copy(data, p.tail[c.Offset-p.written():])
	} else if _, err := p.file.ReadAt(data, c.Offset); err != nil {
		return nil, fmt.Errorf("%w: %w", errDamaged, err)
	}
	if digestOf(data) != digest {
		return nil, errDamaged
	}
	return data, nil
}

func (p *pack) copy(dst io.Writer, e *entry) error {
	for _, digest := range digests(e.Content) {
		data, err := p.read(digest)
		if err == nil {
			_, err = dst.Write(data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// text returns the content of a saved file of at most limit bytes.
func (p *pack) text(e *entry, limit int64) (string, bool) {
	if !e.isFile() || e.Unsaved || e.Size > limit {
		return "", false
	}
	var text strings.Builder
	err := p.copy(&text, e)
	return text.String(), err == nil
}

// keepOnly forgets every other chunk, and reports whether there was one.
func (p *pack) keepOnly(needed map[string]bool) bool {
	before := len(p.chunks)
	for digest, c := range p.chunks {
		if !needed[digest] {
			delete(p.chunks, digest)
			p.used -= c.Size
		}
	}
	for digest, data := range p.spare {
		if !needed[digest] {
			delete(p.spare, digest)
			p.spareSize -= len(data)
		}
	}
	return len(p.chunks) < before
}

// punchGaps gives the disk back what lies between the chunks.
func (p *pack) punchGaps() error {
	byOffset := func(a, b chunk) int { return cmp.Compare(a.Offset, b.Offset) }
	var from int64
	p.free = -1
	for _, c := range append(slices.SortedFunc(maps.Values(p.chunks), byOffset), chunk{Offset: p.end}) {
		if c.Offset > from {
			if err := punchHole(p.file, from, c.Offset-from); err != nil {
				return err
			}
		}
		from = max(from, c.Offset+c.Size)
	}
	return nil
}
