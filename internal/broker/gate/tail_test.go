package gate

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestTheTailIsTheEndWithoutAnyPartOfASecret(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		secret := "<" + strings.Repeat("s", rapid.IntRange(1, tailContext-2).Draw(t, "length")) + ">"
		mask := func(text string) string { return strings.ReplaceAll(text, secret, "#") }
		var kept tail
		var all strings.Builder
		for _, size := range rapid.SliceOfN(rapid.IntRange(-tailSize, 2*tailSize), 0, 12).Draw(t, "writes") {
			text := secret
			if size >= 0 {
				text = strings.Repeat("x", size) + "\n"
			}
			kept.add([]byte(text))
			all.WriteString(text)
		}
		got, last := kept.masked(mask), all.String()[max(0, all.Len()-MaxKeptOutput):]
		if len(got) > MaxKeptOutput || !strings.HasSuffix(mask(all.String()), got) {
			t.Fatalf("it kept %d bytes: %.80q", len(got), got)
		}
		if !strings.Contains(last, ">") && got != last {
			t.Fatalf("it kept %d bytes of %d", len(got), len(last))
		}
	})
}

func TestNeitherStreamPushesOutTheOther(t *testing.T) {
	const half = MaxKeptOutput / 2
	for _, c := range []struct{ stdout, stderr, keptOut, keptErr int }{
		{tailSize, 10, MaxKeptOutput - 10, 10},
		{10, tailSize, 10, MaxKeptOutput - 10},
		{tailSize, tailSize, half, half},
	} {
		var both tails
		both.stderr.add([]byte(strings.Repeat("e", c.stderr)))
		both.stdout.add([]byte(strings.Repeat("o", c.stdout)))
		if got := both.masked(strings.Clone); got != strings.Repeat("o", c.keptOut)+strings.Repeat("e", c.keptErr) {
			t.Errorf("%+v: kept %d and %d", c, strings.Count(got, "o"), strings.Count(got, "e"))
		}
	}
}
