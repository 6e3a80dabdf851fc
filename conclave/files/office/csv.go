package office

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"
)

// separators are those that need no sep= line.
const separators = ",;\t"

func parseCSV(text string) (*sheet, error) {
	r, err := newCSVReader(text)
	if err != nil {
		return nil, err
	}
	s := &sheet{}
	for {
		record, err := r.Read()
		switch {
		case errors.Is(err, io.EOF):
			return s, nil
		case err != nil:
			return nil, fmt.Errorf(`not valid CSV: %w (put a cell that holds " in quotes, `+
				`and double each " in it; JSON must start with [)`, err)
		case len(record) == 1 && (record[0] != "" || r.TrimLeadingSpace) && strings.TrimSpace(record[0]) == "":
			continue // a line of white space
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
		row[i].text = text
		if isPlainNumber(text) {
			row[i].kind = numberCell
		}
	}
	return row
}

// newCSVReader returns a reader for the dialect of text.
func newCSVReader(text string) (_ *csv.Reader, err error) {
	text, separator := cutSepLine(text)
	if separator == 0 {
		if separator, err = commonSeparator(text); err != nil {
			return nil, err
		}
	}
	unquoted := 0 // separators that no quote follows
	spaced := 0   // separators that a space follows
	for line := range unquotedRecords(text) {
		count := strings.Count(line, string(separator))
		if count >= MaxColumns { // before the reader makes room for them all
			return nil, errTooWide
		}
		unquoted += count - strings.Count(line, string(separator)+`"`)
		spaced += strings.Count(line, string(separator)+" ")
	}
	r := csv.NewReader(strings.NewReader(text))
	r.Comma = separator
	r.FieldsPerRecord = -1
	r.ReuseRecord = true
	r.TrimLeadingSpace = spaced > 0 && spaced == unquoted && !unicode.IsSpace(separator) // as in "a, b, c"
	return r, nil
}

// cutSepLine blanks a first line such as "sep=;", and returns the separator that it names, or 0.
func cutSepLine(text string) (string, rune) {
	line, _, _ := strings.Cut(strings.TrimLeft(text, "\n"), "\n")
	key, named, _ := strings.Cut(line, "=")
	if !strings.EqualFold(key, "sep") || utf8.RuneCountInString(named) != 1 {
		return text, 0
	}
	return strings.Replace(text, line, "", 1), []rune(named)[0]
}

// commonSeparator returns the separator that most lines have. It refuses to choose between two.
func commonSeparator(text string) (rune, error) {
	const sample = 100
	var lines []string
	for line := range unquotedRecords(text) {
		lines = append(lines, line)
		if len(lines) == sample {
			break
		}
	}
	best, most := ',', 0
	var rival rune // a separator that as many lines have
	for _, separator := range separators {
		count := 0
		for _, line := range lines {
			if strings.ContainsRune(line, separator) {
				count++
			}
		}
		if count > most {
			best, most = separator, count
			rival = 0
		} else if count == most && count > 0 {
			rival = separator
		}
	}
	if rival == 0 && best != ',' && !strings.ContainsRune(lines[0], best) {
		if most <= len(lines)/2 {
			return ',', nil // it is only in some cells' text
		}
		rival = ',' // the first line may be a title, or the file one column whose cells hold lists
	}
	if rival != 0 {
		return 0, fmt.Errorf("the separator could be %q or %q; name it on a first line such as sep=%c", best, rival, best)
	}
	return best, nil
}

// unquotedRecords yields each record that is not blank, without the text that it holds in quotes.
func unquotedRecords(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		var line []byte
		quoted := false
		for i := range len(text) {
			if text[i] == '"' {
				quoted = !quoted
			}
			if !quoted || text[i] == '"' {
				line = append(line, text[i])
			}
			if !quoted && text[i] == '\n' || i == len(text)-1 {
				if len(bytes.TrimSpace(line)) > 0 && !yield(string(line)) {
					return
				}
				line = line[:0]
			}
		}
	}
}

// writeCSV quotes more than encoding/csv would: a program that splits on another separator, or
// skips blank lines, must not find a formula inside a cell or lose a row.
func writeCSV(dst io.Writer, s *sheet) error {
	w := bufio.NewWriter(dst)
	for _, row := range s.rows {
		for i := range s.columns {
			var text string
			if i < len(row) {
				text = row[i].text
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
