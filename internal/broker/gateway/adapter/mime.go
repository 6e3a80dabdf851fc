package adapter

import (
	"cmp"
	"html"
	"io"
	"maps"
	"mime"
	"slices"
	"strings"

	"github.com/emersion/go-message"
	"github.com/emersion/go-message/charset"
)

const (
	// MaxParts is the most MIME parts of one message that are decoded.
	MaxParts = 1000
	// MaxNesting is how deep those parts may lie.
	MaxNesting = 20

	leftOut = "[a part that cannot be decoded is left out]"
)

// wordDecoder decodes a header's encoded words. One in an unknown charset still loses its base64,
// which would hide it from the filter.
var wordDecoder = &mime.WordDecoder{CharsetReader: func(name string, input io.Reader) (io.Reader, error) {
	if converted, err := charset.Reader(name, input); err == nil {
		return converted, nil
	}
	return input, nil
}}

var lineBreaks = strings.NewReplacer("\r", " ", "\n", " ")

// filterMessage returns a message's decoded text and its source, as the filter leaves them. A finding cannot be cut out
// of base64 or quoted-printable, so a source that holds one in any form, or that cannot be decoded
// whole, is replaced by a plain message with the filtered header and text.
func filterMessage(source string, filter Filter) (text, body string) {
	var d decoder
	header, text := d.message(strings.NewReader(source), 0)
	cleanHeader, cleanText := filter.Text(header), filter.Text(text)
	hasFinding := func(form string) bool { return form != text && filter.Text(form) != form }
	if cleanHeader == header && cleanText == text && !d.incomplete &&
		!slices.ContainsFunc(append(d.forms, source), hasFinding) {
		return text, source
	}
	return cleanText, cleanHeader + "Content-Type: text/plain; charset=utf-8\r\n" +
		"Content-Transfer-Encoding: 8bit\r\n\r\n" + cleanText
}

// decoder takes a message apart.
type decoder struct {
	forms      []string // all that a reader of the source could decode from it
	parts      int
	incomplete bool // something could not be decoded
}

func (d *decoder) giveUp() string {
	d.incomplete = true
	return leftOut
}

// message returns the decoded header, without the fields that describe the content, and the text.
func (d *decoder) message(source io.Reader, depth int) (header, text string) {
	entity, err := message.Read(source)
	if entity == nil {
		return "", d.giveUp()
	}
	return d.entity(entity, err, depth)
}

// entity is like message. problem is the error that came with e.
func (d *decoder) entity(e *message.Entity, problem error, depth int) (header, text string) {
	header = d.header(e.Header)
	kind, params, _ := e.Header.ContentType() // a malformed one is read as an attachment
	disposition, names, _ := e.Header.ContentDisposition()
	d.forms = slices.AppendSeq(slices.AppendSeq(d.forms, maps.Values(params)), maps.Values(names))
	d.parts++
	// Other unknown charsets agree with ASCII. UTF-7 and UTF-32 do not.
	unreadable := message.IsUnknownEncoding(problem) ||
		problem != nil && strings.Contains(strings.ToLower(params["charset"]), "utf")
	switch {
	case unreadable || depth > MaxNesting:
		return header, d.giveUp()
	case strings.HasPrefix(kind, "multipart/"):
		return header, d.multipart(e, kind == "multipart/alternative", depth)
	case kind == "message/rfc822" || kind == "message/global":
		inner, text := d.message(e.Body, depth+1)
		return header, inner + "\r\n" + text
	}
	content, err := io.ReadAll(e.Body)
	text = string(content)
	d.forms = append(d.forms, text)
	switch {
	case strings.HasPrefix(kind, "text/html"):
		d.forms = append(d.forms, html.UnescapeString(text))
		text = htmlText(text)
		d.forms = append(d.forms, text)
	case !strings.HasPrefix(kind, "text/plain"):
		text = ""
	}
	if disposition == "attachment" {
		text = ""
	}
	if err != nil {
		text += d.giveUp()
	}
	return header, strings.ToValidUTF8(text, "\ufffd")
}

// header returns the fields of h decoded, one to a line. Those that describe the content go to d.forms instead.
func (d *decoder) header(h message.Header) string {
	var text strings.Builder
	for fields := h.Fields(); fields.Next(); {
		value, _ := wordDecoder.DecodeHeader(fields.Value()) // it fails only for a charset, and ours takes any
		line := fields.Key() + ": " + lineBreaks.Replace(value) + "\r\n"
		if strings.HasPrefix(fields.Key(), "Content-") {
			d.forms = append(d.forms, line)
		} else {
			text.WriteString(line)
		}
	}
	return text.String()
}

// multipart returns the text of all the parts, or of the first alternative that has any.
func (d *decoder) multipart(e *message.Entity, alternatives bool, depth int) string {
	var texts []string
	for parts := e.MultipartReader(); ; {
		part, err := parts.NextPart()
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is a message that ends too soon
			break
		}
		if part == nil || d.parts >= MaxParts {
			texts = append(texts, d.giveUp())
			break
		}
		header, text := d.entity(part, err, depth+1)
		d.forms = append(d.forms, header)
		if strings.TrimSpace(text) != "" {
			texts = append(texts, text)
		}
	}
	if alternatives {
		return cmp.Or(texts...)
	}
	return strings.Join(texts, "\n")
}
