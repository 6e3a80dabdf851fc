package office

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf16"
)

// A sheet is rows of cells. A row may be shorter than the others.
type sheet struct {
	rows    [][]cell
	columns int
	header  bool // the first row is known to name the columns
}

type cell struct {
	text string // as typed; empty for a blank cell
	kind cellKind
}

type cellKind uint8

const (
	textCell cellKind = iota
	numberCell
	boolCell
)

func parseSheet(text string) (*sheet, error) {
	parse := parseCSV
	switch start := strings.TrimSpace(text); {
	case start[0] == '[' || start[0] == '{':
		parse = parseJSON
	case strings.HasPrefix(start, "```"):
		return nil, errors.New("the content is inside a Markdown code fence; remove the ``` lines")
	}
	s, err := parse(text)
	if err == nil && s.columns == 0 {
		return nil, errors.New("the content has no cells")
	}
	return s, err
}

// add appends a row, if the sheet can hold it.
func (s *sheet) add(row []cell) error {
	s.rows = append(s.rows, row)
	s.columns = max(s.columns, len(row))
	switch {
	case len(s.rows) > MaxRows:
		return fmt.Errorf("a sheet holds at most %d rows", MaxRows)
	case s.columns > MaxColumns:
		return errTooWide
	case len(s.rows) > MaxCells/max(s.columns, 1):
		return fmt.Errorf("%d rows of %d columns are over the limit of %d cells", len(s.rows), s.columns, MaxCells)
	}
	for i, c := range row {
		if err := checkCell(c.text); err != nil {
			return fmt.Errorf("column %d: %w", i+1, err)
		}
	}
	return nil
}

var errTooWide = fmt.Errorf("a sheet holds at most %d columns", MaxColumns)

func checkCell(text string) error {
	if len(text) > MaxCellLength {
		length := 0
		for _, r := range text {
			length += utf16.RuneLen(r)
		}
		if length > MaxCellLength {
			return fmt.Errorf("a cell holds at most %d characters, and this has %d", MaxCellLength, length)
		}
	}
	_, err := checkCharacters(text)
	return err
}

// isPlainNumber reports whether a spreadsheet can hold text as a number and still show it as typed.
func isPlainNumber(text string) bool {
	const maxDigits = 15   // Excel rounds after these
	const maxDecimals = 20 // LibreOffice shows no more
	whole, decimals, pointed := strings.Cut(strings.TrimPrefix(text, "-"), ".")
	if !isDigits(whole) || pointed && !isDigits(decimals) || whole[0] == '0' && whole != "0" {
		return false
	}
	digits := len(strings.TrimLeft(whole+decimals, "0"))
	return digits <= maxDigits && len(decimals) <= maxDecimals && (digits > 0 || text[0] != '-')
}

func isDigits(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool { return r < '0' || r > '9' })
}
