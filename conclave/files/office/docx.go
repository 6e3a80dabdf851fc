package office

import (
	"bytes"
	_ "embed"
	"encoding/xml"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"
)

// The parts that every document shares.
var (
	//go:embed docx/types.xml
	docxTypes string
	//go:embed docx/package.xml
	docxPackage string
	//go:embed docx/styles.xml
	docxStyles string
	//go:embed docx/settings.xml
	docxSettings string
	//go:embed docx/footer.xml
	docxFooter string
)

const (
	relationTypes  = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
	wordNamespaces = `xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" xmlns:r="` +
		relationTypes + `"`
)

// markup builds XML. The document's own text must pass through escaped before it is added.
type markup struct{ bytes.Buffer }

func (m *markup) add(format string, args ...any) { fmt.Fprintf(m, format, args...) }

func escaped(text string) string {
	var out strings.Builder
	_ = xml.EscapeText(&out, []byte(text)) // a Builder does not fail
	return out.String()
}

// twips converts from points.
func twips(points float64) int { return int(points*20 + 0.5) }

type docxWriter struct {
	markup
	links []string
}

func writeDOCX(dst io.Writer, doc *document) error {
	var w docxWriter
	w.body(doc)
	archive := newZip(dst)
	for _, part := range [][2]string{
		{"[Content_Types].xml", docxTypes}, {"_rels/.rels", docxPackage},
		{"word/document.xml", w.String()}, {"word/_rels/document.xml.rels", relations(w.links)},
		{"word/styles.xml", docxStyles}, {"word/numbering.xml", numbering(doc.lists)},
		{"word/settings.xml", docxSettings}, {"word/footer.xml", docxFooter},
	} {
		file, err := archive.Create(part[0])
		if err != nil {
			return err
		}
		if _, err := io.WriteString(file, xml.Header+part[1]); err != nil {
			return err
		}
	}
	return archive.Close()
}

func relations(links []string) string {
	var m markup
	m.add(`<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">`)
	for _, part := range []string{"styles", "numbering", "settings", "footer"} {
		m.add(`<Relationship Id="%[1]s" Type="%[2]s/%[1]s" Target="%[1]s.xml"/>`, part, relationTypes)
	}
	for i, link := range links {
		m.add(`<Relationship Id="link%d" Type="%s/hyperlink" Target="%s" TargetMode="External"/>`, i, relationTypes,
			escaped(link))
	}
	return m.String() + `</Relationships>`
}

// numbering defines bullets (0) and numbers (1), and an instance for each list, so that each restarts.
func numbering(lists []list) string {
	var m markup
	m.add(`<w:numbering %s>`, wordNamespaces)
	for id, format := range []string{"bullet", "decimal"} {
		m.add(`<w:abstractNum w:abstractNumId="%d"><w:multiLevelType w:val="multilevel"/>`, id)
		for depth := 1; depth <= MaxNesting; depth++ {
			mark := bullet(depth)
			if format == "decimal" {
				mark = fmt.Sprintf("%%%d.", depth)
			}
			m.add(`<w:lvl w:ilvl="%d"><w:start w:val="1"/><w:numFmt w:val="%s"/>`, depth-1, format)
			m.add(`<w:lvlText w:val="%s"/><w:lvlJc w:val="left"/>`, mark)
			m.add(`<w:pPr><w:ind w:left="%d" w:hanging="%d"/></w:pPr></w:lvl>`, twips(place{depth: depth}.indent()),
				twips(indentStep-4))
		}
		m.add(`</w:abstractNum>`)
	}
	for i, l := range lists {
		m.add(`<w:num w:numId="%d">`, i+1)
		if l.ordered {
			m.add(`<w:abstractNumId w:val="1"/><w:lvlOverride w:ilvl="%d">`, l.depth-1)
			m.add(`<w:startOverride w:val="%d"/></w:lvlOverride>`, l.start)
		} else {
			m.add(`<w:abstractNumId w:val="0"/>`)
		}
		m.add(`</w:num>`)
	}
	return m.String() + `</w:numbering>`
}

func (w *docxWriter) body(doc *document) {
	w.add(`<w:document %s><w:body>`, wordNamespaces)
	for _, b := range doc.blocks {
		if b.kind == tableBlock {
			w.table(b)
		} else {
			w.paragraph(b)
		}
	}
	w.add(`<w:sectPr><w:footerReference w:type="default" r:id="footer"/><w:pgSz w:w="%d" w:h="%d"/>`, twips(pageWidth),
		twips(pageHeight))
	w.add(`<w:pgMar w:top="%[1]d" w:right="%[1]d" w:bottom="%[1]d" w:left="%[1]d" `, twips(margin))
	w.add(`w:header="%[1]d" w:footer="%[1]d" w:gutter="0"/>`, twips(margin/2))
	w.add(`</w:sectPr></w:body></w:document>`)
}

