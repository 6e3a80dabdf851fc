package expand

import (
	"errors"
	"io/fs"
	"path"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"wardgate/shell"
)

// The conclave's runner compares expansion with bash. These tests cover what bash cannot tell.

// memoryHost has files, and nothing else.
type memoryHost struct {
	Host
	files fstest.MapFS
}

func (m memoryHost) ReadDir(dir string) ([]fs.DirEntry, error) {
	entries, _ := fs.ReadDir(m.files, path.Clean(dir))
	return entries, nil
}

func (memoryHost) Undeclared(string) *Variable { return nil }

func lookupIn(values map[string]string) func(string) (string, bool) {
	values["IFS"] = DefaultIFS
	return func(name string) (string, bool) {
		value, ok := values[name]
		return value, ok
	}
}

func planOf(t *testing.T, line string) *shell.Plan {
	t.Helper()
	plan, err := shell.Parse(line)
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

// showFields marks an unknown argument with "?" and any number of them with "*".
func showFields(fields []Field) string {
	var shown []string
	for _, f := range fields {
		switch {
		case f.Many:
			f.Text += "*"
		case f.Unknown:
			f.Text += "?"
		}
		shown = append(shown, "<"+f.Text+">")
	}
	return strings.Join(shown, "")
}

func TestStaticFields(t *testing.T) {
	for words, want := range map[string]string{
		`a 'b c' d\ e '' x{1,2}`: "<a><b c><d e><><x1><x2>",
		`[ a] '*' \?`:            "<[><a]><*><?>",
		`src/*.go a[bc]`:         "<src/*><a*>",
		`$TWO "$TWO" x$TWO`:      "<a><b><a b><xa><b>",
		`$EMPTY "$EMPTY"`:        "<>",
		`${EMPTY:-"a b" c}`:      "<a b><c>",
		`$GLOB "$GLOB"`:          "<g*><g*.c>",
		`"--x=$U" "$U" ~/a`:      "<--x=?><?><?>",
		`$U`:                     "<*>",
		`--x=$U`:                 "<--x=*><*>",
		`$TWO"$U"`:               "<a><b?>",
		`a"$U"*`:                 "<a*>",
		`a["$U"]`:                "<a*>",
		`"$(a)" $(a) x<(a)`:      "<?><*><x?>",
		`"$@" "${A[@]}"`:         "<*><*>",
		`a*"$U"`:                 "<a*>",
		`"${U:-a}" "${TWO%b}"`:   "<?><?>",
	} {
		s := Static{Lookup: lookupIn(map[string]string{"TWO": "a b", "EMPTY": "", "GLOB": "g*.c"})}
		var fields []Field
		for _, word := range planOf(t, "echo "+words).Body[0].Commands[0].Words[1:] {
			fields = s.AppendFields(fields, word)
		}
		if got := showFields(fields); got != want {
			t.Errorf("%s: got %s, want %s", words, got, want)
		}
	}
}

func TestStaticStopsAtTheLimits(t *testing.T) {
	values := map[string]string{"a": "xx"}
	s := Static{Lookup: lookupIn(values)}
	double := planOf(t, `a=$a$a`).Body[0].Commands[0].Assigns[0].Value
	for range 24 {
		f := s.Text(double)
		if f.Unknown {
			return
		}
		values["a"] = f.Text
	}
	t.Errorf("a variable of %d bytes is still known", len(values["a"]))
}

func TestExpanderRefuses(t *testing.T) {
	expand := func(line string) error {
		e := Expander{Host: memoryHost{files: fstest.MapFS{"d/f": {}}}, Vars: NewVars(map[string]*Variable{
			"UP":   Scalar("..", 0),
			"MANY": Scalar(strings.Repeat("a ", MaxFields), 0),
			"BIG":  Scalar(strings.Repeat("a", shell.MaxExpandedBytes/2+1), 0),
			"CODE": Scalar("a[$(id)]", 0),
		}, new(atomic.Int64))}
		_, err := e.Fields(planOf(t, line).Body[0].Commands[0].Words...)
		return err
	}
	for _, line := range []string{`cat */$UP/x`, `echo $((CODE))`, `echo ${!CODE}`, `echo ${UP:CODE}`} {
		if _, ok := errors.AsType[*shell.UnsupportedError](expand(line)); !ok {
			t.Errorf("%s: want a refusal", line)
		}
	}
	for _, line := range []string{`echo $MANY`, `echo "$BIG$BIG"`, `echo ${BIG//a/aaa}`, `echo *$BIG`} {
		if _, ok := errors.AsType[*shell.LimitError](expand(line)); !ok {
			t.Errorf("%s: want a limit", line)
		}
	}
}

func TestAPartOfAnUnknownKindIsNeverText(t *testing.T) {
	for _, kind := range []shell.PartKind{0, 200} {
		word := shell.Word{{Kind: kind, Quoted: true, Text: "ls"}}
		if text, ok := word.Literal(); ok {
			t.Errorf("kind %d is the literal %q", kind, text)
		}
		s := Static{Lookup: lookupIn(map[string]string{})}
		if got := showFields(s.AppendFields(nil, word)); got != "<*>" || !s.Text(word).Unknown {
			t.Errorf("kind %d is sure to be %s and %+v", kind, got, s.Text(word))
		}
		if fields, err := new(Expander).Fields(word); err == nil {
			t.Errorf("kind %d expands to %q", kind, fields)
		}
	}
}
