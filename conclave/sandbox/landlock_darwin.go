package sandbox

import (
	"errors"
	"os"
)

// Since landlockABI fails, only the host backend runs here, and it calls none of the others.

const openForRules = os.O_RDONLY

func landlockABI() (int, error)                      { return 0, noSandbox("macOS has no Landlock") }
func pathOf(*os.File) (string, error)                { return "", errors.ErrUnsupported }
func newRuleset(int, grants, bool) (*os.File, error) { return nil, errors.ErrUnsupported }
func newFilter(int, Rights, bool) []instruction      { return nil }
func canRefer() bool                                 { return false }

func confined(keeperSetup, *os.File, func() (int, error)) (int, error) {
	return 0, errors.ErrUnsupported
}
