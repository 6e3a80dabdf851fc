package shell

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

// The conclave's runner compares expansion with bash. These tests cover what bash cannot tell.

type memoryFiles struct{ fstest.MapFS }

func (m memoryFiles) ReadDir(dir string) (names []string, _ error) {
	entries, _ := fs.ReadDir(m.MapFS, path.Clean(dir))
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, nil
}

func (m memoryFiles) Exists(name string) (bool, error) {
	_, err := fs.Stat(m.MapFS, path.Clean(name))
	return err == nil, nil
}

func lookupIn(values map[string]string) func(string) (string, bool) {
	return func(name string) (string, bool) {
		value, ok := values[name]
		return value, ok
	}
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
	e := Expander{
		Lookup: lookupIn(map[string]string{
			"UP":   "..",
			"MANY": strings.Repeat("a ", MaxWords),
			"BIG":  strings.Repeat("a", MaxExpandedBytes/2+1),
		}),
		Files: memoryFiles{fstest.MapFS{"d/f": {}}},
	}
	expand := func(line string) error {
		fresh := e
		_, err := fresh.Fields(planOf(t, line).Body[0].Commands[0].Words...)
		return err
	}
	if err := expand(`cat */$UP/x`); !errors.Is(err, ErrParentAfterGlob) {
		t.Errorf("got %v, want %v", err, ErrParentAfterGlob)
	}
	for _, line := range []string{`echo $MANY`, `echo "$BIG$BIG"`, `echo ${BIG%a}`, `echo *$BIG`} {
		if _, ok := errors.AsType[*LimitError](expand(line)); !ok {
			t.Errorf("%s: want a limit", line)
		}
	}
}

// fits reports whether argv is one of the lists that fields stand for.
func fits(fields []Field, argv []string) bool {
	ends := []int{0} // how many arguments the fields so far can account for
	for _, f := range fields {
		var next []int
		for _, at := range ends {
			if f.Many {
				next = append(next, at)
			}
			for ; at < len(argv) && (argv[at] == f.Text || f.Unknown && strings.HasPrefix(argv[at], f.Text)); at++ {
				next = append(next, at+1)
				if !f.Many {
					break
				}
			}
		}
		slices.Sort(next)
		ends = slices.Compact(next)
	}
	return slices.Contains(ends, len(argv))
}

func TestAPartOfAnUnknownKindIsNeverText(t *testing.T) {
	lookup := lookupIn(map[string]string{"EMPTY": ""})
	for _, kind := range []PartKind{0, 200} {
		part := Part{Kind: kind, Quoted: true, Text: "ls"}
		for _, word := range []Word{{part}, {paramPart(&Param{Name: "EMPTY", Op: ":-", Arg: Word{part}}, false)}} {
			if text, ok := word.Literal(); ok {
				t.Errorf("kind %d is the literal %q", kind, text)
			}
			s := Static{Lookup: lookup}
			if got := showFields(s.AppendFields(nil, word)); got != "<*>" || !s.Text(word).Unknown {
				t.Errorf("kind %d is sure to be %s and %+v", kind, got, s.Text(word))
			}
			if fields, err := (&Expander{Lookup: lookup}).Fields(word); err == nil {
				t.Errorf("kind %d expands to %q", kind, fields)
			}
		}
	}
}
