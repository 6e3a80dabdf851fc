package sandbox

import (
	"errors"
	"os"
	"syscall"
)

const openForRules = os.O_RDONLY

func newLandlock(int, *syscall.Credential) (backend, error) {
	return nil, noSandbox("macOS has no Landlock")
}

func pathOf(*os.File) (string, error) { return "", errors.ErrUnsupported }

func confined(keeperSetup, *os.File, func() (int, error)) (int, error) {
	return 0, errors.ErrUnsupported
}
