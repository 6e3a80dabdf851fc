package office

// pdfTable draws one table, over as many pages as it needs.
type pdfTable struct {
	*pdfWriter
	aligns []alignment
	widths []float64
	size   float64
}

// A pdfRow holds the lines of each cell.
type pdfRow struct {
	cells  [][]line
	lines  int // of the tallest cell
	shaded bool
}

func (w *pdfWriter) table(source *table) {
	widths := source.columnWidths(w.at.width(), w.measure)
	t := pdfTable{pdfWriter: w, aligns: source.aligns, widths: widths, size: source.fontSize()}
	header := t.wrapRow(source.rows[0])
	header.shaded = true
	w.need(t.height(min(header.lines, maxUnbroken)) + t.height(2))
	t.flow(header, pdfRow{})
	if header.lines > maxUnbroken {
		header = pdfRow{} // repeated, it would leave little room for the rest
	}
	for _, row := range source.rows[1:] {
		t.flow(t.wrapRow(row), header)
	}
}

// maxUnbroken is the most lines of a row that moves whole to the next page rather than break.
const maxUnbroken = 15

func (t pdfTable) wrapRow(cells [][]span) (row pdfRow) {
	for i, spans := range cells {
		lines := t.wrap(spans, t.size, t.widths[i]-2*cellPadding)
		row.cells = append(row.cells, lines)
		row.lines = max(row.lines, len(lines))
	}
	return row
}

func (t pdfTable) height(lines int) float64 { return float64(lines)*t.size*leading + 2*cellPadding }

// flow draws a row over as many pages as it takes, with header at the top of each new one.
func (t pdfTable) flow(row, header pdfRow) {
	for from := 0; from < row.lines; {
		fit := int((pageBottom - t.y - t.height(0)) / (t.size * leading))
		if fit < 1 || fit < row.lines && row.lines <= maxUnbroken {
			t.newPage()
			t.drawRow(header, 0, header.lines)
			continue
		}
		to := min(row.lines, from+fit)
		t.drawRow(row, from, to)
		from = to
	}
}

// drawRow draws a range of the lines of every cell.
func (t pdfTable) drawRow(row pdfRow, from, to int) {
	if from == to {
		return
	}
	x, height := t.left(), t.height(to-from)
	for i, lines := range row.cells {
		if row.shaded {
			t.fill(x, t.widths[i], height, shadeGrey)
		}
		t.pdf.Rect(x, t.y, t.widths[i], height, "D")
		for n, l := range lines[min(from, len(lines)):min(to, len(lines))] {
			slack := t.widths[i] - 2*cellPadding - l.width()
			shift := slack * [...]float64{alignCenter: 0.5, alignRight: 1}[t.aligns[i]]
			t.draw(l, x+cellPadding+shift, t.y+cellPadding+float64(n)*t.size*leading, t.size)
		}
		x += t.widths[i]
	}
	t.advanceBy(height)
}
