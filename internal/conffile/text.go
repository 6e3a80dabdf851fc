package conffile

import (
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSize is the largest file that is read, in bytes.
const MaxSize = 32 << 20

// ReadText returns the file at path as UTF-8. A byte order mark is dropped, and may select UTF-16.
func ReadText(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	raw, err := io.ReadAll(io.LimitReader(f, MaxSize+1))
	if err != nil {
		return nil, err
	}
	if len(raw) > MaxSize {
		return nil, &Error{File: path, Err: fmt.Errorf("larger than the limit of %d MiB", MaxSize>>20)}
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	if err != nil {
		return nil, &Error{File: path, Err: err}
	}
	return text, nil
}
