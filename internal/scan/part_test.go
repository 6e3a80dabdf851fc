package scan

import (
	"math/rand/v2"
	"strings"
	"testing"
)

// However an output that still grows is cut into readings, together they give what one pass gives.
func TestPartsAddUpToTheWhole(t *testing.T) {
	filter := compile(t, nil)
	pieces := []string{githubToken(), "jo@example.org", "password=Xk29vLq8Zr1", "ghp_", "word", "é", " ", " ", "\n", "\r\n"}
	for seed := range uint64(300) {
		rng := rand.New(rand.NewPCG(seed, 0))
		var text string
		for range 20 {
			text += pieces[rng.IntN(len(pieces))]
		}
		opts := PassOptions{PII: seed%2 == 0}
		var got strings.Builder
		for reached, printed := int64(0), 0; printed < len(text); {
			printed = min(len(text), printed+1+rng.IntN(30))
			pass := filter.Begin(opts)
			part := pass.Part(&got, 0, reached, false)
			_, _ = part.Write([]byte(text[:printed])) // a Builder takes it all
			if printed < len(text) {
				pass.Pause()
			} else {
				pass.End()
			}
			reached = part.Reached()
		}
		if want, _ := run(filter, opts, text); got.String() != want {
			t.Fatalf("seed %d: %q\n got %q\nwant %q", seed, text, &got, want)
		}
	}
}

func TestATerminalShowsNoMoreOfAKeyThanItsFirstLetters(t *testing.T) {
	var got strings.Builder
	pass := compile(t, nil).Begin(PassOptions{})
	part := pass.Part(&got, 0, 0, true)
	for i, letter := range []byte(githubToken() + "\n") {
		_, _ = part.Write([]byte{letter}) // a Builder takes it all
		if i == 0 && got.String() != "g" {
			t.Errorf("the first letter's echo is %q", &got)
		}
	}
	pass.End()
	if want := githubToken()[:maxEcho] + gone + "\n"; got.String() != want {
		t.Errorf("got %q, want %q", &got, want)
	}
}
