package httpio

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

// The edge between two pieces falls anywhere in the drawn text.
func TestALongTextReadsBackAsIfEncodedWhole(t *testing.T) {
	part := rapid.SampledFrom([]string{"a", "\x00", `"`, `\`, "é", "€", "😀", "\xff", "\xe2\x82", "\x80", "\uFFFD"})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Repeat("x", pieceSize-rapid.IntRange(0, 12).Draw(t, "before")) +
			strings.Join(rapid.SliceOfN(part, 0, 12).Draw(t, "parts"), "")
		var encoded bytes.Buffer
		object := Object{Long: OutputMembers("out", strings.NewReader(text)), Rest: struct{ Code int }{7}}
		if err := Encode(&encoded, object); err != nil {
			t.Fatal(err)
		}
		var got struct {
			Code  int
			Out   string
			Exact []byte `json:"out_base64"`
		}
		if err := json.Unmarshal(encoded.Bytes(), &got); err != nil {
			t.Fatal(err)
		}
		exact := text
		if utf8.ValidString(text) {
			exact = ""
		}
		if got.Code != 7 || got.Out != strings.ToValidUTF8(text, "\uFFFD") || string(got.Exact) != exact {
			t.Fatalf("got %q, and %d exact bytes", strings.TrimLeft(got.Out, "x"), len(got.Exact))
		}
	})
}
