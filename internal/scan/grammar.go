package scan

import (
	"slices"
	"strconv"
	"strings"
	"sync"
)

// sentenceGap is more words than any phrase may skip, so no phrase crosses a jump of this size.
const sentenceGap = 100

// grammar is [cues], compiled.
type grammar struct {
	steps   []step           // the steps of a phrase are neighbours
	stepsOf map[uint64][]int // by word, later steps first, so that one word takes a phrase one step
	marks   byteSet          // the punctuation that some step names
}

type step struct {
	first  bool
	gap    int // how many words may come between the step before and this one
	kind   kind
	weight float64 // set on the last step of a phrase
}

func addLetter(word uint64, r rune) uint64 { return (word ^ uint64(r)) * 0x100000001b3 }

var compiledCues = sync.OnceValue(func() *grammar {
	g := &grammar{stepsOf: map[uint64][]int{}}
	for _, c := range cues() {
		g.add(c)
	}
	for word, steps := range g.stepsOf {
		slices.Reverse(steps)
		g.stepsOf[word] = slices.Compact(steps)
	}
	return g
})

func (g *grammar) add(c cue) {
	next := step{first: true, kind: c.kind}
	for _, choice := range strings.Fields(c.phrase) {
		if gap, ok := strings.CutPrefix(choice, "~"); ok {
			next.gap, _ = strconv.Atoi(gap)
			continue
		}
		for word := range strings.SplitSeq(choice, "/") {
			var hash uint64
			for _, r := range word {
				hash = addLetter(hash, r)
			}
			g.stepsOf[hash] = append(g.stepsOf[hash], len(g.steps))
			if len(word) == 1 && !isAlnum(word[0]) {
				g.marks[word[0]] = true
			}
		}
		g.steps = append(g.steps, next)
		next = step{kind: c.kind}
	}
	g.steps[len(g.steps)-1].weight = c.weight
}
