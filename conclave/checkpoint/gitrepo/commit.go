package gitrepo

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// CatFile runs `git cat-file` in one repository, with that option and that input.
type CatFile func(option, stdin string) ([]byte, error)

// The modes of a tree's entries.
const (
	ModeFile       = "100644"
	ModeExecutable = "100755"
	ModeLink       = "120000"
)

// Version is a file as git would store it. The zero value is no file.
type Version struct{ Mode, Content string }

// maxVerified is how many commits are read in full, of those that git says hold a version.
const maxVerified = 4

// Holds reports whether one of the commits has that version at path. Git believes whatever an object's file holds,
// and commands can write those files, so the hashes are checked from the commit down.
func Holds(catFile CatFile, commits []string, path string, version Version) bool {
	if len(commits) == 0 || strings.ContainsAny(path, "\r\n") {
		return false
	}
	var query strings.Builder
	for _, commit := range commits {
		fmt.Fprintf(&query, "%s:%s\n", commit, path)
	}
	output, err := catFile("--batch-check", query.String())
	answers := strings.Split(string(output), "\n")
	if err != nil || len(answers) < len(commits) {
		return false
	}
	verified := 0
	for i, commit := range commits {
		wanted := version.ids(len(commit))
		said, _, _ := strings.Cut(answers[i], " ")
		if strings.HasSuffix(answers[i], " missing") {
			said = ""
		}
		if !slices.Contains(wanted, said) || verified == maxVerified {
			continue
		}
		verified++
		mode, id, sure := readObjects(catFile, commit, path).find(commit, path)
		if sure && mode == version.Mode && slices.Contains(wanted, id) {
			return true
		}
	}
	return false
}

// ids returns the ids that the version may have: git may have stored it with LF in place of CRLF.
func (v Version) ids(digits int) []string {
	if v.Mode == "" {
		return []string{""}
	}
	withLF := strings.ReplaceAll(v.Content, "\r\n", "\n")
	return []string{objectID("blob", []byte(v.Content), digits), objectID("blob", []byte(withLF), digits)}
}

func objectID(kind string, content []byte, digits int) string {
	hash := sha1.New()
	if digits == 2*sha256.Size {
		hash = sha256.New()
	}
	fmt.Fprintf(hash, "%s %d\x00%s", kind, len(content), content)
	return hex.EncodeToString(hash.Sum(nil))
}

// objects holds contents by the ids that they really have.
type objects map[string][]byte

// readObjects asks for the commit and for each tree above path.
func readObjects(catFile CatFile, commit, path string) objects {
	query := fmt.Sprintf("%s\n%[1]s^{commit}\n%[1]s^{tree}\n", commit)
	for i, c := range []byte(path) {
		if c == '/' {
			query += commit + ":" + path[:i] + "\n"
		}
	}
	rest, _ := catFile("--batch", query) // what is missing is then not found
	found := objects{}
	for len(rest) > 0 {
		var header []byte
		header, rest, _ = bytes.Cut(rest, []byte("\n"))
		fields := strings.Fields(string(header))
		if len(fields) != 3 {
			continue
		}
		if size, err := strconv.Atoi(fields[2]); err == nil && size >= 0 && size < len(rest) {
			found[objectID(fields[1], rest[:size], len(commit))] = rest[:size]
			rest = rest[size+1:]
		}
	}
	return found
}

// find returns the entry at path in a commit or tag, or nothing. It is not sure if an object on the way is missing.
func (o objects) find(commit, path string) (mode, id string, sure bool) {
	id = commit
	for _, field := range []string{"object ", "tree "} {
		first, _, _ := bytes.Cut(o[id], []byte("\n"))
		if next, found := strings.CutPrefix(string(first), field); found {
			id = next
		}
	}
	for name := range strings.SplitSeq(path, "/") {
		tree, found := o[id]
		if !found {
			return "", "", false
		}
		if mode, id = treeEntry(tree, name, len(commit)/2); mode == "" {
			break
		}
	}
	return mode, id, true
}

func treeEntry(tree []byte, name string, idSize int) (mode, id string) {
	for {
		header, rest, found := bytes.Cut(tree, []byte{0})
		if !found || len(rest) < idSize {
			return "", ""
		}
		if mode, has, _ := strings.Cut(string(header), " "); has == name {
			return mode, hex.EncodeToString(rest[:idSize])
		}
		tree = rest[idSize:]
	}
}

// IsID reports whether text is an object's id.
func IsID(text string) bool {
	return (len(text) == 2*sha1.Size || len(text) == 2*sha256.Size) && strings.Trim(text, "0123456789abcdef") == ""
}
