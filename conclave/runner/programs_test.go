package runner

import (
	"context"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"wardgate/internal/testkit"
)

// Each line of a file in testdata/programs is a program, in which ¶ stands for a newline. They were written for this
// project, and bash says what they must do.
func TestProgramsRunAsInBash(t *testing.T) {
	testkit.Need(t, "bash")
	for _, name := range must(filepath.Glob("testdata/programs/*.txt")) {
		t.Run(filepath.Base(name), func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, allowAll())
			for _, program := range readPrograms(name) {
				ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
				if diff := f.difference(ctx, program); diff != "" {
					t.Errorf("%s\n%s", strings.ReplaceAll(program, "\n", "¶"), diff)
				}
				cancel()
			}
		})
	}
}
