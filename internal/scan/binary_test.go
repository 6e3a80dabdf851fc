package scan

import (
	"bytes"
	"slices"
	"strings"
	"testing"
)

// redactInPieces runs the default filter over text, in writes of the given size.
func redactInPieces(t *testing.T, text string, size int) (string, Report) {
	filter, err := NewCompiler([]string{"first half\nsecond half"}).Compile(nil)
	if err != nil {
		t.Fatal(err)
	}
	var out bytes.Buffer
	pass := filter.Begin(PassOptions{})
	w := pass.Writer(&out)
	for piece := range slices.Chunk([]byte(text), size) {
		if _, err := w.Write(piece); err != nil {
			t.Fatal(err)
		}
	}
	report := pass.End()
	return out.String(), report
}

func TestARedactionCorruptsWhatIsNotText(t *testing.T) {
	key := " ghp" + "_" + strings.Repeat("aB3dE5gH9", 4) + " "
	for text, want := range map[string]bool{
		"\x00" + key:          true,
		key + "late\x00":      true,
		"\xff\xfe" + key:      true,
		key + "\xe2\x82x":     true,
		key + "\xe2\xe2\x82":  true,
		"\x00\xff no finding": false,
		"é€😀\x1b[0m" + key:    false,
		key + "cut \xe2\x82":  false,
	} {
		for size := 1; size <= len(text); size++ {
			if _, report := redactInPieces(t, text, size); report.Corrupted != want {
				t.Fatalf("%q in writes of %d: Corrupted is %v", text, size, report.Corrupted)
			}
		}
	}
}

func TestRedactedTextKeepsItsLines(t *testing.T) {
	body := strings.Repeat(strings.Repeat("MIIEvQIBADANBgkq", 4)+"\n", 3)
	key := "-----BEGIN " + "PRIVATE KEY-----\n" + body + "-----END PRIVATE KEY-----"
	for secret, breaks := range map[string]string{
		key:                                   "\n\n\n\n",
		strings.ReplaceAll(key, "\n", "\r\n"): "\r\n\r\n\r\n\r\n",
		strings.ReplaceAll(key, "\n", `\n`):   "",
		"first half\nsecond half":             "\n",
	} {
		for _, size := range []int{1, 7, 4096} {
			got, _ := redactInPieces(t, "before\n"+secret+"\nafter\n", size)
			if want := "before\n" + DefaultReplacement + breaks + "\nafter\n"; got != want {
				t.Errorf("in writes of %d: got %q, want %q", size, got, want)
			}
		}
	}
}
