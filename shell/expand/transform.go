package expand

import (
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"wardgate/shell"
	"wardgate/shell/format"
	"wardgate/shell/pattern"
)

// transform applies an operator that computes something new from a value.
func (e *Expander) transform(v *value, p *shell.Param) error {
	switch p.Op {
	case shell.OpLength:
		length := e.characters(v.text)
		if v.all != "" {
			length = max(len(v.items), v.variable.length())
		}
		*v = value{text: strconv.Itoa(length)}
		return nil
	case shell.OpKeys:
		v.items = v.variable.Keys()
		return nil
	case ":":
		return e.slice(v, p.Args)
	case "@A", "@a", "@K", "@k":
		if describe(v, p.Op) {
			return nil
		}
	}
	if !v.set {
		return nil
	}
	edit, compiled, err := e.editor(p)
	if err != nil {
		return err
	}
	if v.all == "" {
		v.text = edit(v.text)
	}
	v.items = slices.Clone(v.items)
	for i, grown := 0, 0; i < len(v.items); i++ {
		v.items[i] = edit(v.items[i])
		grown += len(v.items[i])
		if grown > shell.MaxExpandedBytes {
			return shell.TooMuchText()
		}
	}
	return compiled.Err()
}

func (e *Expander) characters(text string) int {
	if count := utf8.RuneCountInString(text); count != len(text) && !e.Bytewise() {
		return count
	}
	return len(text)
}

// editor returns the function that an operator applies to each item, and the pattern that it uses.
func (e *Expander) editor(p *shell.Param) (edit func(string) string, compiled *pattern.Pattern, err error) {
	var source string
	if len(p.Args) > 0 {
		if source, err = e.joined(p.Args[0], patternOf); err != nil {
			return nil, nil, err
		}
	}
	if p.Op[0] == '/' {
		return e.replacer(p, source)
	}
	compiled = pattern.Compile(source, e.patternMode(0))
	longest := len(p.Op) == 2
	switch p.Op {
	case "#", "##":
		edit = func(text string) string { return text[max(compiled.Prefix(text, longest), 0):] }
	case "%", "%%":
		edit = func(text string) string {
			if at := compiled.Suffix(text, longest); at >= 0 {
				return text[:at]
			}
			return text
		}
	case "^", "^^", "@u", "@U":
		edit = caseChanger(unicode.ToUpper, compiled, p.Op == "^^" || p.Op == "@U")
	case ",", ",,", "@L":
		edit = caseChanger(unicode.ToLower, compiled, longest)
	case "@Q", "@K", "@k":
		edit = format.Single
	case "@E":
		edit = func(text string) string {
			text, _ = format.Unescape(text, format.DollarQuote)
			text, _, _ = strings.Cut(text, "\x00")
			return text
		}
	default:
		err = errorf("${%s%s}: bad substitution", p.Name, p.Op)
	}
	return edit, compiled, err
}

func caseChanger(change func(rune) rune, only *pattern.Pattern, all bool) func(string) string {
	literal, isLiteral := only.Literal()
	return func(text string) string {
		var out []byte
		for first := true; text != "" && (first || all); first = false {
			r, size := utf8.DecodeRuneInString(text)
			if r != utf8.RuneError && (isLiteral && literal == "" || only.Match(text[:size])) {
				out = utf8.AppendRune(out, change(r))
			} else {
				out = append(out, text[:size]...)
			}
			text = text[size:]
		}
		return string(out) + text
	}
}

// replacer is the editor of ${name/pattern/replacement}.
func (e *Expander) replacer(p *shell.Param, source string) (func(string) string, *pattern.Pattern, error) {
	anchor := ""
	if p.Op == "/" && source != "" && (source[0] == '#' || source[0] == '%') {
		if first := p.Args[0][0]; !first.Quoted {
			anchor, source = source[:1], source[1:]
		}
	}
	compiled := pattern.Compile(source, e.patternMode(NoCaseMatch))
	between, err := e.replacement(p.Args[1])
	find := func(text string) (start, end int) {
		switch {
		case anchor == "#":
			end = compiled.Prefix(text, true)
			return min(end, 0), end
		case anchor == "%":
			return compiled.Suffix(text, true), len(text)
		case source == "":
			return -1, -1
		}
		return compiled.Find(text)
	}
	return func(text string) string {
		var out []byte
		for more := true; more && len(out) <= shell.MaxExpandedBytes; more = p.Op == "//" && text != "" {
			start, end := find(text)
			if start < 0 {
				break
			}
			out = append(append(out, text[:start]...), between[0]...)
			for i := 1; i < len(between) && len(out) <= shell.MaxExpandedBytes; i++ {
				out = append(append(out, text[start:end]...), between[i]...)
			}
			if start == end && p.Op == "//" {
				_, size := utf8.DecodeRuneInString(text[end:])
				out = append(out, text[end:end+size]...)
				end += size
			}
			text = text[end:]
		}
		return string(out) + text
	}, compiled, err
}

