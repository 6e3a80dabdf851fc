package audit

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"math/bits"
	"slices"
	"strings"
	"time"
)

// Indexes that the database keeps would make every append several times dearer, and searching text
// would differ between the databases. Instead each full block of records is summarised once, in the
// background, in four parts. A search reads the small parts first, and only then the records that
// remain. Verify rebuilds the parts, so they cannot be used to hide a record.
const blockSize = 1024

const (
	partSpan    = "span"    // the earliest and the latest time
	partColumns = "columns" // an entry for each record, then the labels that the entries point to
	partGrams   = "grams"   // a Bloom filter of the short substrings of the text
	partText    = "text"    // the number of each record's text, then the distinct texts
)

const (
	entrySize = 8 + 4 + 2*labelCount // time, duration, and the number of each label
	// These bytes do not occur in UTF-8.
	separator = "\xff"
	tooLong   = "\xfe" // stands for a text over maxIndexedText, which a search reads from the record

	maxIndexedText = 16 << 10
	maxGramBytes   = 16 << 10
)

var errBadIndex = errors.New("the audit log's search index is damaged: run `wardgate audit verify`")

func blockOf(seq int64) int64              { return (seq - 1) / blockSize }
func blockBounds(b int64) (from, to int64) { return b*blockSize + 1, (b + 1) * blockSize }

// dictionary numbers distinct strings.
type dictionary struct {
	numbers map[string]uint16
	joined  []byte
}

func (d *dictionary) number(s string) (n uint16, isNew bool) {
	if n, ok := d.numbers[s]; ok {
		return n, false
	}
	if d.numbers == nil {
		d.numbers = map[string]uint16{}
	}
	n = uint16(len(d.numbers))
	d.numbers[s] = n
	d.joined = append(append(d.joined, s...), separator...)
	return n, true
}

// summary builds the parts of one block from its records, in order.
type summary struct {
	count            int
	earliest, latest int64
	entries, textOf  []byte
	labels, texts    dictionary
	grams            [maxGramBytes]byte
}

func (s *summary) add(r *Record) {
	at := r.Time.UnixMicro()
	if s.count++; s.count == 1 {
		s.earliest, s.latest = at, at
	}
	s.earliest, s.latest = min(s.earliest, at), max(s.latest, at)
	s.entries = binary.LittleEndian.AppendUint64(s.entries, uint64(at))
	s.entries = binary.LittleEndian.AppendUint32(s.entries, uint32(min(max(r.Duration.Microseconds(), 0), math.MaxUint32)))
	for _, label := range r.labels() {
		n, _ := s.labels.number(label)
		s.entries = binary.LittleEndian.AppendUint16(s.entries, n)
	}
	text := r.searchText()
	kept := text
	if len(text) > maxIndexedText {
		kept = tooLong
	}
	n, isNew := s.texts.number(kept)
	s.textOf = binary.LittleEndian.AppendUint16(s.textOf, n)
	if isNew || kept == tooLong {
		eachGram(text, func(bit uint32) { s.grams[bit/8%maxGramBytes] |= 1 << (bit % 8) })
	}
}

func (s *summary) parts() map[string][]byte {
	return map[string][]byte{
		partSpan:    binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, uint64(s.earliest)), uint64(s.latest)),
		partColumns: append(s.entries, s.labels.joined...),
		partGrams:   shrink(s.grams[:]),
		partText:    append(s.textOf, s.texts.joined...),
	}
}

// eachGram hashes every substring of 2, 3 and 6 bytes: the short ones serve short searches, and
// the long ones tell apart phrases that are made of common words.
func eachGram(text string, visit func(bit uint32)) {
	var window uint64
	for i := range len(text) {
		window = window<<8 | uint64(text[i])
		for _, size := range [...]int{2, 3, 6} {
			if i+1 >= size {
				visit(uint32(window & (1<<(8*size) - 1) * 0x9e3779b97f4a7c15 >> 40))
			}
		}
	}
}

// shrink folds a Bloom filter in half for as long as at most a quarter of it would be set.
func shrink(grams []byte) []byte {
	set := 0
	for _, b := range grams {
		set += bits.OnesCount8(b)
	}
	for half := len(grams) / 2; half > 0 && set*4 <= half*8; half /= 2 {
		for i, b := range grams[half:] {
			grams[i] |= b
		}
		grams = grams[:half]
	}
	return grams
}

// mayContain reports false only if no text of the block contains the needle.
func mayContain(grams []byte, needle string) bool {
	all := true
	if len(grams) > 0 {
		eachGram(needle, func(bit uint32) { all = all && grams[int(bit/8)%len(grams)]&(1<<(bit%8)) != 0 })
	}
	return all
}

// containing returns those of the offsets whose records, by a text part, may contain the needle.
func containing(part []byte, offsets []int, needle []byte) ([]int, error) {
	if len(part) < 2*blockSize {
		return nil, errBadIndex
	}
	texts := bytes.Split(part[2*blockSize:], []byte(separator))
	return slices.DeleteFunc(offsets, func(offset int) bool {
		text := texts[min(int(binary.LittleEndian.Uint16(part[2*offset:])), len(texts)-1)]
		return string(text) != tooLong && !bytes.Contains(text, needle)
	}), nil
}

// columns is a columns part, read in place.
type columns struct {
	entries []byte
	labels  []string
}

func readColumns(part []byte) (columns, error) {
	if len(part) < blockSize*entrySize {
		return columns{}, errBadIndex
	}
	return newColumns(part[:blockSize*entrySize], part[blockSize*entrySize:]), nil
}

func newColumns(entries, labels []byte) columns {
	return columns{entries, strings.Split(string(labels), separator)}
}

func (c *columns) len() int                { return len(c.entries) / entrySize }
func (c *columns) entry(offset int) *entry { return (*entry)(c.entries[offset*entrySize:]) }

// label returns the number of one of an entry's labels, which is within c.labels even if the part is damaged.
func (c *columns) label(e *entry, which int) int {
	return min(int(binary.LittleEndian.Uint16(e[12+2*which:])), len(c.labels)-1)
}

type entry [entrySize]byte

func (e *entry) time() int64    { return int64(binary.LittleEndian.Uint64(e[:])) }
func (e *entry) micros() uint32 { return binary.LittleEndian.Uint32(e[8:]) }

// pick appends the offsets of the entries that pass the filter's labels and times.
func (c *columns) pick(offsets []int, f *Filter) []int {
	type test struct {
		which    int
		accepted []bool // by the number of the label
	}
	var tests []test
	for which := range labelCount {
		if f.accepts(which, separator) { // no label is that, so the filter takes any
			continue
		}
		accepted := make([]bool, len(c.labels))
		for n, label := range c.labels {
			accepted[n] = f.accepts(which, label)
		}
		if !slices.Contains(accepted, true) {
			return offsets
		}
		tests = append(tests, test{which, accepted})
	}
	since, until := f.span()
entries:
	for offset := range c.len() {
		e := c.entry(offset)
		for _, t := range tests {
			if !t.accepted[c.label(e, t.which)] {
				continue entries
			}
		}
		if at := e.time(); at >= since && at <= until {
			offsets = append(offsets, offset)
		}
	}
	return offsets
}

// span returns the first and the last microsecond at which a record may pass the filter.
func (f *Filter) span() (since, until int64) {
	since, until = math.MinInt64, math.MaxInt64
	if !f.Since.IsZero() {
		since = f.Since.Add(time.Microsecond - 1).UnixMicro()
	}
	if !f.Until.IsZero() {
		until = f.Until.Add(-1).UnixMicro()
	}
	return since, until
}
