package adapter

import (
	"slices"
	"strings"

	"golang.org/x/net/html"
)

// lineElements are the elements that begin and end a line of text.
var lineElements = strings.Fields("address article blockquote br dd div dt footer h1 h2 h3 h4 h5 h6 header hr li " +
	"ol p pre section table title tr ul")

// htmlText returns the text of a page, hidden or not, with each link's address after it.
func htmlText(page string) string {
	var text strings.Builder
	var link string // the address of the open a element
	inCode := false
	for tokens := html.NewTokenizer(strings.NewReader(page)); tokens.Next() != html.ErrorToken; {
		token := tokens.Token()
		switch {
		case token.Type == html.CommentToken || token.Type == html.DoctypeToken:
		case token.Type == html.TextToken:
			if !inCode {
				text.WriteString(lineBreaks.Replace(token.Data))
			}
		case token.Data == "script" || token.Data == "style":
			inCode = token.Type != html.EndTagToken
		case token.Data == "a":
			if link != "" {
				text.WriteString(" (" + link + ")")
			}
			link = attribute(token, "href")
		case token.Data == "td" || token.Data == "th":
			text.WriteByte(' ')
		case slices.Contains(lineElements, token.Data):
			text.WriteByte('\n')
		}
	}
	var lines []string
	for line := range strings.Lines(text.String()) {
		if words := strings.Fields(line); len(words) > 0 {
			lines = append(lines, strings.Join(words, " "))
		}
	}
	return strings.Join(lines, "\n")
}

func attribute(token html.Token, name string) string {
	for _, attr := range token.Attr {
		if attr.Key == name {
			return attr.Val
		}
	}
	return ""
}
