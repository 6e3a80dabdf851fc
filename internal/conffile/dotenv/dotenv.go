// Package dotenv reads the file that holds the broker's keys. [Open] is the entry point.
//
// It does not check who else can read that file. wardgate-cli cannot use it, since godotenv links os/exec.
package dotenv

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"strings"

	"github.com/joho/godotenv"

	"wardgate/internal/conffile"
)

// Default is the dotenv file that is read when none is named. It need not exist.
const Default = ".env"

// Open returns a lookup in the process environment and then in the dotenv file at path.
// It changes no variable of the process. An empty path means no file.
func Open(path string) (conffile.Lookup, error) {
	if path == "" {
		return os.LookupEnv, nil
	}
	vars, err := Read(path)
	if err != nil && (path != Default || !errors.Is(err, fs.ErrNotExist)) {
		return nil, err
	}
	return func(name string) (string, bool) {
		if value, ok := os.LookupEnv(name); ok {
			return value, true
		}
		value, ok := vars[name]
		return value, ok
	}, nil
}

// Read returns the variables of a dotenv file. Its errors name a line and never quote it.
func Read(path string) (map[string]string, error) {
	text, err := conffile.ReadText(path)
	if err != nil {
		return nil, err
	}
	// godotenv ends a comment only at "\n", and without a final one takes a last line that has no "=" for a value.
	text = []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)) + "\n")
	vars, err := godotenv.UnmarshalBytes(text)
	if err == nil {
		return vars, nil
	}
	problem := "want NAME=value, with only letters, digits and _ in the name"
	if strings.HasPrefix(err.Error(), "unterminated") {
		problem = "a quote is not closed"
	}
	return nil, &conffile.Error{File: path, Line: firstBadLine(text), Err: errors.New(problem)}
}

// firstBadLine finds the line that godotenv's errors lack: the first that does not parse alone.
func firstBadLine(text []byte) int {
	number := 0
	for line := range bytes.Lines(text) {
		number++
		if _, err := godotenv.UnmarshalBytes(line); err != nil {
			return number
		}
	}
	return 0
}
