package shell

import (
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

func hasBrace(node *syntax.Word) bool {
	return slices.ContainsFunc(node.Parts, func(part syntax.WordPart) bool {
		lit, ok := part.(*syntax.Lit)
		return ok && strings.Contains(lit.Value, "{")
	})
}

// braces returns the parts of each word that the braces of node stand for. It measures the
// result before it makes it.
func (p *parser) braces(node *syntax.Word) (all [][]syntax.WordPart) {
	p.checkBraces(node)
	if p.err != nil {
		return nil
	}
	split := *node
	syntax.SplitBraces(&split)
	isGroup := func(part syntax.WordPart) bool {
		_, ok := part.(*syntax.BraceExp)
		return ok
	}
	if !slices.ContainsFunc(split.Parts, isGroup) {
		return [][]syntax.WordPart{node.Parts}
	}
	if count, bytes := p.measure(&split); count > float64(MaxWords-p.words) {
		p.fail(TooManyWords())
	} else if bytes > float64(MaxExpandedBytes-p.bytes) {
		p.fail(TooMuchText())
	}
	if p.err == nil {
		eachChoice(nil, split.Parts, func(parts []syntax.WordPart) { all = append(all, joinLits(node, parts)) })
	}
	return all
}

// eachChoice yields chosen followed by each expansion of rest, in a slice that it reuses.
// On a whole word, expand.Braces takes time by the square of the number of groups.
func eachChoice(chosen, rest []syntax.WordPart, yield func([]syntax.WordPart)) {
	for i, part := range rest {
		group, ok := part.(*syntax.BraceExp)
		if !ok {
			chosen = append(chosen, part)
			continue
		}
		choices := group.Elems
		if group.Sequence {
			//nolint:staticcheck // BracesSeq has a lower limit than MaxWords
			choices = expand.Braces(&syntax.Word{Parts: rest[i : i+1]})
		}
		for _, choice := range choices {
			eachChoice(chosen, choice.Parts, func(start []syntax.WordPart) { eachChoice(start, rest[i+1:], yield) })
		}
		return
	}
	yield(chosen)
}

// maxBraces is how many unquoted "{" one word may hold.
const maxBraces = 1000

func (p *parser) checkBraces(node *syntax.Word) {
	var depth, count int
	for _, part := range node.Parts {
		lit, ok := part.(*syntax.Lit)
		for i := 0; ok && i < len(lit.Value) && p.err == nil; i++ {
			switch lit.Value[i] {
			case '\\':
				i++
			case '{':
				depth++
				count++
			case '}':
				depth = max(depth-1, 0)
			}
			if depth > MaxNesting {
				p.fail(tooDeep())
			} else if count > maxBraces {
				p.fail(&LimitError{"braces in a word", maxBraces})
			}
		}
	}
}

// measure returns how many words a word expands to, and about how many bytes they hold.
// Floats do not wrap around.
func (p *parser) measure(word *syntax.Word) (count, bytes float64) {
	count = 1
	for _, part := range word.Parts {
		var partCount, partSize float64
		switch node := part.(type) {
		case *syntax.BraceExp:
			partCount, partSize = p.measureGroup(node)
		case *syntax.Lit:
			partCount, partSize = 1, float64(1+len(node.Value))
		default:
			partCount, partSize = 1, float64(partBytes+len(p.source(node.Pos(), node.End())))
		}
		count, bytes = count*partCount, bytes*partCount+partSize*count
	}
	return count, bytes
}

func (p *parser) measureGroup(group *syntax.BraceExp) (count, bytes float64) {
	if group.Sequence {
		count = p.sequenceLength(group)
		return count, count * float64(max(len(group.Elems[0].Lit()), len(group.Elems[1].Lit())))
	}
	for _, elem := range group.Elems {
		elemCount, elemBytes := p.measure(elem)
		count, bytes = count+elemCount, bytes+elemBytes+1
	}
	return count, bytes
}

// maxSequenceValue keeps the sums of a sequence from overflowing.
const maxSequenceValue = 1 << 60

// sequenceLength counts {from..to} or {from..to..step}, of numbers or of letters.
func (p *parser) sequenceLength(group *syntax.BraceExp) float64 {
	values := [3]int64{2: 1}
	for i, elem := range group.Elems {
		n, err := strconv.ParseInt(elem.Lit(), 10, 64)
		if err != nil {
			n = int64(elem.Lit()[0])
		}
		if n > maxSequenceValue || n < -maxSequenceValue {
			p.fail(&LimitError{"as a value in braces", maxSequenceValue})
			return 1
		}
		values[i] = n
	}
	span, step := values[1]-values[0], values[2]
	return float64(max(span, -span)/max(step, -step, 1) + 1)
}

// joinLits mends the plain text that braces cut up, so that it reads as if typed.
func joinLits(node *syntax.Word, parts []syntax.WordPart) (joined []syntax.WordPart) {
	var text strings.Builder
	flush := func() {
		rest := text.String()
		if n := len(joined); n > 0 {
			joined[n-1], rest = lengthenName(joined[n-1], rest)
		}
		if rest != "" {
			joined = append(joined, &syntax.Lit{ValuePos: node.Pos(), Value: rest})
		}
		text.Reset()
	}
	for _, part := range parts {
		if lit, ok := part.(*syntax.Lit); ok {
			text.WriteString(lit.Value)
		} else {
			flush()
			joined = append(joined, part)
		}
	}
	flush()
	return joined
}

// lengthenName moves the start of text into the name in part, since bash reads $X{a,b} as $Xa $Xb.
func lengthenName(part syntax.WordPart, text string) (_ syntax.WordPart, rest string) {
	param, ok := part.(*syntax.ParamExp)
	if !ok || !param.Short || !syntax.ValidName(param.Param.Value) {
		return part, text
	}
	rest = strings.TrimLeftFunc(text, func(r rune) bool { return syntax.ValidName("_" + string(r)) })
	longer := *param
	longer.Param = &syntax.Lit{Value: param.Param.Value + text[:len(text)-len(rest)]}
	return &longer, rest
}