func paragraphStyle(b block) string {
	switch {
	case b.kind == headingBlock:
		return fmt.Sprint("Heading", b.level)
	case b.kind == codeBlock:
		return "Code"
	case b.kind == ruleBlock:
		return "Rule"
	case len(b.quotes) > 0:
		return "Quote"
	case b.depth > 0:
		return "ListParagraph"
	}
	return "Normal"
}

func (w *docxWriter) paragraph(b block) {
	w.add(`<w:p><w:pPr><w:pStyle w:val="%s"/>`, paragraphStyle(b))
	if b.item != nil {
		w.add(`<w:numPr><w:ilvl w:val="%d"/><w:numId w:val="%d"/></w:numPr>`, b.depth-1, b.item.list+1)
	}
	if b.tight {
		w.add(`<w:spacing w:after="%d"/>`, twips(tightGap))
	}
	if b.item == nil && b.depth > 0 {
		w.add(`<w:ind w:left="%d"/>`, twips(b.indent()))
	}
	w.add(`</w:pPr>`)
	given := map[blockKind]style{headingBlock: bold, codeBlock: mono}
	w.runs(b.spans, given[b.kind])
	w.add(`</w:p>`)
}

// runs writes spans, less the styles that their paragraph's own style gives.
func (w *docxWriter) runs(spans []span, given style) {
	for len(spans) > 0 {
		first, n := spans[0], 1
		for n < len(spans) && spans[n].alike(first) {
			n++
		}
		first.text = plainText(spans[:n])
		first.style &^= given
		spans = spans[n:]
		if first.link == "" {
			w.run(first)
			continue
		}
		w.add(`<w:hyperlink r:id="link%d">`, len(w.links))
		w.links = append(w.links, first.link)
		w.run(first)
		w.add(`</w:hyperlink>`)
	}
}

func (w *docxWriter) run(s span) {
	w.add(`<w:r><w:rPr>`)
	if s.link != "" {
		w.add(`<w:rStyle w:val="Hyperlink"/>`)
	} else if s.style&mono != 0 {
		w.add(`<w:rStyle w:val="InlineCode"/>`)
	}
	for _, mark := range []struct {
		style
		element string
	}{{bold, "b"}, {italic, "i"}, {struck, "strike"}} {
		if s.style&mark.style != 0 {
			w.add(`<w:%s/>`, mark.element)
		}
	}
	const open = `<w:t xml:space="preserve">`
	text := strings.ReplaceAll(escaped(s.text), "&#xA;", `</w:t><w:br/>`+open)
	w.add(`</w:rPr>%s%s</w:t></w:r>`, open, strings.ReplaceAll(text, "&#x9;", `</w:t><w:tab/>`+open))
}

// estimate guesses the width of text at a size of one point, since the reader's program chooses the font.
func estimate(text string, _ style) float64 { return 0.6 * float64(utf8.RuneCountInString(text)) }

func (w *docxWriter) table(b block) {
	widths := b.table.columnWidths(b.width(), estimate)
	w.add(`<w:tbl><w:tblPr><w:tblStyle w:val="TableGrid"/><w:tblW w:w="0" w:type="auto"/>`)
	w.add(`<w:tblInd w:w="%d" w:type="dxa"/>`, twips(b.indent()))
	w.add(`<w:tblLayout w:type="fixed"/><w:tblLook w:val="0020" w:firstRow="1"/></w:tblPr><w:tblGrid>`)
	for _, width := range widths {
		w.add(`<w:gridCol w:w="%d"/>`, twips(width))
	}
	w.add(`</w:tblGrid>`)
	textStyle := "TableText"
	if b.table.crowded() {
		textStyle = "TableTextSmall"
	}
	justify := [...]string{alignLeft: "left", alignCenter: "center", alignRight: "right"}
	for n, row := range b.table.rows {
		w.add(`<w:tr>`)
		if n == 0 {
			w.add(`<w:trPr><w:cantSplit/><w:tblHeader/></w:trPr>`)
		}
		for i, spans := range row {
			w.add(`<w:tc><w:tcPr><w:tcW w:w="%d" w:type="dxa"/></w:tcPr>`, twips(widths[i]))
			w.add(`<w:p><w:pPr><w:pStyle w:val="%s"/><w:jc w:val="%s"/></w:pPr>`, textStyle, justify[b.table.aligns[i]])
			w.runs(spans, 0)
			w.add(`</w:p></w:tc>`)
		}
		w.add(`</w:tr>`)
	}
	w.add(`</w:tbl><w:p><w:pPr><w:pStyle w:val="TableEnd"/></w:pPr></w:p>`) // or the next table would join this one
}
