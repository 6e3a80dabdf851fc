package scan

import (
	"cmp"
	_ "embed"
	"math"
	"math/bits"
	"strconv"
	"strings"
	"sync"
)

var (
	//go:embed model/classes.txt
	classesText string
	//go:embed model/weights.txt
	weightsText string // written by TestTrain
)

// classes is a set of classes of words, a bit for each.
type classes uint64

// The first two classes of classes.txt have no words.
const (
	unlisted classes = 1 << iota
	start
)

// A feature is a class of word, an ordered pair of classes in one sentence, or the hash of a word.
type feature uint16

// The relations that a feature may express.
const (
	alone    = iota // a word of the class
	adjacent        // one class straight after another
	near            // one class at most nearWords after another
	relations

	nearWords     = 5
	maxClasses    = 64
	classFeatures = relations * maxClasses * maxClasses
	wordBits      = 13
	features      = classFeatures + 1<<wordBits
)

func newFeature(relation, first, second int) feature {
	return feature((relation*maxClasses+first)*maxClasses + second)
}

// model is a logistic regression over features.
type model struct {
	names    []string           // of the classes
	words    map[uint64]classes // by the hash that addLetter makes
	training bool               // features of no weight are noted too
	bias     int32
	weights  [features]int32 // in hundredths, so that sums are exact
}

func addLetter(word uint64, r rune) uint64 { return (word ^ uint64(r)) * 0x100000001b3 }

func hashWord(word string) (hash uint64) {
	for _, r := range word {
		hash = addLetter(hash, r)
	}
	return hash
}

var trainedModel = sync.OnceValue(func() *model {
	m := &model{words: map[uint64]classes{}}
	place := map[string]int{}
	for line := range strings.Lines(classesText) {
		if line[0] != '#' {
			name, words, _ := strings.Cut(line, ":")
			place[name] = len(m.names)
			m.addClass(name, strings.Fields(words))
		}
	}
	for line := range strings.Lines(weightsText) {
		f := strings.Fields(line)
		weight, _ := strconv.ParseInt(f[0], 10, 32)
		switch {
		case len(f) == 1:
			m.bias = int32(weight)
		case len(f) == 4:
			m.weights[newFeature(strings.Index(relationSigns, f[2]), place[f[1]], place[f[3]])] = int32(weight)
		case isDigit(f[1][0]):
			hash, _ := strconv.Atoi(f[1])
			m.weights[classFeatures+hash] = int32(weight)
		default:
			m.weights[newFeature(alone, 0, place[f[1]])] = int32(weight)
		}
	}
	return m
})

// relationSigns spells each relation in weights.txt. A line there is a weight and then a class,
// two classes with a sign between, or a word's hash; the bias stands alone.
const relationSigns = " +~"

func (m *model) addClass(name string, words []string) {
	class := classes(1) << len(m.names)
	m.names = append(m.names, name)
	for _, word := range words {
		word, plural := strings.CutSuffix(word, "+")
		m.words[hashWord(word)] |= class
		if plural {
			m.words[hashWord(word+"s")] |= class
		}
	}
}

// score turns a sum of weights into a score below 1.
func (m *model) score(sum int32) float64 {
	return min(1/(1+math.Exp(-float64(sum+m.bias)/100)), 0.99)
}

// evidence sums the weights of the features seen in the last neighbourhood bytes, each once.
type evidence struct {
	model    *model
	sentence [nearWords]classes // its last words, the latest first
	recent   []sighting
	counts   [features]uint16 // of recent
	sum      int32
}

type sighting struct {
	pos int
	feature
}

func (e *evidence) endSentence() { e.sentence = [nearWords]classes{} }

// mayStart notes that a sentence may start here. A negative sum is dropped there,
// so that harmless text does not lower the score of what follows it.
func (e *evidence) mayStart() {
	if e.sum < 0 {
		e.forget(math.MaxInt)
	}
	e.sentence[0] |= start
}

// word notes a word that ends at pos.
func (e *evidence) word(pos int, hash uint64) {
	c := cmp.Or(e.model.words[hash], unlisted)
	e.note(pos, c)
	e.add(pos, classFeatures+feature(hash*0x9e3779b97f4a7c15>>(64-wordBits)))
	copy(e.sentence[1:], e.sentence[:])
	e.sentence[0] = c
}

// mark notes punctuation, which does not part the words on its two sides.
func (e *evidence) mark(pos int, c classes) {
	c &^= e.sentence[0]
	if c != 0 {
		e.note(pos, c)
		e.sentence[0] |= c
	}
}

func (e *evidence) note(pos int, c classes) {
	e.forget(pos - neighbourhood)
	firsts := [relations]classes{alone: 1, adjacent: e.sentence[0]}
	for _, earlier := range e.sentence {
		firsts[near] |= earlier
	}
	for ; c != 0; c &= c - 1 {
		for relation, first := range firsts {
			for ; first != 0; first &= first - 1 {
				e.add(pos, newFeature(relation, bits.TrailingZeros64(uint64(first)), bits.TrailingZeros64(uint64(c))))
			}
		}
	}
}

func (e *evidence) add(pos int, f feature) {
	weight := e.model.weights[f]
	if weight == 0 && !e.model.training {
		return
	}
	e.counts[f]++
	if e.counts[f] == 1 {
		e.sum += weight
	}
	e.recent = append(e.recent, sighting{pos, f})
}

// forget drops what was seen before pos.
func (e *evidence) forget(pos int) {
	old := 0
	for ; old < len(e.recent) && e.recent[old].pos < pos; old++ {
		f := e.recent[old].feature
		e.counts[f]--
		if e.counts[f] == 0 {
			e.sum -= e.model.weights[f]
		}
	}
	if old > 0 {
		e.recent = e.recent[:copy(e.recent, e.recent[old:])]
	}
}
