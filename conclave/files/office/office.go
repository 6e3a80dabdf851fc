// Package office renders rows as a spreadsheet and Markdown as a document.
//
// [Spreadsheet] and [Document] each read their whole input into a small model, which one writer for
// each format renders. What a format cannot hold is an error: nothing is cut, rounded or left blank.
// A .docx is written directly, since the library for it, godocx, has neither links nor list definitions.
//
// Text stays text, never a formula or markup, and nothing that the input names is opened or fetched.
// The package does not check what the text says or where a link leads, and does not bound its own
// running time: the caller runs it in a sandbox worker, under a timeout.
package office

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Spreadsheet writes CSV, or a JSON array of rows, in the format that ext names: ".xlsx" or ".csv".
// The notice, if there is one, names the cells that the format could not hold as they were typed.
func Spreadsheet(dst io.Writer, ext string, src io.Reader) (notice string, err error) {
	ext = strings.ToLower(ext)
	if ext != ".xlsx" && ext != ".csv" {
		return "", errors.New("a spreadsheet's name must end in .xlsx or .csv")
	}
	text, err := readText(src, MaxSheetBytes)
	if err != nil {
		return "", err
	}
	s, err := parseSheet(text)
	if err != nil {
		return "", err
	}
	if ext == ".xlsx" {
		return "", writeXLSX(dst, s)
	}
	notice = escapeFormulas(s)
	return notice, writeCSV(dst, s)
}

// Document writes Markdown or plain text in the format that ext names: ".docx" or ".pdf".
func Document(dst io.Writer, ext string, src io.Reader) error {
	write, ok := map[string]func(io.Writer, *document) error{".docx": writeDOCX, ".pdf": writePDF}[strings.ToLower(ext)]
	if !ok {
		return errors.New("a document's name must end in .docx or .pdf")
	}
	text, err := readText(src, MaxDocumentBytes)
	if err != nil {
		return err
	}
	doc, err := parseMarkdown([]byte(text))
	if err != nil {
		return err
	}
	return write(dst, doc)
}

// readText reads UTF-8, or what a byte order mark names, and ends every line with \n.
func readText(src io.Reader, limit int64) (string, error) {
	var decoded strings.Builder
	limited := &io.LimitedReader{R: src, N: limit + 1}
	if _, err := io.Copy(&decoded, transform.NewReader(limited, unicode.BOMOverride(transform.Nop))); err != nil {
		return "", err
	}
	if limited.N == 0 {
		return "", fmt.Errorf("the content is over the limit of %d MiB", limit>>20)
	}
	text := strings.ReplaceAll(strings.ReplaceAll(decoded.String(), "\r\n", "\n"), "\r", "\n")
	if strings.TrimSpace(text) == "" {
		return "", errors.New("the content is empty")
	}
	if offset, err := checkCharacters(text); err != nil {
		return "", fmt.Errorf("line %d: %w", lineAt(text, offset), err)
	}
	return text, nil
}

// checkCharacters finds the first character that XML cannot hold.
func checkCharacters(text string) (offset int, err error) {
	for i, r := range text {
		switch {
		case r == utf8.RuneError && !strings.HasPrefix(text[i:], string(utf8.RuneError)):
			return i, fmt.Errorf("the byte 0x%02X is not UTF-8; save the text in the UTF-8 encoding", text[i])
		case r == 0:
			return i, errors.New("there is a NUL character (U+0000); send text, in the UTF-8 encoding")
		case r < ' ' && r != '\t' && r != '\n' && r != '\r', r == 0xFFFE, r == 0xFFFF:
			return i, fmt.Errorf("an office file cannot hold the control character %U; remove it", r)
		}
	}
	return 0, nil
}

func lineAt(text string, offset int) int { return 1 + strings.Count(text[:offset], "\n") }
