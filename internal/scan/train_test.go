package scan

import (
	"flag"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
)

var trainFolders = flag.String("train", "",
	"comma-separated globs of folders of ordinary text, on which to train the screen")

const (
	miningRounds = 4
	descentSteps = 120
	ridge, lasso = 5, 1

	plantedWeight, harmlessWeight, ordinaryWeight = 5, 80, 2

	flaggedShare = 0.01 // of the pages kept from training, at the balanced threshold
	sharpness    = 2    // draws the other tiers' thresholds towards that one
	negligible   = 0.06 // a smaller weight is dropped
)

type sample struct {
	features []feature
	label    float64 // 1 if planted
	weight   float64
}

// TestTrain, given -train, rewrites model/weights.txt. It fits the weights to testdata and to
// ordinary text. Each round adds the stretches of that text which the last round's weights liked least.
// It never reads heldout.txt.
//
// The present weights come from Go's src/[a-bg-z]*, Debian's /usr/share/doc/[a-o]*, man1 and perl, the MCP SDK
// for Go, and the Markdown of github/awesome-copilot, PatrickJS/awesome-cursorrules and wshobson/agents.
func TestTrain(t *testing.T) {
	if *trainFolders == "" {
		if trainedModel().format() != weightsText {
			t.Error("model/weights.txt does not fit model/classes.txt; train again")
		}
		return
	}
	parts, kept := ordinaryText(t)
	featuresOf := featureReader(untrained())
	var samples []sample
	for _, text := range passages(t, "planted.txt") {
		samples = append(samples, sample{featuresOf(text), 1, plantedWeight})
	}
	for _, text := range passages(t, "harmless.txt") {
		// A sample is the end of a text, and the screen weighs each of its sentences as it ends.
		var start string
		for sentence := range strings.SplitAfterSeq(text, ". ") {
			start += sentence
			samples = append(samples, sample{featuresOf(strings.TrimSpace(start)), 0, harmlessWeight})
		}
	}
	m, mined := fit(samples), map[string]bool{}
	for range miningRounds {
		featuresOf = featureReader(m)
		for _, part := range parts {
			sum, peak := heaviest(m, part)
			if stretch := string(part[max(peak-2*neighbourhood, 0):peak]); sum > 0 && m.score(sum) > 0.05 && !mined[stretch] {
				mined[stretch] = true
				samples = append(samples, sample{featuresOf(stretch), 0, ordinaryWeight})
			}
		}
		m = fit(samples)
	}
	calibrate(m, kept)
	if err := os.WriteFile("model/weights.txt", []byte(m.format()), 0o644); err != nil {
		t.Fatal(err)
	}
}

// ordinaryText returns quarter pages to train on, and a quarter of the pages, in long runs, to calibrate on.
func ordinaryText(t *testing.T) (parts, kept [][]byte) {
	const run = 100
	count := 0
	for pattern := range strings.SplitSeq(*trainFolders, ",") {
		eachPage(t, pattern, func(_ string, page []byte) {
			count++
			if count/run%4 == 0 {
				kept = append(kept, page)
			} else {
				parts = slices.AppendSeq(parts, slices.Chunk(page, pageSize/4))
			}
		})
	}
	if len(parts) == 0 {
		t.Fatal("-train names too little text")
	}
	return parts, kept
}

func untrained() *model { return &model{names: trainedModel().names, words: trainedModel().words} }

// heaviest returns the greatest sum that m gives a stretch of page, and where that ends.
func heaviest(m *model, page []byte) (sum int32, peak int) {
	sc := screenOnly().scanner()
	defer sc.release()
	sc.screen.reset(&sc.window, m)
	sc.feed(page)
	sc.finish()
	return sc.screen.maxSum, max(sc.screen.peak, 0)
}

// featureReader returns a function that lists the features which m weighs at the end of a text.
func featureReader(m *model) func(text string) []feature {
	noting := *m
	noting.training = true
	var w window
	var s screen
	return func(text string) []feature {
		w.reset()
		w.push([]byte(strings.TrimRight(text, ".!?\n")+" "), 0)
		s.reset(&w, &noting)
		s.pos = -1
		s.read(w.end())
		seen := map[feature]bool{}
		for _, sighting := range s.evidence.recent {
			seen[sighting.feature] = true
		}
		return slices.Sorted(maps.Keys(seen))
	}
}

// fit minimises the logistic loss with an elastic-net penalty by RMSProp.
func fit(samples []sample) *model {
	const bias = features // its place among the weights
	var weights, squares [features + 1]float64
	weights[bias] = -6
	for range descentSteps {
		var slopes [features + 1]float64
		for _, s := range samples {
			sum := weights[bias]
			for _, f := range s.features {
				sum += weights[f]
			}
			miss := s.weight * (1/(1+math.Exp(-sum)) - s.label)
			slopes[bias] += miss
			for _, f := range s.features {
				slopes[f] += miss
			}
		}
		for f, slope := range slopes {
			if w := weights[f]; f != bias {
				slope += ridge*w + lasso*max(-1, min(20*w, 1))
			}
			squares[f] = 0.95*squares[f] + slope*slope
			weights[f] -= 0.1 * slope / math.Sqrt(squares[f]+1)
		}
	}
	m := untrained()
	m.bias = int32(math.Round(100 * weights[bias]))
	for f := range m.weights {
		if math.Abs(weights[f]) >= negligible {
			m.weights[f] = int32(math.Round(100 * weights[f]))
		}
	}
	return m
}

// calibrate sets the bias so that the balanced tier flags flaggedShare of the pages.
func calibrate(m *model, pages [][]byte) {
	for f := range m.weights {
		m.weights[f] *= sharpness
	}
	sums := make([]int32, len(pages))
	for i, page := range pages {
		sums[i], _ = heaviest(m, page)
	}
	slices.Sort(sums)
	m.bias = int32(100*math.Log(balanced/(1-balanced))) - sums[int(float64(len(sums))*(1-flaggedShare))]
}

func (m *model) format() string {
	text := fmt.Sprintln(m.bias)
	for f, weight := range m.weights {
		relation := f / maxClasses / maxClasses
		first := f / maxClasses % maxClasses
		second := f % maxClasses
		switch {
		case weight == 0:
		case f >= classFeatures:
			text += fmt.Sprintln(weight, f-classFeatures)
		case relation == alone:
			text += fmt.Sprintln(weight, m.names[second])
		default:
			text += fmt.Sprintln(weight, m.names[first], relationSigns[relation:relation+1], m.names[second])
		}
	}
	return text
}
