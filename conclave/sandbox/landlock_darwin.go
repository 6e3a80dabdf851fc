package sandbox

import (
	"errors"
	"os"
	"syscall"
)

const openForRules = os.O_RDONLY

func newLandlock(Config, *homes) (backend, error) {
	return nil, noSandbox("macOS has no Landlock")
}

func pathOf(*os.File) (string, error) { return "", errors.ErrUnsupported }

// namespaces are always nil here.
type namespaces struct{}

func namespaceAttributes() (*syscall.SysProcAttr, error) { return nil, errors.ErrUnsupported }
func setUpNamespaces(keeperSetup) (*namespaces, error)   { return nil, errors.ErrUnsupported }
func (*namespaces) onLoopback(f func() error) error      { return f() }

func (*namespaces) startConfined(*launch, func(func() error) error) error {
	return errors.ErrUnsupported
}

func runStarter() error { return errors.ErrUnsupported }
