package policy

import (
	"cmp"
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"

	"wardgate/internal/conffile"
)

// Grant is a standing answer to an ask. It never beats a deny rule, a tier or a rate limit.
// Every field that is set must match.
type Grant struct {
	ID string `json:"id,omitempty"`

	Method      string    `json:"method,omitempty"`
	Path        string    `json:"path,omitempty"` // exact, or a prefix if it ends in *
	Operation   Operation `json:"operation,omitempty"`
	Ref         string    `json:"ref,omitempty"`
	Command     string    `json:"command,omitempty"`
	ArgsPattern string    `json:"args_pattern,omitempty"`
	CwdPattern  string    `json:"cwd_pattern,omitempty"`

	// Pin narrows Command to the use that was approved.
	Pin *Pin `json:"pin,omitempty"`
	// Wider is set only on what NarrowGrants offers: the Pin for an approver who allows any operands.
	Wider *Pin `json:"wider,omitempty"`
	// Host makes this a grant for connections, and is written as an entry of egress.allow.
	Host string `json:"host,omitempty"`
	// Folder makes this a folder grant, which covers no command or request.
	Folder *Folder `json:"folder,omitempty"`
}

// Folder is a folder that an approver has opened, with everything below it.
type Folder struct {
	Path  string `json:"path"`
	Write bool   `json:"write,omitempty"`
}

// RequestGrant is the narrow grant for an approved request: that method on that path alone.
func RequestGrant(method, escapedPath string) Grant {
	return Grant{Method: method, Path: escapedPath, Pin: &Pin{Exact: true}}
}

func (g Grant) forCommands() bool {
	return g.Command != "" || g.ArgsPattern != "" || g.CwdPattern != "" || g.Pin != nil && g.Pin.Line != ""
}

func (g Grant) forRequests() bool {
	return g.Method != "" || g.Path != "" || g.Operation != "" || g.Ref != ""
}

// Validate checks a grant that an operator wrote.
func (g Grant) Validate() error {
	kinds := []bool{g.forCommands(), g.forRequests(), g.Folder != nil, g.Host != ""}
	switch {
	case slices.Contains(kinds[slices.Index(kinds, true)+1:], true):
		return errors.New("a grant covers commands, requests, a host or a folder, not several of them")
	case g.Host != "":
		_, err := ParseHostPattern(g.Host)
		return conffile.At(err, "host")
	case g.Folder != nil:
		return errorIf(!path.IsAbs(g.Folder.Path), "a folder is given by its absolute path")
	case g.forRequests():
		return checkRequestMatch(g.match())
	}
	_, err := g.rule()
	return err
}

func (g Grant) match() Match {
	return Match{
		Method:      g.Method,
		Path:        g.Path,
		Operation:   g.Operation,
		Ref:         g.Ref,
		Command:     g.Command,
		ArgsPattern: g.ArgsPattern,
		CwdPattern:  g.CwdPattern,
	}
}

// rule is the allow rule that covers what the fields of g other than Pin do.
func (g Grant) rule() (*rule, error) {
	r := &rule{Rule: Rule{Action: Allow, Match: g.match()}}
	return r, cmp.Or(prepareCommandRule(r), r.compile())
}

// String shows what the grant covers.
func (g Grant) String() string {
	switch {
	case g.Host != "":
		return "connect to " + g.Host
	case g.Folder != nil && g.Folder.Write:
		return "read and write " + g.Folder.Path
	case g.Folder != nil:
		return "read " + g.Folder.Path
	case g.Pin == nil || !g.forCommands():
		return g.match().String()
	}
	return g.Pin.describe(g.Command)
}

// SuggestRule drafts the allow rule that covers what a grant does, for an operator to review.
func SuggestRule(g Grant) Rule {
	r := Rule{Action: Allow, Match: g.match()}
	if g.Pin == nil || !g.forCommands() {
		return r
	}
	r.Match.CwdPattern = g.Pin.Dir
	r.Match.ArgsPattern = "^" + regexp.QuoteMeta(strings.Join(g.Pin.Args, " ")) + "$"
	if g.Pin.Exact {
		return r
	}
	words := []string{`[^- ][^ ]*`} // an operand, and then each flag
	if slices.ContainsFunc(g.Pin.Args, isOneOf("push fetch pull ls-remote")) {
		words[0] = `[^-+: ][^+: ]*` // no refspec that forces or deletes, and no address
	}
	for _, word := range g.Pin.Args {
		if isFlag(word) || strings.ContainsAny(word, "+:") {
			words = append(words, regexp.QuoteMeta(word))
		} else {
			r.Match.Args = append(r.Match.Args, word)
		}
	}
	r.Match.ArgsPattern = "^((" + strings.Join(words, "|") + ")( |$))*$"
	return r
}
