package conffile

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func writeEnv(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "env")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAnyLineEndAndABOM(t *testing.T) {
	for _, newline := range []string{"\n", "\r\n", "\r"} {
		vars, err := ReadEnv(writeEnv(t, strings.ReplaceAll("\ufeff# keys\nA=é\nB='2'", "\n", newline)))
		if !maps.Equal(vars, map[string]string{"A": "é", "B": "2"}) {
			t.Errorf("%q: %v, %v", newline, vars, err)
		}
	}
}

func TestNeverOverridesTheProcess(t *testing.T) {
	t.Setenv("DOTENV_A", "process")
	lookup, err := OpenEnv(writeEnv(t, "DOTENV_A=file\nDOTENV_B=file"))
	if err != nil {
		t.Fatal(err)
	}
	a, _ := lookup("DOTENV_A")
	b, _ := lookup("DOTENV_B")
	if a != "process" || b != "file" || os.Getenv("DOTENV_B") != "" {
		t.Errorf("a=%q b=%q, and the process has b=%q", a, b, os.Getenv("DOTENV_B"))
	}
}

func TestOnlyTheDefaultMayBeMissing(t *testing.T) {
	t.Chdir(t.TempDir())
	if _, err := OpenEnv(DefaultEnv); err != nil {
		t.Error(err)
	}
	if _, err := OpenEnv("other.env"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func TestEnvValues(t *testing.T) {
	t.Setenv("DOTENV_OUTER", "outer")
	for entry, want := range map[string]string{
		`V='bob:Pa$SW0rd99'`:        "bob:Pa$SW0rd99",
		`V=Pa\$SW0rd`:               "Pa$SW0rd",
		`V=pa$$word$`:               "pa$$word$",
		`V=$A-${A}x-$DOTENV_OUTER`:  "1-1x-outer",
		`V="$A \$A \"q\" \\ \d\n"`:  "1 $A \"q\" \\ \\d\n",
		`V='ends in \'`:             `ends in \`,
		"V=\"two\r\nlines\" # note": "two\nlines",
		"export V = a#b # c # d":    "a#b",
		"V: b=c":                    "b=c",
		"V= # nothing":              "",
	} {
		vars, err := ReadEnv(writeEnv(t, "A=1\n"+entry+"\nZ=2"))
		if !maps.Equal(vars, map[string]string{"A": "1", "V": want, "Z": "2"}) {
			t.Errorf("%s: got %q, %v; want %q", entry, vars, err, want)
		}
	}
}

func TestEnvErrorsNameTheCauseAndHideTheValue(t *testing.T) {
	t.Setenv("_", "/bin/sh")
	for entry, want := range map[string]string{
		`B=hunter2$SW0rd`:     "$SW0, which is not set",
		`B="hunter2${unset}"`: "single quotes: B='...'",
		`B=hunter2$1`:         "$1",
		`B=hunter2$_x`:        "$_",
		`B=hunter2$LATER`:     "$LATER",
		`B=${A:-hunter2}`:     "${NAME}",
		`B="hunter2`:          "not closed",
		`B='hunter2'C=2`:      "follows the closing quote",
		`B=“hunter2”`:         "typographic",
		`B-C=hunter2`:         "NAME=value",
		`hunter2`:             "NAME=value",
		"B=" + strings.Repeat("$A", maxExpanded+1): "expands to more",
	} {
		path := writeEnv(t, "A=1\r\n"+entry+"\nLATER=3")
		_, err := ReadEnv(path)
		message := fmt.Sprint(err)
		if !strings.Contains(message, "env:2: ") || !strings.Contains(message, want) || strings.Contains(message, "hunter2") {
			t.Errorf("%.40s: got %v, want %q", entry, err, want)
		}
		if value, err := ReadVariable(path, "LATER"); value != "3" {
			t.Errorf("%.40s spoils another variable: %q, %v", entry, value, err)
		}
	}
}

// FuzzParseEnv checks that entries lie in order within the text, which editing by their offsets relies on.
func FuzzParseEnv(f *testing.F) {
	f.Add("# c\r\nexport A='1\n2'\rB=\"${A}\\\"\" # c\nC=$")
	f.Fuzz(func(t *testing.T, text string) {
		end := 0
		for _, entry := range ParseEnv(text) {
			if entry.Start < end || entry.End <= entry.Start || entry.End > len(text) {
				t.Fatalf("%+v after offset %d", entry, end)
			}
			end = entry.End
		}
	})
}
