package curl

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/textproto"
	"path/filepath"
	"strings"
)

// formPart is one field of a multipart form.
type formPart struct {
	name, filename, contentType string
	content                     *io.SectionReader
}

// joinForm builds the body of -F. Files stay on disk: only the framing between them is in memory.
func joinForm(items []item, disposition string, in *inputs) (joined body, boundary string, err error) {
	var framing strings.Builder
	w := multipart.NewWriter(&framing)
	for _, item := range items {
		part, err := parsePart(item, in)
		if err != nil {
			return nil, "", fmt.Errorf("--%s %.40q: %w", item.flag, item.value, err)
		}
		if _, err := w.CreatePart(part.header(disposition)); err != nil {
			return nil, "", err
		}
		joined = append(joined, text(framing.String()), part.content)
		framing.Reset()
	}
	err = w.Close()
	return append(joined, text(framing.String())), w.Boundary(), err
}

func (p *formPart) header(disposition string) textproto.MIMEHeader {
	escape := strings.NewReplacer(`"`, "%22", "\r", "%0D", "\n", "%0A").Replace
	disposition += `; name="` + escape(p.name) + `"`
	if p.filename != "" {
		disposition += `; filename="` + escape(p.filename) + `"`
	}
	header := textproto.MIMEHeader{"Content-Disposition": {disposition}}
	if p.contentType != "" {
		header.Set("Content-Type", p.contentType)
	}
	return header
}

// parsePart reads NAME=TEXT, NAME=@FILE or NAME=<FILE, each with optional ;type= and ;filename=.
func parsePart(item item, in *inputs) (*formPart, error) {
	name, value, ok := strings.Cut(item.value, "=")
	if !ok {
		return nil, errors.New("want NAME=VALUE, NAME=@FILE or NAME=<FILE")
	}
	p := &formPart{name: name, content: text(value)}
	if item.flag == "form-string" {
		return p, nil
	}
	attached := strings.HasPrefix(value, "@")
	fromFile := attached || strings.HasPrefix(value, "<")
	if fromFile {
		value = value[1:]
	}
	word, options := formWord(value)
	if err := p.readOptions(options); err != nil {
		return nil, err
	}
	guess := typeByName(p.filename)
	if !fromFile {
		p.content, p.contentType = text(word), cmp.Or(p.contentType, guess)
		return p, nil
	}
	guess = cmp.Or(guess, typeByName(word))
	switch {
	case attached && word != "-":
		p.filename, guess = cmp.Or(p.filename, filepath.Base(word)), cmp.Or(guess, "application/octet-stream")
	case attached:
		p.filename = cmp.Or(p.filename, word)
	case guess == "text/plain":
		guess = "" // a field's default
	}
	p.contentType = cmp.Or(p.contentType, guess)
	var err error
	p.content, err = in.open(word)
	return p, err
}

func (p *formPart) readOptions(options string) error {
	for options != "" {
		options = strings.TrimLeft(options[1:], " \t")
		if rest, ok := strings.CutPrefix(options, "filename="); ok {
			p.filename, options = formWord(rest)
			continue
		}
		var option string
		option, options = formWord(options)
		contentType, ok := strings.CutPrefix(option, "type=")
		unsupported := strings.HasPrefix(option, "headers=") || strings.HasPrefix(option, "encoder=")
		switch {
		case unsupported, strings.ContainsAny(option, "\r\n"), !ok && p.contentType == "":
			// Here curl warns and drops the text.
			return errors.New(`only type= and filename= may follow a ";"; to send text as it is use --form-string`)
		case ok:
			p.contentType = contentType
		default:
			p.contentType += "; " + option
		}
	}
	return nil
}

// formWord cuts s before its first ";" that is outside leading double quotes.
func formWord(s string) (word, rest string) {
	s = strings.TrimLeft(s, " \t")
	if word, rest, ok := unquote(s); ok {
		return word, rest
	}
	word, _, _ = strings.Cut(s, ";")
	return strings.TrimRight(word, " \t"), s[len(word):]
}

// unquote reads a "word" in which \" and \\ are escapes, if a ";" or the end follows it.
func unquote(s string) (word, rest string, ok bool) {
	if !strings.HasPrefix(s, `"`) {
		return "", "", false
	}
	var out []byte
	for i := 1; i < len(s); i++ {
		if s[i] == '"' {
			rest = strings.TrimLeft(s[i+1:], " \t")
			return string(out), rest, rest == "" || rest[0] == ';'
		}
		if strings.HasPrefix(s[i:], `\"`) || strings.HasPrefix(s[i:], `\\`) {
			i++
		}
		out = append(out, s[i])
	}
	return "", "", false
}

// typeByName knows the extensions that curl knows. Package mime would read the host's tables.
func typeByName(name string) string {
	switch ext := strings.ToLower(filepath.Ext(name)); ext {
	case ".gif", ".png", ".jpeg":
		return "image/" + ext[1:]
	case ".jpg":
		return "image/jpeg"
	case ".svg":
		return "image/svg+xml"
	case ".txt":
		return "text/plain"
	case ".htm", ".html":
		return "text/html"
	case ".pdf", ".xml":
		return "application/" + ext[1:]
	}
	return ""
}
