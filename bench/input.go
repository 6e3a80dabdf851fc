package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	// token has the shape of a GitHub token. It is in pieces so that no scanner finds it here.
	token  = "ghp" + "_aB3dE5gH9aB3dE5gH9" + "aB3dE5gH9aB3dE5gH9"
	marker = "[SENSITIVE DATA REDACTED]"
	// smallSize is that of small.txt.
	smallSize = 200
)

// sourceText joins the standard library's hand-written Go files, up to size bytes.
func sourceText(size int) ([]byte, error) {
	root, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		return nil, err
	}
	var text []byte
	err = filepath.WalkDir(filepath.Join(strings.TrimSpace(string(root)), "src")+"/",
		func(path string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
				return err
			case len(text) >= size:
				return fs.SkipAll
			case slices.Contains([]string{"cmd", "vendor", "testdata"}, entry.Name()):
				return fs.SkipDir
			case entry.IsDir() || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go"):
				return nil
			}
			file, err := os.ReadFile(path)
			if utf8.RuneCount(file) == len(file) && !bytes.Contains(file, []byte("DO NOT EDIT")) {
				text = append(text, file...)
			}
			return err
		})
	if err == nil && len(text) < size {
		err = fmt.Errorf("GOROOT has only %d of the %d bytes of source text that are needed", len(text), size)
	}
	return lines(text, size), err
}

// lines returns the whole lines among the first size bytes of text.
func lines(text []byte, size int) []byte {
	return text[:bytes.LastIndexByte(text[:min(size, len(text))], '\n')+1]
}

// planted returns text with the token on a line in its middle.
func planted(text []byte) []byte {
	half := lines(text, len(text)/2)
	return slices.Concat(half, []byte("// "+token+"\n"), text[len(half):])
}

// todoList is 4 KiB of JSON with the token in it.
func todoList() []byte {
	list := []byte("[")
	for id := 10_000; len(list) < 4000; id++ {
		list = fmt.Appendf(list, `{"id":%d,"title":"Buy milk and eggs","done":false,"due":"2027-01-02"},`, id)
	}
	return fmt.Appendf(list, `{"note":%q}]`, token)
}

type object = map[string]any

func encode(v object) []byte {
	data, _ := json.Marshal(v) // of text, numbers and lists
	return data
}

// repeat fills in format with each number from 1 to n.
func repeat(format string, n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format, i+1)
	}
	return text.String()
}
