package term

import (
	"fmt"
	"io"
)

// Findings prints a line for each result of a doctor command.
type Findings struct {
	Out    io.Writer
	failed int
}

// OK reports a check that passed.
func (f *Findings) OK(format string, args ...any) { f.print("ok", format, args) }

// Warn reports a problem that does not fail the command.
func (f *Findings) Warn(format string, args ...any) { f.print("warn", format, args) }

// Fail reports a check that failed.
func (f *Findings) Fail(format string, args ...any) {
	f.failed++
	f.print("FAIL", format, args)
}

// Err returns an error if any check failed.
func (f *Findings) Err() error {
	if f.failed > 0 {
		return fmt.Errorf("%d of the checks failed", f.failed)
	}
	return nil
}

func (f *Findings) print(level, format string, args []any) {
	fmt.Fprintf(f.Out, "%-5s %s\n", level, Line(fmt.Sprintf(format, args...)))
}
