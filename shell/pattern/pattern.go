// Package pattern matches text against bash's patterns, extended globs among them. [Compile] is its entry point.
//
// mvdan/sh's package of that name translates a pattern to a regular expression, which cannot say !(a|b), hold bytes
// that are not UTF-8, or find the shortest suffix. This one follows the set of offsets that a pattern can have
// reached, so it never backtracks.
package pattern

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"wardgate/shell"
)

// Limits on one pattern.
const (
	MaxBytes = 64 << 10    // of a pattern that has a wildcard
	MaxSteps = 100_000_000 // offsets visited, over all its uses
)

// Mode changes how a pattern is read.
type Mode uint8

// The modes.
const (
	Extended   Mode = 1 << iota // shopt extglob
	IgnoreCase                  // shopt nocasematch or nocaseglob
	Bytes                       // the C locale
)

// Pattern is a compiled pattern. After a limit it matches nothing, and [Pattern.Err] says so.
type Pattern struct {
	nodes []node
	mode  Mode
	steps int
	err   error
}

// node is literal text, or a wildcard.
type node struct {
	op      byte // 0 for text, '*', '?', '[', or '(' for an extended glob
	text    string
	negated bool
	members []func(rune) bool
	repeat  byte // of an extended glob: one of ?*+@!
	choices [][]node
}

// Compile reads a pattern, in which a backslash quotes the next character.
func Compile(text string, mode Mode) *Pattern {
	p := &Pattern{mode: mode}
	if len(text) > MaxBytes && strings.ContainsAny(text, "*?[(") {
		p.err = &shell.LimitError{What: "bytes in a pattern", Max: MaxBytes}
		return p
	}
	p.nodes = p.parse(text, 0)
	return p
}

// Quote returns a pattern that matches text alone.
func Quote(text string) string { return Escape(text, `\*?[]!^-()|+@:`) }

// Escape puts a backslash before each byte of text that is among special.
func Escape(text, special string) string {
	if !strings.ContainsAny(text, special) {
		return text
	}
	quoted := make([]byte, 0, len(text)+4)
	for i := range len(text) {
		if strings.IndexByte(special, text[i]) >= 0 {
			quoted = append(quoted, '\\')
		}
		quoted = append(quoted, text[i])
	}
	return string(quoted)
}

// Err returns the limit that the pattern has met, if any.
func (p *Pattern) Err() error { return p.err }

// Literal returns the one text that a pattern without wildcards stands for.
func (p *Pattern) Literal() (text string, ok bool) {
	if len(p.nodes) == 0 {
		return "", p.err == nil
	}
	return p.nodes[0].text, len(p.nodes) == 1 && p.nodes[0].op == 0
}

// StartsWithDot reports whether the pattern spells out a leading dot, as it must to match a hidden file.
func (p *Pattern) StartsWithDot() bool { return startsWithDot(p.nodes) }

func startsWithDot(nodes []node) bool {
	if len(nodes) == 0 {
		return false
	}
	first := &nodes[0]
	return strings.HasPrefix(first.text, ".") || first.repeat != '!' && slices.ContainsFunc(first.choices, startsWithDot)
}

// Match reports whether the pattern matches all of text.
func (p *Pattern) Match(text string) bool { return p.Prefix(text, true) == len(text) }

// Prefix returns the length of the shortest or longest start of text that matches, or -1.
func (p *Pattern) Prefix(text string, longest bool) int {
	ends := p.follow(p.nodes, text, []int{0})
	switch {
	case len(ends) == 0:
		return -1
	case longest:
		return ends[len(ends)-1]
	}
	return ends[0]
}

// Suffix returns the offset of the shortest or longest end of text that matches, or -1.
func (p *Pattern) Suffix(text string, longest bool) int {
	for i := 0; i <= len(text) && p.err == nil; i++ {
		at := len(text) - i
		if longest {
			at = i
		}
		if p.boundary(text, at) && p.Match(text[at:]) {
			return at
		}
	}
	return -1
}

// Find returns the leftmost longest match in text, or -1 twice.
func (p *Pattern) Find(text string) (start, end int) {
	for start = 0; start <= len(text) && p.err == nil; start++ {
		if !p.boundary(text, start) {
			continue
		}
		if length := p.Prefix(text[start:], true); length >= 0 {
			return start, start + length
		} else if len(p.nodes) > 0 && p.nodes[0].op == '*' {
			break // no later start can do better
		}
	}
	return -1, -1
}

