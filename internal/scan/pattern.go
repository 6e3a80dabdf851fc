package scan

import (
	"regexp/syntax"
	"unicode"
	"unicode/utf8"
)

// shape describes one thing to find.
type shape struct {
	expr     string                          // the finding is group 1 if there is one, else the whole match
	anyGroup bool                            // the finding is whichever group takes part in the match
	word     bool                            // a match begins only where a word does
	check    func(before, found []byte) bool // if set, a match counts only if this returns true
}

// pattern is a compiled shape. It is immutable; a [matcher] runs it.
type pattern struct {
	shape
	prog    *syntax.Prog
	ascii   [][2]uint64 // for each instruction, a bit for each ASCII byte that it takes
	first   byteSet     // the bytes that can begin a match
	grouped bool
	anchor  *anchor
}

func compilePattern(s shape) (*pattern, error) {
	re, err := syntax.Parse(s.expr, syntax.Perl&^syntax.OneLine)
	if err != nil {
		return nil, err
	}
	if s.anyGroup {
		renumberGroups(re)
	}
	prog, err := syntax.Compile(re.Simplify())
	if err != nil {
		return nil, err
	}
	p := &pattern{
		shape:   s,
		prog:    prog,
		grouped: re.MaxCap() > 0,
		anchor:  findAnchor(re),
		ascii:   make([][2]uint64, len(prog.Inst)),
	}
	for pc := range prog.Inst {
		for r := rune(0); r < utf8.RuneSelf && consumes(&prog.Inst[pc]); r++ {
			if prog.Inst[pc].MatchRune(r) {
				p.ascii[pc][r/64] |= 1 << (r % 64)
			}
		}
	}
	p.addFirst(uint32(prog.Start), make([]bool, len(prog.Inst)))
	return p, nil
}

// renumberGroups makes each group of re group 1.
func renumberGroups(re *syntax.Regexp) {
	if re.Op == syntax.OpCapture {
		re.Cap = 1
	}
	for _, sub := range re.Sub {
		renumberGroups(sub)
	}
}

func consumes(inst *syntax.Inst) bool { return inst.Op >= syntax.InstRune }

// takes tells whether the instruction at pc consumes r.
func (p *pattern) takes(pc uint32, r rune) bool {
	if r < utf8.RuneSelf {
		return p.ascii[pc][r>>6&1]>>(r&63)&1 != 0
	}
	inst := &p.prog.Inst[pc]
	return beyondASCII(inst) && inst.MatchRune(r)
}

// beyondASCII tells whether inst may take a rune outside ASCII. An ASCII letter never does,
// although Unicode folds k with the Kelvin sign: the index could not find such a match.
func beyondASCII(inst *syntax.Inst) bool {
	return len(inst.Rune) > 0 && inst.Rune[len(inst.Rune)-1] > unicode.MaxASCII
}

func (p *pattern) addFirst(pc uint32, seen []bool) {
	if seen[pc] {
		return
	}
	seen[pc] = true
	switch inst := &p.prog.Inst[pc]; {
	case consumes(inst):
		for b := range p.first {
			p.first[b] = p.first[b] || b < utf8.RuneSelf && p.takes(pc, rune(b)) || b >= utf8.RuneSelf && beyondASCII(inst)
		}
	case inst.Op == syntax.InstAlt || inst.Op == syntax.InstAltMatch:
		p.addFirst(inst.Arg, seen)
		p.addFirst(inst.Out, seen)
	case inst.Op != syntax.InstMatch && inst.Op != syntax.InstFail:
		p.addFirst(inst.Out, seen)
	}
}
