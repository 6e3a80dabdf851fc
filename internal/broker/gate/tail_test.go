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
