//go:build !linux

package files

import (
	"errors"
	"io/fs"
	"os"
)

func openUnnamed(*os.Root, string, fs.FileMode) (*os.File, error) { return nil, errors.ErrUnsupported }

func linkUnnamed(_, _ *os.File, _ string) error { return errors.ErrUnsupported }
