// Package testkit lets a test skip when the machine lacks something, and lets CI turn each
// such skip into a failure by setting WARDGATE_NO_SKIP=1.
package testkit

import (
	"os"
	"os/exec"
	"testing"
)

// Skip skips the test for the given reason, or fails it where skips are not allowed.
func Skip(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("WARDGATE_NO_SKIP") == "1" {
		t.Fatalf("cannot skip with WARDGATE_NO_SKIP=1: %s", reason)
	}
	t.Skip(reason)
}

// Need skips the test unless each of the programs is on PATH.
func Need(t testing.TB, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			Skip(t, "needs "+program+" on PATH")
		}
	}
}
