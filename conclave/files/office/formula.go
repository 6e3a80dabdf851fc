package office

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// escapeFormulas puts an apostrophe before each cell that a spreadsheet would calculate, since CSV
// has no way to mark a cell as text. It returns a notice if it changed any.
func escapeFormulas(s *sheet) (notice string) {
	count, first := 0, ""
	for r, row := range s.rows {
		for c := range row {
			if !isFormula(row[c].text) {
				continue
			}
			row[c].text = "'" + row[c].text
			count++
			if first == "" {
				first = fmt.Sprintf("row %d, column %d", r+1, c+1)
			}
		}
	}
	if count == 0 {
		return ""
	}
	return fmt.Sprintf("an apostrophe was put before the cells that a spreadsheet would run as formulas "+
		"(%d in all; the first is %s); an .xlsx file keeps them as typed", count, first)
}

func isFormula(text string) bool {
	text = strings.TrimLeftFunc(text, unicode.IsSpace)
	if len(text) < 2 {
		return false
	}
	switch text[0] {
	case '=', '@':
		return true
	case '+', '-':
		return !isSignedNumber(text) && !isSpacedDigits(text)
	}
	return false
}

// isSignedNumber accepts such as -5, +1.5e-3, -1,234.50 and -12%.
func isSignedNumber(text string) bool {
	_, err := strconv.ParseFloat(text, 64)
	return strings.Trim(text[1:], "0123456789.,%\u00a0\u202f") == "" ||
		!errors.Is(err, strconv.ErrSyntax) && strings.Trim(text, "0123456789.eE+-") == ""
}

// isSpacedDigits accepts such as +49 30 1234 and +1 (555) 123-4567. They name no function or cell, and
// two numbers with only a space between them are not a sum either, as +1-555-1234 is.
func isSpacedDigits(text string) bool {
	if strings.Trim(text[1:], "0123456789 ()./-") != "" {
		return false
	}
	groups := strings.Fields(strings.NewReplacer("(", "", ")", "").Replace(text))
	for i := 1; i < len(groups); i++ {
		before := groups[i-1]
		if isDigits(before[len(before)-1:]) && isDigits(groups[i][:1]) {
			return true
		}
	}
	return false
}
