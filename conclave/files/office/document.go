package office

import "strings"

// The page, which is A4, in points.
const (
	pageWidth, pageHeight = 595.3, 841.9
	margin                = 56.7
	indentStep            = 22.0 // for each list or quote around a block
	cellPadding           = 4.0
)

// A document is a flat run of blocks. Each knows how deep in lists and quotes it lies.
type document struct {
	blocks []block
	lists  []list
}

type list struct {
	ordered bool
	start   int
	depth   int // of its items
}

type blockKind uint8

const (
	paragraphBlock blockKind = iota
	headingBlock
	codeBlock
	ruleBlock
	tableBlock
)

type block struct {
	kind blockKind
	place
	spans []span
	level int    // of a heading, from 1
	tight bool   // the next block follows with no gap, as in a compact list
	item  *item  // set if the block starts a list item
	table *table // of a tableBlock
}

// place is where a block lies among lists and quotes.
type place struct {
	depth  int
	quotes []int // the depth at which each quote around it starts
}

func (p place) indent() float64 { return float64(p.depth) * indentStep }
func (p place) width() float64  { return pageWidth - 2*margin - p.indent() }

type item struct{ list, number int }

// bullet is the mark of an unordered item at a depth.
func bullet(depth int) string { return [...]string{"▪", "•", "–"}[depth%3] }

// A span is text of one style, from one line of the source. In it, \n breaks the line.
type span struct {
	text  string
	style style
	link  string // an http, https or mailto URL, or empty
	line  int
}

func (s span) alike(other span) bool { return s.style == other.style && s.link == other.link }

type style uint8

const (
	bold style = 1 << iota
	italic
	mono
	struck
)

func plainText(spans []span) string {
	var text strings.Builder
	for _, s := range spans {
		text.WriteString(s.text)
	}
	return text.String()
}

// title is the text of the first heading, if the document starts with one.
func (d *document) title() string {
	if len(d.blocks) == 0 || d.blocks[0].kind != headingBlock {
		return ""
	}
	return plainText(d.blocks[0].spans)
}

type table struct {
	aligns []alignment // one for each column
	rows   [][][]span  // the first is the header
}

type alignment uint8

const (
	alignLeft alignment = iota
	alignCenter
	alignRight
)

// crowded reports whether the table has so many columns that it needs smaller type.
func (t *table) crowded() bool { return len(t.aligns) > 7 }

func (t *table) fontSize() float64 {
	if t.crowded() {
		return 7.5
	}
	return 9.5
}

// columnWidths shares out at most room. Each column gets its longest word if that can be had, and
// what is left goes to those with more text. measure gives the width of text at a size of one point.
func (t *table) columnWidths(room float64, measure func(string, style) float64) []float64 {
	least, most := make([]float64, len(t.aligns)), make([]float64, len(t.aligns))
	padded := func(width float64) float64 { return min(room, (width+0.5)*t.fontSize()+2*cellPadding) }
	for _, row := range t.rows {
		for i, spans := range row {
			word, whole := extent(spans, measure)
			least[i] = max(least[i], padded(word))
			most[i] = max(most[i], padded(whole))
		}
	}
	widths := make([]float64, len(t.aligns))
	spare := widen(widths, least, room)
	widen(widths, most, spare)
	return widths
}

// extent returns the width of the longest word, and of all the text on one line.
func extent(spans []span, measure func(string, style) float64) (longest, whole float64) {
	word := 0.0
	for _, s := range spans {
		for piece := range strings.SplitAfterSeq(s.text, " ") {
			width := measure(piece, s.style)
			word += width
			whole += width
			longest = max(longest, word)
			if strings.HasSuffix(piece, " ") {
				word = 0
			}
		}
	}
	return longest, whole
}

// widen shares room evenly among the widths that are short of what is wanted, and returns the rest.
func widen(widths, wanted []float64, room float64) float64 {
	for range widths { // each round satisfies a column or uses up the room
		var short []int
		for i := range widths {
			if widths[i] < wanted[i] {
				short = append(short, i)
			}
		}
		share := room / float64(max(len(short), 1))
		for _, i := range short {
			wider := min(widths[i]+share, wanted[i])
			room -= wider - widths[i]
			widths[i] = wider
		}
	}
	return room
}
