package client

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"wardgate/internal/conffile/dotenv"
)

func TestEnvFileReadsAsTheBrokerDoes(t *testing.T) {
	path := filepath.Join(t.TempDir(), "env")
	line := rapid.StringMatching(`( |export |# )?(KEY|KEY2|OTHER) ?[=:] ?([a-c#=: \t]{0,6}|'[a-c#$" ]{0,6}'|"[a-c#' ]{0,6}")( # note)?`)
	rapid.Check(t, func(t *rapid.T) {
		newline := rapid.SampledFrom([]string{"\n", "\r\n", "\r", "\n\n"}).Draw(t, "newline")
		text := rapid.SampledFrom([]string{"", "\ufeff"}).Draw(t, "BOM") + strings.Join(rapid.SliceOfN(line, 1, 4).Draw(t, "lines"), newline)
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		want, err := dotenv.Read(path)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := readVariable(path, "KEY"); err != nil || got != want["KEY"] {
			t.Fatalf("%q: got %q, %v; want %q", text, got, err, want["KEY"])
		}
	})
}

func TestEnvFileRefusesWhatItWouldMisread(t *testing.T) {
	path := filepath.Join(t.TempDir(), "env")
	for _, value := range []string{`hunter$OTHER`, `"hunter\n"`, `"hunter`, `'hunter\''`} {
		if err := os.WriteFile(path, []byte("KEY="+value), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := readVariable(path, "KEY"); err == nil || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%s: got %v", value, err)
		}
	}
}
