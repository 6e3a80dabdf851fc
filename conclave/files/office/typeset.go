package office

import (
	"fmt"
	"strings"

	"golang.org/x/image/font"
	"golang.org/x/image/font/gofont/gobold"
	"golang.org/x/image/font/gofont/gobolditalic"
	"golang.org/x/image/font/gofont/goitalic"
	"golang.org/x/image/font/gofont/gomono"
	"golang.org/x/image/font/gofont/gomonobold"
	"golang.org/x/image/font/gofont/gomonobolditalic"
	"golang.org/x/image/font/gofont/gomonoitalic"
	"golang.org/x/image/font/gofont/goregular"
	"golang.org/x/image/font/sfnt"
	"golang.org/x/text/unicode/norm"
)

// face is the part of a style that chooses the font.
func (s style) face() style { return s & (bold | italic | mono) }

func fontFile(s style) []byte {
	return [...][]byte{
		0:                    goregular.TTF,
		bold:                 gobold.TTF,
		italic:               goitalic.TTF,
		bold | italic:        gobolditalic.TTF,
		mono:                 gomono.TTF,
		mono | bold:          gomonobold.TTF,
		mono | italic:        gomonoitalic.TTF,
		mono | bold | italic: gomonobolditalic.TTF,
	}[s.face()]
}

// A typesetter measures text in the Go fonts and breaks it into lines.
type typesetter struct {
	advances map[faceRune]float64
	err      error // names the first character that the fonts lack
}

type faceRune struct {
	face style
	r    rune
}

// A glyph is a character that is ready to be drawn.
type glyph struct {
	r     rune
	width float64
	span  *span
}

type line []glyph

func (l line) width() (width float64) {
	for _, g := range l {
		width += g.width
	}
	return width
}

// advance returns the width of r at a size of one point, or a negative number if the font lacks r.
func (t *typesetter) advance(r rune, s style) float64 {
	key := faceRune{s.face(), r}
	width, ok := t.advances[key]
	if !ok {
		width = lookUpAdvance(fontFile(s), r)
		t.advances[key] = width
	}
	return width
}

func lookUpAdvance(file []byte, r rune) float64 {
	const em = 1000
	f, err := sfnt.Parse(file)
	if err != nil {
		return -1
	}
	index, err := f.GlyphIndex(nil, r)
	if err != nil || index == 0 {
		return -1
	}
	advance, err := f.GlyphAdvance(nil, index, em, font.HintingNone)
	if err != nil {
		return -1
	}
	return float64(advance) / em
}

func (t *typesetter) measure(text string, s style) float64 {
	return t.glyphs([]span{{text: text, style: s}}, 1).width()
}

// glyphs joins accents to their letters and turns tabs into spaces. A \n stays, with no width.
func (t *typesetter) glyphs(spans []span, size float64) (glyphs line) {
	const tabStop = 4
	lineStart := 0
	for i := range spans {
		s := &spans[i]
		for _, r := range norm.NFC.String(s.text) {
			switch r {
			case '\n':
				glyphs = append(glyphs, glyph{r: r, span: s})
				lineStart = len(glyphs)
			case '\t':
				for range tabStop - (len(glyphs)-lineStart)%tabStop {
					glyphs = append(glyphs, glyph{' ', t.advance(' ', s.style) * size, s})
				}
			default:
				glyphs = append(glyphs, glyph{r, t.advance(r, s.style) * size, s})
			}
		}
	}
	return glyphs
}

// wrap breaks spans into at least one line, at spaces where it can.
func (t *typesetter) wrap(spans []span, size, room float64) (lines []line) {
	glyphs := t.glyphs(spans, size)
	start := 0      // of the current line
	afterSpace := 0 // the last place where it may break
	width := 0.0
	for i, g := range glyphs {
		if g.width < 0 && t.err == nil {
			t.err = fmt.Errorf("line %d: the PDF font lacks the character %#U; replace it, or make a .docx", g.span.line, g.r)
		}
		width += g.width
		switch {
		case g.r == '\n':
			lines = append(lines, glyphs[start:i])
			start = i + 1
			width = 0
		case g.r == ' ':
			afterSpace = i + 1
		case width > room && i > start:
			end := i
			if afterSpace > start {
				end = afterSpace
			}
			lines = append(lines, glyphs[start:end].trimmed())
			start = end
			width = glyphs[end : i+1].width()
		}
	}
	return append(lines, glyphs[start:])
}

func (l line) trimmed() line {
	for len(l) > 0 && l[len(l)-1].r == ' ' {
		l = l[:len(l)-1]
	}
	return l
}

// cut splits off the first glyphs that are drawn alike.
func (l line) cut() (run, rest line) {
	first, n := l[0].span, 1
	for n < len(l) && l[n].span.alike(*first) {
		n++
	}
	return l[:n], l[n:]
}

func (l line) String() string {
	var text strings.Builder
	for _, g := range l {
		text.WriteRune(g.r)
	}
	return text.String()
}
