package dotenv

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func write(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "env")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAnyLineEndAndABOM(t *testing.T) {
	for _, newline := range []string{"\n", "\r\n", "\r"} {
		vars, err := Read(write(t, strings.ReplaceAll("\ufeff# keys\nA=é\nB='2'", "\n", newline)))
		if !maps.Equal(vars, map[string]string{"A": "é", "B": "2"}) {
			t.Errorf("%q: %v, %v", newline, vars, err)
		}
	}
}

func TestNeverOverridesTheProcess(t *testing.T) {
	t.Setenv("DOTENV_A", "process")
	lookup, err := Open(write(t, "DOTENV_A=file\nDOTENV_B=file"))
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
	if _, err := Open(Default); err != nil {
		t.Error(err)
	}
	if _, err := Open("other.env"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func TestErrorsHideValues(t *testing.T) {
	for _, text := range []string{"A=1\nB=\"hunter2\n", "A=1\nB-C=hunter2\nD=hunter2\n", "A=1\nhunter2"} {
		_, err := Read(write(t, text))
		if err == nil || !strings.Contains(err.Error(), "env:2: ") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v", text, err)
		}
	}
}
