package office

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// separators are those that need no sep= line.
const separators = ",;\t"

func parseCSV(text string) (*sheet, error) {
	text, separator, err := findSeparator(text)
	if err != nil {
		return nil, err
	}
	r := csv.NewReader(strings.NewReader(text))
	r.Comma, r.FieldsPerRecord, r.ReuseRecord = separator, -1, true
	s := &sheet{}
	for {
		record, err := r.Read()
		switch {
		case errors.Is(err, io.EOF):
			return s, nil
		case err != nil:
			return nil, fmt.Errorf(`not valid CSV: %w (put a cell that holds " in quotes, and double each " in it)`, err)
		case len(record) == 1 && record[0] != "" && strings.TrimSpace(record[0]) == "":
			continue // a line that only looks empty
		}
		if err := s.add(csvRow(record)); err != nil {
			line, _ := r.FieldPos(0)
			return nil, fmt.Errorf("line %d: %w", line, err)
		}
	}
}

func csvRow(record []string) []cell {
	row := make([]cell, len(record))
	for i, text := range record {
		if row[i].text = text; isPlainNumber(text) {
			row[i].kind = numberCell
		}
	}
	return row
}

// findSeparator takes the separator from a sep= line, which it blanks, or else from the text.
func findSeparator(text string) (string, rune, error) {
	line, _, _ := strings.Cut(strings.TrimLeft(text, "\n"), "\n")
	if named, ok := strings.CutPrefix(strings.ToLower(line), "sep="); ok && utf8.RuneCountInString(named) == 1 {
		separator, _ := utf8.DecodeRuneInString(named)
		return strings.Replace(text, line, "", 1), separator, nil
	}
	separator, err := commonSeparator(sampleLines(text))
	return text, separator, err
}

// commonSeparator returns the separator that most lines have. It refuses to choose between two.
func commonSeparator(lines []string) (rune, error) {
	best, rival, most := ',', rune(0), 0
	for _, separator := range separators {
		count := 0
		for _, line := range lines {
			if strings.ContainsRune(line, separator) {
				count++
			}
		}
		if count > most {
			best, rival, most = separator, 0, count
		} else if count == most && count > 0 {
			rival = separator
		}
	}
	if rival == 0 && best != ',' && !strings.ContainsRune(lines[0], best) {
		if most <= len(lines)/2 {
			return ',', nil // it is only in some cells' text
		}
		rival = ',' // a title above the table, or one column of lists
	}
	if rival != 0 {
		return 0, fmt.Errorf("the separator could be %q or %q; name it on a first line such as sep=%c", best, rival, best)
	}
	return best, nil
}

// sampleLines returns the first records that are not blank, less what they hold in quotes.
func sampleLines(text string) []string {
	const maxLines = 100
	var lines []string
	var line []byte
	quoted := false
	for i := 0; i < len(text) && len(lines) < maxLines; i++ {
		if text[i] == '"' {
			quoted = !quoted
		}
		if !quoted || text[i] == '"' {
			line = append(line, text[i])
		}
		if !quoted && text[i] == '\n' || i == len(text)-1 {
			if strings.TrimSpace(string(line)) != "" {
				lines = append(lines, string(line))
			}
			line = line[:0]
		}
	}
	return lines
}

// writeCSV quotes more than encoding/csv would: a program that splits on another separator, or
// skips blank lines, must not find a formula inside a cell or lose a row.
func writeCSV(dst io.Writer, s *sheet) error {
	w := bufio.NewWriter(dst)
	for _, row := range s.rows {
		for i := range s.columns {
			var text string
			if i < len(row) {
				text = defuse(row[i].text)
			}
			if strings.ContainsAny(text, separators+"\"\r\n") || text == "" && s.columns == 1 {
				text = `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
			}
			if i > 0 {
				_ = w.WriteByte(',') // Flush reports the error
			}
			_, _ = w.WriteString(text)
		}
		_ = w.WriteByte('\n')
	}
	return w.Flush()
}

// defuse puts an apostrophe before text that a spreadsheet would take for a formula.
func defuse(text string) string {
	start := strings.TrimLeftFunc(text, unicode.IsSpace)
	if len(start) < 2 || !strings.ContainsRune("=+-@", rune(start[0])) || isSignedNumber(start) {
		return text
	}
	return "'" + text
}

// isSignedNumber accepts such as -5, +1.5e-3, -1,234.50 and -12%.
func isSignedNumber(text string) bool {
	if text[0] != '-' && text[0] != '+' {
		return false
	}
	_, err := strconv.ParseFloat(text, 64)
	return strings.Trim(text[1:], "0123456789.,%") == "" ||
		!errors.Is(err, strconv.ErrSyntax) && strings.Trim(text, "0123456789.eE+-") == ""
}
