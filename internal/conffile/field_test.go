package conffile

import (
	"errors"
	"testing"
)

func TestPathsNest(t *testing.T) {
	cause := errors.New("bad")
	err := At(At(cause, "rules", 3, "match"), "conclaves", "code")
	if got, want := err.Error(), "conclaves.code.rules[3].match: bad"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if !errors.Is(err, cause) || At(nil, "x") != nil {
		t.Error("At must keep the cause, and keep nil")
	}
}

func TestUnknownSuggestsTheNearest(t *testing.T) {
	got := Unknown("key", "Rulez", []string{"use", "rules", "cwd"}).Error()
	if want := `unknown key "Rulez"; the nearest is "rules"`; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
