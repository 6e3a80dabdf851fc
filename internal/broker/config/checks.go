package config

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"unicode"
)

// MaxName is the longest name of an agent, conclave or endpoint, in bytes.
const MaxName = 128

var plainName = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.-]*$`)

// CheckName reports whether name can be that of a conclave or endpoint, which is a segment of a URL.
func CheckName(name string) error {
	if len(name) > MaxName || !plainName.MatchString(name) {
		return fmt.Errorf("the name %.40q must be 1 to %d letters, digits, _, . or -, and not start with . or -",
			name, MaxName)
	}
	return nil
}

// CheckAgentID reports whether id can be that of an agent. It must also do as the name of a folder, for {agent}.
func CheckAgentID(id string) error {
	unfit := func(r rune) bool { return r == '/' || r == '\\' || r == '*' || !unicode.IsPrint(r) }
	switch {
	case id == "":
		return errors.New("an agent needs an id")
	case len(id) > MaxName || id[0] == '.' || strings.ContainsFunc(id, unfit):
		return fmt.Errorf(`the id %.40q must have at most %d bytes, no /, \, * or control character, `+
			"and not start with a dot", id, MaxName)
	}
	return nil
}

func orDefault[T any](set *T, fallback T) T {
	if set != nil {
		return *set
	}
	return fallback
}

func required(key, value string) error {
	if value == "" {
		return fmt.Errorf("needs %s", key)
	}
	return nil
}

// checkURL checks an optional URL, and does not quote it: some hold a secret.
func checkURL(text string) error {
	if u, err := url.Parse(text); text != "" && (err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "") {
		return errors.New("want a URL that starts with http:// or https://")
	}
	return nil
}

func checkFraction(f *float64) error {
	if f != nil && (*f < 0 || *f > 1) {
		return fmt.Errorf("want a number from 0 to 1, found %v", *f)
	}
	return nil
}
