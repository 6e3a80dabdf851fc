package office

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	gfm "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// A walker turns goldmark's tree into a document.
type walker struct {
	document
	source   []byte
	newlines []int           // their offsets in source
	used     map[string]bool // the destinations of links and images
	line     int             // of the text that was last seen
	item     *item           // a list item that has no block yet
	err      error           // the first failure
}

func parseMarkdown(source []byte) (*document, error) {
	w := &walker{source: source, used: map[string]bool{}}
	for i, b := range source {
		if b == '\n' {
			w.newlines = append(w.newlines, i)
		}
	}
	if err := checkLines(source); err != nil {
		return nil, err
	}
	const beforeTables = 199 // the table extension has priority 200
	markdown := goldmark.New(
		goldmark.WithExtensions(extension.Table, extension.Strikethrough, extension.Linkify),
		goldmark.WithParserOptions(parser.WithParagraphTransformers(util.Prioritized(wideTableGuard{w}, beforeTables))))
	root := markdown.Parser().Parse(text.NewReader(source))
	w.findDestinations(root)
	w.children(root, place{})
	return &w.document, w.err
}

func (w *walker) findDestinations(parent ast.Node) {
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		switch node := node.(type) {
		case *ast.Link:
			w.used[string(node.Destination)] = true
		case *ast.Image:
			w.used[string(node.Destination)] = true
		}
		w.findDestinations(node)
	}
}

// seek notes the line that holds an offset in the source.
func (w *walker) seek(offset int) {
	if offset >= 0 {
		before, _ := slices.BinarySearch(w.newlines, offset)
		w.line = before + 1
	}
}

func (w *walker) fail(err error) {
	if w.err == nil {
		w.err = fmt.Errorf("line %d: %w", w.line, err)
	}
}

func (w *walker) children(parent ast.Node, at place) {
	if at.depth > MaxNesting {
		w.fail(fmt.Errorf("lists and quotes nest at most %d deep", MaxNesting))
	}
	for node := parent.FirstChild(); node != nil && w.err == nil; node = node.NextSibling() {
		w.seek(node.Pos())
		w.block(node, at)
	}
}

func (w *walker) block(node ast.Node, at place) {
	switch node := node.(type) {
	case *ast.Paragraph, *ast.TextBlock:
		w.add(block{place: at, spans: w.inlines(nil, node, span{}), tight: node.Kind() == ast.KindTextBlock})
	case *ast.Heading:
		w.add(block{kind: headingBlock, place: at, level: node.Level, spans: w.inlines(nil, node, span{style: bold})})
	case *ast.ThematicBreak:
		w.add(block{kind: ruleBlock, place: at})
	case *ast.Blockquote:
		w.startItem(at)
		w.children(node, place{at.depth + 1, append(slices.Clip(at.quotes), at.depth)})
	case *ast.List:
		w.startItem(at)
		w.list(node, at)
	case *gfm.Table:
		w.add(block{kind: tableBlock, place: at, table: w.table(node)})
	case *ast.LinkReferenceDefinition:
		if !w.used[string(node.Destination)] { // no link uses it, so show it as typed
			w.add(block{place: at, spans: w.verbatim(sourceLines(node), 0)})
		}
	default: // code and HTML
		w.add(block{kind: codeBlock, place: at, spans: w.verbatim(sourceLines(node), mono)})
	}
}

func (w *walker) add(b block) {
	if b.kind != paragraphBlock && b.kind != headingBlock {
		w.startItem(b.place)
	}
	b.item = w.item
	w.item = nil
	w.blocks = append(w.blocks, b)
}

// startItem gives a line of its own to the mark of an item that does not start with text.
func (w *walker) startItem(at place) {
	if w.item != nil {
		w.add(block{place: at, tight: true})
	}
}

func (w *walker) list(node *ast.List, at place) {
	inside := place{at.depth + 1, at.quotes}
	id, number := len(w.lists), node.Start
	w.lists = append(w.lists, list{ordered: node.IsOrdered(), start: node.Start, depth: inside.depth})
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		w.item = &item{list: id, number: number}
		w.children(child, inside)
		w.startItem(inside)
		number++
	}
	if outer, ok := node.Parent().Parent().(*ast.List); !ok || !outer.IsTight {
		w.blocks[len(w.blocks)-1].tight = false
	}
}

func sourceLines(node ast.Node) []text.Segment {
	lines := node.Lines().Sliced(0, node.Lines().Len())
	if html, ok := node.(*ast.HTMLBlock); ok && html.HasClosure() {
		return append(slices.Clip(lines), html.ClosureLine)
	}
	return lines
}

func (w *walker) verbatim(lines []text.Segment, s style) (spans []span) {
	for i, line := range lines {
		w.seek(line.Start)
		content := strings.TrimSuffix(string(line.Value(w.source)), "\n")
		if i < len(lines)-1 {
			content += "\n"
		}
		spans = w.appendText(spans, span{style: s}, content)
	}
	return spans
}

func (w *walker) table(node *gfm.Table) *table {
	t := &table{}
	aligns := map[gfm.Alignment]alignment{gfm.AlignCenter: alignCenter, gfm.AlignRight: alignRight}
	for _, align := range node.Alignments {
		t.aligns = append(t.aligns, aligns[align])
	}
	like := span{style: bold}
	for row := node.FirstChild(); row != nil; row = row.NextSibling() {
		var cells [][]span
		for cell := row.FirstChild(); cell != nil; cell = cell.NextSibling() {
			cells = append(cells, w.inlines(nil, cell, like))
		}
		w.refuseSurplus(row.LastChild())
		t.rows = append(t.rows, cells)
		like = span{} // only the header is bold
	}
	return t
}

// refuseSurplus fails if a row goes on after its last cell, since Markdown would drop the rest.
func (w *walker) refuseSurplus(last ast.Node) {
	if last == nil || last.Lines().Len() == 0 {
		return
	}
	end := last.Lines().At(0).Stop
	if rest, _, _ := bytes.Cut(w.source[end:], []byte("\n")); len(bytes.Trim(rest, " \t|")) > 0 {
		w.seek(end)
		w.fail(fmt.Errorf(`the row has more cells than the %d of its header; write a | inside a cell as \|`,
			last.Parent().ChildCount()))
	}
}
