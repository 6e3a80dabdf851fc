package scan

import (
	"bytes"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// anchor is something quick to find that every match of a pattern contains:
// one of some literals, or else a run of bytes of one class.
type anchor struct {
	literals []string
	class    byteSet
	members  []byte // of class
	run      int

	// From its start to the end of its anchor, a match has at most reach bytes, all of them in lead.
	lead  byteSet
	reach int
}

const (
	unbounded   = 1 << 30
	maxVariants = 64 // the most literals that a sequence is multiplied out to
)

// findAnchor returns the best anchor of re, or nil if it has none.
func findAnchor(re *syntax.Regexp) *anchor {
	parts := sequence(re)
	a, at := literalAnchor(parts)
	if a == nil {
		a, at = classAnchor(parts)
	}
	if a == nil {
		return nil
	}
	a.reach += utf8.UTFMax + measure(&syntax.Regexp{Op: syntax.OpConcat, Sub: parts[:at]}, &a.lead)
	return a
}

// sequence returns the parts that re matches one after another.
func sequence(re *syntax.Regexp) []*syntax.Regexp {
	if re.Op != syntax.OpConcat && re.Op != syntax.OpCapture {
		return []*syntax.Regexp{re}
	}
	var parts []*syntax.Regexp
	for _, sub := range re.Sub {
		parts = append(parts, sequence(sub)...)
	}
	return parts
}

func literalAnchor(parts []*syntax.Regexp) (a *anchor, at int) {
	const longEnough = 5
	best := minLiteral - 1
	for i := range parts {
		literals, _ := sequencePrefixes(parts[i:])
		shortest := longEnough
		for _, text := range literals {
			shortest = min(shortest, len(text))
		}
		if shortest > best {
			best = shortest
			a = &anchor{literals: withoutExtensions(literals), reach: maxLiteral}
			at = i
		}
	}
	if a != nil {
		for _, b := range []byte(strings.Join(a.literals, "")) {
			a.lead[b], a.lead[b&^foldBit] = true, true
		}
	}
	return a, at
}

// withoutExtensions drops each literal that begins with another.
func withoutExtensions(literals []string) (kept []string) {
	for _, text := range slices.Sorted(slices.Values(literals)) {
		if len(kept) == 0 || !strings.HasPrefix(text, kept[len(kept)-1]) {
			kept = append(kept, text)
		}
	}
	return kept
}

func classAnchor(parts []*syntax.Regexp) (a *anchor, at int) {
	least := 256.0
	for i, part := range parts {
		run := 1
		if part.Op == syntax.OpRepeat || part.Op == syntax.OpPlus {
			if part.Op == syntax.OpRepeat {
				run = part.Min
			}
			part = part.Sub[0]
		}
		if run == 0 || part.Op != syntax.OpCharClass && part.Op != syntax.OpLiteral {
			continue
		}
		var class byteSet
		measure(part, &class)
		var members []byte
		for b, member := range class {
			if member {
				members = append(members, byte(b))
			}
		}
		if cost := float64(len(members)) / float64(run); cost < least {
			least = cost
			a = &anchor{class: class, members: members, run: run, lead: class, reach: run}
			at = i
		}
	}
	return a, at
}

// findRun returns the first index, from last on, at which a run of the class ends; or one past text.
func (a *anchor) findRun(text []byte, last int) int {
	if len(a.members) == 1 && last < len(text) {
		if i := bytes.IndexByte(text[last:], a.members[0]); i >= 0 {
			return last + i
		}
		return len(text)
	}
	for run := a.run; last < len(text); {
		if !a.class[text[last]] {
			last += run
			continue
		}
		have := 1
		for have < run && a.class[text[last-have]] {
			have++
		}
		if have == run {
			break
		}
		last += run - have
	}
	return last
}

// prefixes returns folded strings, one of which begins every match of re.
// If whole, each match is all of one of them.
func prefixes(re *syntax.Regexp) (set []string, whole bool) {
	switch re.Op {
	case syntax.OpLiteral:
		cut := slices.IndexFunc(re.Rune, func(r rune) bool {
			return r == utf8.RuneError || r >= utf8.RuneSelf && re.Flags&syntax.FoldCase != 0 && unicode.SimpleFold(r) != r
		})
		if cut >= 0 {
			return []string{fold(string(re.Rune[:cut]))}, false
		}
		return []string{fold(string(re.Rune))}, true
	case syntax.OpCharClass:
		return classPrefixes(re.Rune)
	case syntax.OpConcat, syntax.OpCapture:
		return sequencePrefixes(re.Sub)
	case syntax.OpQuest:
		set, whole = prefixes(re.Sub[0])
		return append(set, ""), whole
	case syntax.OpAlternate:
		whole = true
		for _, sub := range re.Sub {
			more, all := prefixes(sub)
			set, whole = append(set, more...), whole && all
		}
		return set, whole
	case syntax.OpPlus, syntax.OpRepeat:
		if re.Op == syntax.OpPlus || re.Min > 0 {
			set, _ = prefixes(re.Sub[0])
			return set, false
		}
	}
	return []string{""}, measure(re, new(byteSet)) == 0
}

func classPrefixes(ranges []rune) (set []string, whole bool) {
	const largest = 10
	for i := 0; i < len(ranges); i += 2 {
		for r := ranges[i]; r <= ranges[i+1]; r++ {
			if r >= utf8.RuneSelf || len(set) == largest {
				return []string{""}, false
			}
			set = append(set, fold(string(r)))
		}
	}
	return set, true
}

func sequencePrefixes(parts []*syntax.Regexp) (set []string, whole bool) {
	set = []string{""}
	for _, part := range parts {
		tails, all := prefixes(part)
		if len(set) > 1 && len(set)*len(tails) > maxVariants {
			return set, false
		}
		var longer []string
		for _, head := range set {
			for _, tail := range tails {
				longer = append(longer, head+tail)
			}
		}
		set = longer
		if !all {
			return set, false
		}
	}
	return set, true
}

// measure adds the bytes that re can match to set, and returns a bound on the length of a match.
func measure(re *syntax.Regexp, set *byteSet) (longest int) {
	switch re.Op {
	case syntax.OpLiteral:
		for _, r := range re.Rune {
			set.addRunes(r, r)
			for f := unicode.SimpleFold(r); re.Flags&syntax.FoldCase != 0 && f != r; f = unicode.SimpleFold(f) {
				set.addRunes(f, f)
			}
		}
		return len(re.Rune) * utf8.UTFMax
	case syntax.OpCharClass:
		for i := 0; i < len(re.Rune); i += 2 {
			set.addRunes(re.Rune[i], re.Rune[i+1])
		}
		return utf8.UTFMax
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		set.addRunes(0, '\n'-1)
		set.addRunes('\n'+1, unicode.MaxRune)
		set['\n'] = set['\n'] || re.Op == syntax.OpAnyChar
		return utf8.UTFMax
	}
	for _, sub := range re.Sub {
		longest = min(longest+measure(sub, set), unbounded)
	}
	switch {
	case re.Op == syntax.OpStar, re.Op == syntax.OpPlus, re.Op == syntax.OpRepeat && re.Max < 0:
		return unbounded
	case re.Op == syntax.OpRepeat:
		return min(longest*re.Max, unbounded)
	}
	return longest
}
