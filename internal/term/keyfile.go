package term

import (
	"fmt"
	"io"
	"os"
	"runtime"
)

// PrepareKeyFile makes stdout private if it is a file, as with `>> .env`, and returns what must precede the key.
// A file opened for appending cannot be read, so one that has any content gets a line break.
func PrepareKeyFile(stdout io.Writer) (separator string, err error) {
	file, ok := stdout.(*os.File)
	if !ok {
		return "", nil
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return "", err
	}
	// Windows has no such modes, and refuses the change on a file opened for appending.
	if info.Mode()&0o077 != 0 && runtime.GOOS != "windows" {
		if err := file.Chmod(0o600); err != nil {
			return "", fmt.Errorf("the code is not used, since others could read the key: %w", err)
		}
	}
	if info.Size() > 0 {
		return "\n", nil
	}
	return "", nil
}
