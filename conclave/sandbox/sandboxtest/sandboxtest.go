// Package sandboxtest lets a test of a real daemon skip where the default sandbox cannot start.
package sandboxtest

import (
	"testing"

	"wardgate/conclave/sandbox"
	"wardgate/internal/testkit"
)

// Need skips the test unless this kernel can hold the default sandbox.
func Need(t testing.TB) {
	t.Helper()
	// Trying namespaces would start the test's binary as a keeper.
	pool, err := sandbox.New(sandbox.Config{Spec: sandbox.Spec{Isolation: sandbox.IsolationNone}, StateDir: t.TempDir()})
	if err != nil {
		testkit.Skip(t, err.Error())
	}
	pool.Close()
}
