package office

import (
	"bufio"
	"html"
	"net/url"
	"strings"

	"github.com/yuin/goldmark/ast"
	gfm "github.com/yuin/goldmark/extension/ast"
	goldhtml "github.com/yuin/goldmark/renderer/html"
	"github.com/yuin/goldmark/util"
)

// inlines appends the text inside parent to spans, in the style and with the link of like.
func (w *walker) inlines(spans []span, parent ast.Node, like span) []span {
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		spans = w.inline(spans, node, like)
	}
	return spans
}

func (w *walker) inline(spans []span, node ast.Node, like span) []span {
	switch node := node.(type) {
	case *ast.Text:
		return w.appendText(spans, like, w.text(node))
	case *ast.RawHTML:
		return append(spans, w.verbatim(node.Segments.Sliced(0, node.Segments.Len()), like.style|mono)...)
	case *ast.AutoLink:
		address := string(node.URL(w.source))
		if node.AutoLinkType == ast.AutoLinkEmail {
			address = "mailto:" + address
		}
		like.link = liveURL(address)
		w.seek(node.Pos())
		return w.appendText(spans, like, string(node.Label(w.source)))
	case *ast.Link:
		return w.link(spans, node, like)
	case *ast.Image:
		spans = w.inlines(w.appendText(spans, like, "[image: "), node, like)
		return w.appendText(spans, like, " ("+unescape(node.Destination)+")]")
	case *ast.Emphasis:
		like.style |= [...]style{1: italic, 2: bold}[node.Level]
	case *ast.CodeSpan:
		like.style |= mono
	case *gfm.Strikethrough:
		like.style |= struck
	}
	return w.inlines(spans, node, like)
}

// text keeps every line break, which Markdown would join, so that plain text keeps its lines.
func (w *walker) text(node *ast.Text) string {
	w.seek(node.Segment.Start)
	source := node.Value(w.source)
	switch {
	case node.IsRaw():
		return strings.ReplaceAll(string(source), "\n", " ")
	case node.SoftLineBreak() || node.HardLineBreak():
		return unescape(source) + "\n"
	}
	return unescape(source)
}

// link shows a destination that may not be live after the link's text.
func (w *walker) link(spans []span, node *ast.Link, like span) []span {
	address := unescape(node.Destination)
	like.link = liveURL(address)
	spans = w.inlines(spans, node, like)
	if address != "" && (like.link == "" || !node.HasChildren()) {
		spans = w.appendText(spans, like, " ("+address+")")
	}
	return spans
}

func (w *walker) appendText(spans []span, like span, text string) []span {
	if _, err := checkCharacters(text); err != nil { // an entity such as &#1; can spell any
		w.fail(err)
	}
	like.text, like.line = text, w.line
	return append(spans, like)
}

// liveURL returns address in ASCII if it may become a live link, or else "".
func liveURL(address string) string {
	address = string(util.URLEscape([]byte(address), false))
	u, err := url.Parse(address)
	if err == nil && (u.Scheme == "mailto" || (u.Scheme == "http" || u.Scheme == "https") && u.Host != "") {
		return address
	}
	return ""
}

// unescape resolves backslashes and entities, which goldmark does only on the way to HTML.
func unescape(source []byte) string {
	if text := string(source); !strings.ContainsAny(text, `\&`) {
		return text
	}
	var page strings.Builder
	buffered := bufio.NewWriterSize(&page, len(source))
	goldhtml.DefaultWriter.Write(buffered, source)
	_ = buffered.Flush() // a Builder does not fail
	return html.UnescapeString(page.String())
}
