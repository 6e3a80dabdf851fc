package office

import (
	"bytes"
	"io"
	"strconv"

	"codeberg.org/go-pdf/fpdf"
)

// Sizes are in points, and greys run from 0 (black) to 255.
const (
	bodySize, codeSize = 10.5, 9.0
	leading            = 1.4 // a line's height, over its font size
	blockGap, tightGap = 8.0, 2.0
	pageBottom         = pageHeight - margin

	shadeGrey, lineGrey = 242, 190
)

// pdfWriter places every line itself, since fpdf cannot wrap text of mixed styles inside a box.
type pdfWriter struct {
	typesetter
	pdf   *fpdf.Fpdf
	lists []list
	fonts map[style]bool // those that have been added
	at    place          // of the current block
	y     float64        // the top of the next line
}

func writePDF(dst io.Writer, doc *document) error {
	pdf := fpdf.NewCustom(&fpdf.InitType{UnitStr: "pt", Size: fpdf.SizeType{Wd: pageWidth, Ht: pageHeight}})
	w := &pdfWriter{
		typesetter: typesetter{advances: map[faceRune]float64{}},
		pdf:        pdf,
		lists:      doc.lists,
		fonts:      map[style]bool{},
	}
	pdf.SetAutoPageBreak(false, 0)
	pdf.SetDrawColor(lineGrey, lineGrey, lineGrey)
	w.newPage()
	gap := 0.0
	for _, b := range doc.blocks {
		w.at.quotes = w.at.quotes[:min(len(w.at.quotes), len(b.quotes))] // of the quotes that both blocks are in
		w.advanceBy(min(gap, pageBottom-w.y))
		w.at = b.place
		w.block(b)
		if w.err != nil {
			return w.err
		}
		gap = blockGap
		if b.tight {
			gap = tightGap
		}
	}
	pdf.SetTitle(doc.title(), true)
	return pdf.Output(dst)
}

func (w *pdfWriter) block(b block) {
	switch b.kind {
	case paragraphBlock:
		w.paragraph(b, bodySize)
	case headingBlock:
		size := [...]float64{20, 16, 13, 11.5, bodySize, bodySize}[b.level-1]
		if w.y > margin {
			w.advanceBy(size / 2)
		}
		w.need((size + 4*bodySize) * leading) // keep it with what follows
		w.paragraph(b, size)
	case codeBlock:
		w.code(b)
	case ruleBlock:
		w.need(blockGap)
		w.pdf.Line(w.left(), w.y+blockGap/2, pageWidth-margin, w.y+blockGap/2)
		w.advanceBy(blockGap)
	case tableBlock:
		w.table(b.table)
	}
}

func (w *pdfWriter) left() float64 { return margin + w.at.indent() }

func (w *pdfWriter) newPage() {
	w.pdf.AddPage()
	number := w.glyphs([]span{{text: strconv.Itoa(w.pdf.PageNo())}}, codeSize)
	w.draw(number, (pageWidth-number.width())/2, pageBottom+margin/3, codeSize)
	w.y = margin
}

// need starts a new page unless this one has that much room left.
func (w *pdfWriter) need(height float64) {
	if w.y+height > pageBottom {
		w.newPage()
	}
}

// advanceBy moves down the page, and draws the bars of the quotes on the way.
func (w *pdfWriter) advanceBy(height float64) {
	for _, depth := range w.at.quotes {
		w.fill(margin+float64(depth)*indentStep+indentStep/3, 2, height, lineGrey)
	}
	w.y += height
}

func (w *pdfWriter) fill(x, width, height float64, grey int) {
	const overlap = 0.3 // or viewers show a seam between two fills
	w.pdf.SetFillColor(grey, grey, grey)
	w.pdf.Rect(x, w.y, width, height+overlap, "F")
}

func (w *pdfWriter) paragraph(b block, size float64) {
	for i, l := range w.wrap(b.spans, size, b.width()) {
		w.need(size * leading)
		if i == 0 && b.item != nil {
			text := bullet(b.depth)
			if w.lists[b.item.list].ordered {
				text = strconv.Itoa(b.item.number) + "."
			}
			mark := w.glyphs([]span{{text: text + "  "}}, size)
			w.draw(mark, w.left()-mark.width(), w.y, size)
		}
		w.draw(l, w.left(), w.y, size)
		w.advanceBy(size * leading)
	}
}

func (w *pdfWriter) code(b block) {
	const height = codeSize * leading
	band := func(l line, height float64) {
		w.fill(w.left(), b.width(), height, shadeGrey)
		w.draw(l, w.left()+cellPadding, w.y, codeSize)
		w.advanceBy(height)
	}
	w.need(height + 2*cellPadding)
	band(nil, cellPadding)
	for _, l := range w.wrap(b.spans, codeSize, b.width()-2*cellPadding) {
		w.need(height)
		band(l, height)
	}
	band(nil, cellPadding)
}

// draw puts a line with its top left corner at x, y.
func (w *pdfWriter) draw(l line, x, y, size float64) {
	for len(l) > 0 {
		var run line
		run, l = l.cut()
		s := run[0].span
		w.setFont(s, size)
		w.pdf.Text(x, y+size, run.String())
		if s.link != "" {
			w.pdf.LinkString(x, y, run.width(), size*leading, s.link)
		}
		x += run.width()
	}
}

func (w *pdfWriter) setFont(s *span, size float64) {
	face := s.style.face()
	name := "go" + strconv.Itoa(int(face))
	lines := "" // in fpdf, S strikes out and U underlines
	if !w.fonts[face] {
		w.fonts[face] = true
		w.pdf.AddUTF8FontFromBytes(name, "", bytes.Clone(fontFile(face)))
	}
	if s.style&struck != 0 {
		lines = "S"
	}
	w.pdf.SetTextColor(0, 0, 0)
	if s.link != "" {
		lines += "U"
		w.pdf.SetTextColor(0x05, 0x63, 0xC1)
	}
	w.pdf.SetFont(name, lines, size)
}
