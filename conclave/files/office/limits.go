package office

import (
	"bytes"
	"fmt"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
)

// The limits of a spreadsheet. Those on rows, columns and a cell's length are Excel's.
const (
	MaxSheetBytes = 64 << 20
	MaxRows       = 1 << 20
	MaxColumns    = 1 << 14
	MaxCellLength = 1<<15 - 1 // in UTF-16 units
	MaxCells      = 5_000_000 // rows times columns
)

// The limits of a document.
const (
	MaxDocumentBytes = 2 << 20
	MaxDocumentLines = 100_000
	MaxLineMarks     = 2_000 // goldmark's time grows with the square of the marks in a line
	MaxNesting       = 9     // of lists and quotes; Word has nine list levels
	MaxTableColumns  = 20    // more cannot be read on a page
)

// checkLines applies the limits that must hold before Markdown is parsed.
func checkLines(source []byte) error {
	const marks = "[>*+-"
	number := 0
	for line := range bytes.Lines(source) {
		number++
		if number > MaxDocumentLines {
			return fmt.Errorf("a document has at most %d lines", MaxDocumentLines)
		}
		count := 0
		for _, mark := range []byte(marks) {
			count += bytes.Count(line, []byte{mark})
		}
		if count > MaxLineMarks {
			return fmt.Errorf("line %d: a line holds at most %d of the characters %s; break it up", number, MaxLineMarks, marks)
		}
	}
	return nil
}

// wideTableGuard refuses a table of too many columns before goldmark pads every row to that width.
type wideTableGuard struct{ *walker }

func (g wideTableGuard) Transform(paragraph *ast.Paragraph, _ text.Reader, _ parser.Context) {
	for _, segment := range sourceLines(paragraph) {
		line := bytes.Trim(segment.Value(g.source), "| \t\n")
		if bytes.Count(line, []byte("|")) >= MaxTableColumns && len(bytes.Trim(line, "|-: \t")) == 0 {
			g.seek(segment.Start)
			g.fail(fmt.Errorf("a table has at most %d columns; put wider data in a spreadsheet", MaxTableColumns))
			paragraph.Parent().RemoveChild(paragraph.Parent(), paragraph)
			return
		}
	}
}
