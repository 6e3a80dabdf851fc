package term

import (
	"strings"
	"testing"
)

func TestNormalize(t *testing.T) {
	got := strings.Join(NormalizeFlags(strings.Fields("-config a -env=b --version -C -configure -- -env")), " ")
	if want := "--config a --env=b --version -C -configure -- -env"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