// replacement expands a word, and cuts it at each unquoted "&", which stands for the matched text.
func (e *Expander) replacement(word shell.Word) (between []string, err error) {
	const cut = "\x00" // no value holds it
	ampersands := strings.NewReplacer(`\\`, `\`, `\&`, "&", "&", cut)
	text, err := e.joined(word, func(_ []byte, p piece) string {
		if p.quoted || !e.Options.Has(PatsubReplacement) || !strings.ContainsAny(p.text, `\&`) {
			return p.text
		}
		return ampersands.Replace(p.text)
	})
	return strings.SplitN(text, cut, shell.MaxWords), err
}

// slice applies ${name:offset} and ${name:offset:length}.
func (e *Expander) slice(v *value, bounds []shell.Word) error {
	offset, err := e.Arithmetic(bounds[0])
	length := int64(shell.MaxExpandedBytes)
	if err == nil && len(bounds) > 1 {
		length, err = e.Arithmetic(bounds[1])
	}
	if err != nil {
		return err
	}
	if v.all != "" && (v.variable == nil || v.variable.Is(Array)) {
		return e.sliceItems(v, offset, length)
	}
	text := v.text + strings.Join(v.items, "")
	size := int64(e.characters(text))
	if offset < 0 {
		offset += size
	}
	v.all, v.text = "", ""
	if offset < 0 || offset > size {
		return nil
	}
	end := offset + min(length, size-offset)
	if length < 0 {
		end = size + length
	}
	switch {
	case end < offset:
		return errorf("%d: substring expression < 0", length)
	case size == int64(len(text)):
		v.text = text[offset:end]
	default:
		text = text[runeOffset(text, offset):]
		v.text = text[:runeOffset(text, end-offset)]
	}
	return nil
}

// runeOffset returns where text is after count characters.
func runeOffset(text string, count int64) int {
	for offset := range text {
		if count == 0 {
			return offset
		}
		count--
	}
	return len(text)
}

func (e *Expander) sliceItems(v *value, offset, length int64) error {
	if isSpecial(v.ref.Name) {
		v.items = slices.Concat([]string{e.special("0").text}, v.items)
	}
	end := max(int64(len(v.items)), v.variable.end())
	if offset < 0 {
		offset += end
	}
	switch {
	case offset < 0 || offset >= end:
		v.items = nil
		return nil
	case length < 0:
		return errorf("%d: substring expression < 0", length)
	case v.variable.Is(Indexed):
		at, _ := v.variable.find(offset)
		offset = int64(at)
	case v.variable.Is(Associative):
		offset = max(offset-1, 0)
	}
	v.items = v.items[offset : offset+min(length, int64(len(v.items))-offset)]
	return nil
}

// describe applies @A, @a, @K or @k, and reports false where that comes to the same as @Q.
func describe(v *value, op string) bool {
	var attrs string
	if v.variable != nil {
		attrs = v.variable.Attrs.String()
	}
	whole := v.all != "" && v.variable.Is(Array)
	switch {
	case op == "@a":
		v.text, v.items = attrs, slices.Repeat([]string{attrs}, len(v.items))
	case op == "@A" && whole:
		*v = value{text: v.variable.Declaration(v.ref.Name)}
	case op == "@A":
		*v = value{text: recreation(v, attrs)}
	case whole:
		var pairs []string
		for i, key := range v.variable.Keys() {
			if op == "@K" {
				pairs = append(pairs, quoteKey(key), format.Double(v.items[i]))
			} else {
				pairs = append(pairs, key, v.items[i])
			}
		}
		v.items = pairs
		if op == "@K" && v.variable.Is(Associative) && len(pairs) > 0 {
			pairs = append(pairs, "")
		}
		if op == "@K" {
			*v = value{text: strings.Join(pairs, " ")}
		}
	default:
		return false
	}
	return true
}

// recreation is ${name@A} of anything but a whole array.
func recreation(v *value, attrs string) (text string) {
	if v.variable == nil && len(v.items) > 0 {
		text = "set --"
		for _, item := range v.items {
			text += " " + format.Single(item)
		}
		return text
	}
	if attrs != "" {
		text = "declare -" + attrs + " "
	}
	switch {
	case v.variable != nil && v.set:
		return text + v.ref.Name + "=" + format.Single(v.text+strings.Join(v.items, ""))
	case attrs != "":
		return text + v.ref.Name
	}
	return ""
}
