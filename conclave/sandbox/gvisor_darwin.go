package sandbox

import (
	"errors"
	"os"
)

func newGvisor(Config, *homes) (backend, error) { return nil, noSandbox("macOS has no gVisor") }

func (*namespaces) startGuest(*launch, *os.File, func(func() error) error) (*os.File, error) {
	return nil, errors.ErrUnsupported
}

func (*guest) openInRoot(string, int) (*os.File, error) { return nil, errors.ErrUnsupported }
func confineGuest([]sockFilter) error                   { return errors.ErrUnsupported }
func unread(*os.File) int64                             { return 0 }
