package term

import "testing"

func TestEscapes(t *testing.T) {
	for in, want := range map[string]string{
		"plain é 日本 'q'":             "plain é 日本 'q'",
		"a\x1b[2Jb\r":                `a\x1b[2Jb\r`,
		"\u202eevil\u200b\U000e0041": `\u202eevil\u200b\U000e0041`,
		"\xff\u3164\ufe0f\u00a0":     `\xff\u3164\ufe0f\u00a0`,
		"a\nb\tc":                    `a\nb\tc`,
	} {
		if got := Line(in); got != want {
			t.Errorf("Line(%q) = %q, want %q", in, got, want)
		}
	}
	if got := Text("a\n\tb\r"); got != "a\n\tb\\r" {
		t.Errorf("Text kept or lost the wrong characters: %q", got)
	}
}

func TestShort(t *testing.T) {
	for limit, want := range map[int]string{0: "…", 2: `\n…`, 3: `\né…`, 4: `\néa`} {
		if got := Short("\néa", limit); got != want {
			t.Errorf("with %d bytes: got %q, want %q", limit, got, want)
		}
	}
}