func (p *Pattern) boundary(text string, at int) bool {
	return p.mode&Bytes != 0 || at == 0 || at == len(text) || utf8.RuneStart(text[at]) || text[at-1] < utf8.RuneSelf
}

func (p *Pattern) decode(text string) (r rune, size int) {
	r, size = utf8.DecodeRuneInString(text)
	if p.mode&Bytes != 0 && size > 1 || r == utf8.RuneError && size == 1 {
		return unicode.MaxRune + rune(text[0]), 1
	}
	return r, size
}

func (p *Pattern) spend(steps int) bool {
	p.steps += steps
	if p.steps > MaxSteps && p.err == nil {
		p.err = &shell.LimitError{What: "steps to match a pattern", Max: MaxSteps}
	}
	return p.err == nil
}

// follow returns the ascending offsets at which nodes can end if they start at any of offsets, which it overwrites.
func (p *Pattern) follow(nodes []node, text string, offsets []int) []int {
	for i := 0; i < len(nodes) && len(offsets) > 0; i++ {
		switch n := &nodes[i]; n.op {
		case '*':
			offsets = p.after(text, offsets[0], nodes[i+1:], offsets[:0])
		case '(':
			offsets = p.group(n, text, offsets)
		default:
			kept := offsets[:0]
			for _, at := range offsets {
				if length := p.step(n, text[at:]); length > 0 {
					kept = append(kept, at+length)
				}
			}
			offsets = kept
		}
		if !p.spend(1 + len(offsets)) {
			return nil
		}
	}
	if p.err != nil {
		return nil
	}
	return offsets
}

// after appends the offsets from start on at which a "*" may end, given the nodes that follow it.
func (p *Pattern) after(text string, start int, next []node, offsets []int) []int {
	const bytesPerStep = 16
	p.spend((len(text) - start) / bytesPerStep)
	literal := len(next) > 0 && next[0].op == 0 && p.mode&IgnoreCase == 0
	for at := start; at <= len(text); at++ {
		if literal {
			skip := strings.Index(text[at:], next[0].text)
			if skip < 0 {
				break
			}
			at += skip
			p.steps += len(next[0].text) / bytesPerStep
		}
		if p.boundary(text, at) {
			offsets = append(offsets, at)
		}
	}
	return offsets
}

// step returns how much of text one node of fixed length matches, or 0.
func (p *Pattern) step(n *node, text string) int {
	if n.op == 0 {
		start := text[:min(len(text), len(n.text))]
		if start == n.text || p.mode&IgnoreCase != 0 && strings.EqualFold(start, n.text) {
			return len(n.text)
		}
		return 0
	}
	r, size := p.decode(text)
	p.steps += len(n.members)
	holds := func(member func(rune) bool) bool {
		return member(r) || p.mode&IgnoreCase != 0 && (member(unicode.ToLower(r)) || member(unicode.ToUpper(r)))
	}
	if n.op == '[' && slices.ContainsFunc(n.members, holds) == n.negated {
		return 0
	}
	return size
}

func (p *Pattern) group(n *node, text string, offsets []int) (ends []int) {
	switch n.repeat {
	case '@':
		return p.once(n, text, offsets)
	case '?':
		ends = append(p.once(n, text, offsets), offsets...)
	case '!':
		for _, at := range offsets {
			matched := p.once(n, text, []int{at})
			others := slices.DeleteFunc(p.after(text, at, nil, nil), func(end int) bool {
				_, found := slices.BinarySearch(matched, end)
				return found
			})
			ends = sortedSet(append(ends, others...))
			if !p.spend(len(text) - at + len(ends)) {
				return nil
			}
		}
	default:
		if n.repeat == '+' {
			offsets = p.once(n, text, offsets)
		}
		seen := map[int]bool{}
		for len(offsets) > 0 {
			for _, at := range offsets {
				seen[at] = true
			}
			ends = append(ends, offsets...)
			offsets = slices.DeleteFunc(p.once(n, text, offsets), func(at int) bool { return seen[at] })
		}
	}
	return sortedSet(ends)
}

// once follows each choice of a group.
func (p *Pattern) once(n *node, text string, offsets []int) (ends []int) {
	const stepsPerChoice = 16
	for _, choice := range n.choices {
		ends = append(ends, p.follow(choice, text, slices.Clone(offsets))...)
		if len(ends) > 2*len(text) {
			ends = sortedSet(ends)
		}
		if !p.spend(stepsPerChoice + len(offsets)) {
			return nil
		}
	}
	return sortedSet(ends)
}

func sortedSet(offsets []int) []int {
	slices.Sort(offsets)
	return slices.Compact(offsets)
}
