package yamledit

import (
	"strings"
	"testing"
)

const file = `# top
agents:   # who
    # the first
    -   id: a     # odd spacing
        # inside a
    -
        id: b

    # after b
# about conclaves
conclaves:
   x:
      description: |
         text
         # not a comment

   # about y
   y: {key_env: Y}
# the end
`

func TestEditsTouchOnlyTheirLines(t *testing.T) {
	item, pair := []map[string]string{{"id": "c"}}, map[string]any{"z": map[string]string{"key_env": "Z"}}
	swap := func(old, with string) string { return strings.Replace(file, old, with, 1) }
	for _, test := range []struct {
		text, key   string
		add, remove any
		want        string
	}{
		{file, "agents", item, nil, swap("id: b\n", "id: b\n    - id: c\n")},
		{file, "conclaves", pair, nil, swap("Y}\n", "Y}\n   z:\n     key_env: Z\n")},
		{file, "agents", nil, 0, swap("    -   id: a     # odd spacing\n        # inside a\n", "")},
		{file, "agents", nil, 1, swap("    -\n        id: b\n", "")},
		{file, "conclaves", nil, "x", swap("   x:\n      description: |\n         text\n         # not a comment\n", "")},
		{file, "conclaves", nil, "y", swap("   y: {key_env: Y}\n", "")},
		{"", "agents", item, nil, "agents:\n  - id: c\n"},
		{"# note\nb: 1", "agents", item, nil, "# note\nb: 1\nagents:\n  - id: c\n"},
		{"# 1\nagents: # 2\n  # 3\n\nb: 1\n", "agents", item, nil, "# 1\nagents: # 2\n  - id: c\n  # 3\n\nb: 1\n"},
		{"agents: [] # 1\n# 2\n", "agents", item, nil, "agents: # 1\n  - id: c\n# 2\n"},
		{"agents:\n- id: a\n...\n", "agents", item, nil, "agents:\n- id: a\n- id: c\n...\n"},
		{"# 1\nagents: [{id: a}] # 2\n# 3\n\nb:   1\n", "agents", item, nil, "# 1\nagents: [{id: a}, {id: c}] # 2\n# 3\n\nb:   1\n"},
		{"agents: [{id: a},\n  {id: b}]\nb:   1\n", "agents", nil, 0, "agents: [{id: b}]\nb:   1\n"},
	} {
		for _, newline := range []string{"\n", "\r\n"} {
			if test.text == "" && newline != "\n" {
				continue
			}
			text, want := strings.ReplaceAll(test.text, "\n", newline), strings.ReplaceAll(test.want, "\n", newline)
			got, err := Remove(text, test.key, test.remove)
			if test.add != nil {
				got, err = Add(text, test.key, test.add)
			}
			if err != nil || got != want {
				t.Errorf("add %v, remove %v: %v\ngot  %q\nwant %q", test.add, test.remove, err, got, want)
			}
		}
	}
}

func TestWhatCannotBeEditedIsRefused(t *testing.T) {
	for _, text := range []string{"a: 1\rconclaves:\r  x: 1\r", `{"conclaves": {"x": {}}}`, "a: &a {x: 1}\nconclaves: *a\n", "a: &a {x: 1}\nconclaves:\n  <<: *a\n"} {
		if _, err := Remove(text, "conclaves", "x"); err == nil || !strings.Contains(err.Error(), "by hand") {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func TestVariables(t *testing.T) {
	text := AddVariable("# A=0\r\nexport A = 1\rAB=2", "C", "3")
	if got, want := RemoveVariable(text, "A"), "# A=0\r\nAB=2\r\nC=3\r\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// FuzzEdit checks that no layout makes an edit panic or do nothing.
func FuzzEdit(f *testing.F) {
	f.Add(file)
	f.Add("agents: [{id: a}]\nconclaves: {x: 1}\n")
	f.Fuzz(func(t *testing.T, text string) {
		if added, err := Add(text, "agents", []string{"new"}); err == nil && !strings.Contains(added, "new") {
			t.Errorf("nothing was added to %q", text)
		}
		if removed, err := Remove(text, "conclaves", "x"); err == nil && removed == text {
			t.Errorf("nothing was removed from %q", text)
		}
	})
}
