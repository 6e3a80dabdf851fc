package office

import (
	"archive/zip"
	"compress/flate"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/xuri/excelize/v2"
)

// A look is how a cell is shown.
type look struct {
	text, bold, wrap bool
	decimals         int // of a number; negative for the general format
}

type xlsxWriter struct {
	book   *excelize.File
	stream *excelize.StreamWriter
	styles map[look]int
}

func writeXLSX(dst io.Writer, s *sheet) (err error) {
	w := xlsxWriter{book: excelize.NewFile(), styles: map[look]int{}}
	defer w.book.Close()
	w.book.SetZipWriter(func(dst io.Writer) excelize.ZipWriter { return newZip(dst) })
	if w.stream, err = w.book.NewStreamWriter(w.book.GetSheetName(0)); err != nil {
		return err
	}
	if err := w.layOut(s); err != nil {
		return err
	}
	for i, row := range s.rows {
		if err := w.writeRow(i+1, row, s.header && i == 0); err != nil {
			return err
		}
	}
	if err := w.stream.Flush(); err != nil {
		return err
	}
	return w.book.Write(dst)
}

// newZip trades a little size for speed.
func newZip(dst io.Writer) *zip.Writer {
	archive := zip.NewWriter(dst)
	archive.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) {
		return flate.NewWriter(w, flate.BestSpeed)
	})
	return archive
}

// layOut fits the columns to their text, and keeps a header in view.
func (w xlsxWriter) layOut(s *sheet) error {
	const narrowest, widest, padding = 8, 60, 3
	const maxFitted = 256 // the library's cost for each cell grows with the widths that are set
	widths := make([]int, min(s.columns, maxFitted))
	for _, row := range s.rows {
		for i, c := range row[:min(len(row), len(widths))] {
			widths[i] = max(widths[i], utf8.RuneCountInString(c.text))
		}
	}
	for i, width := range widths {
		if err := w.stream.SetColWidth(i+1, i+1, float64(min(max(width, narrowest), widest)+padding)); err != nil {
			return err
		}
	}
	if !s.header {
		return nil
	}
	return w.stream.SetPanes(&excelize.Panes{Freeze: true, YSplit: 1, TopLeftCell: "A2", ActivePane: "bottomLeft"})
}

func (w xlsxWriter) writeRow(number int, row []cell, header bool) error {
	values := make([]any, len(row))
	for i, c := range row {
		if c.text == "" {
			continue
		}
		value, look := c.typed()
		look.bold = header
		style, err := w.style(look)
		if err != nil {
			return err
		}
		values[i] = excelize.Cell{StyleID: style, Value: value}
	}
	return w.stream.SetRow("A"+strconv.Itoa(number), values)
}

// typed returns the cell's value, and the look that shows it as it was typed.
func (c cell) typed() (any, look) {
	switch c.kind {
	case boolCell:
		return c.text == "true", look{decimals: -1}
	case numberCell:
		value, _ := strconv.ParseFloat(c.text, 64) // a numberCell always parses
		if strings.ContainsAny(c.text, "eE") {
			return value, look{decimals: -1}
		}
		_, decimals, _ := strings.Cut(c.text, ".")
		return value, look{decimals: len(decimals)}
	}
	return c.text, look{text: true, wrap: strings.Contains(c.text, "\n")}
}

func (w xlsxWriter) style(l look) (id int, err error) {
	if id, ok := w.styles[l]; ok {
		return id, nil
	}
	const textFormat = 49 // with it, text stays text even after a person edits the cell
	style := &excelize.Style{Alignment: &excelize.Alignment{WrapText: l.wrap, Vertical: "top"}}
	if l.text {
		style.NumFmt = textFormat
	} else if l.decimals >= 0 {
		style.CustomNumFmt = new(strconv.FormatFloat(0, 'f', l.decimals, 64))
	}
	if l.bold {
		style.Font = &excelize.Font{Bold: true, Family: "Calibri", Size: 11}
	}
	w.styles[l], err = w.book.NewStyle(style)
	return w.styles[l], err
}
