package policy

import (
	"cmp"
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"

	"wardgate/internal/conffile"
	"wardgate/policy/catalogue"
	"wardgate/shell"
)

// Grant is a standing answer to an ask. It never beats a deny rule, a tier or a rate limit.
// Every field that is set must match.
type Grant struct {
	ID string `json:"id,omitempty"`

	Method      string `json:"method,omitempty"`
	Path        string `json:"path,omitempty"` // exact, or a prefix if it ends in *
	Command     string `json:"command,omitempty"`
	ArgsPattern string `json:"args_pattern,omitempty"`
	CwdPattern  string `json:"cwd_pattern,omitempty"`

	// Pin narrows Command to the use that was approved.
	Pin *Pin `json:"pin,omitempty"`
	// Folder makes this a folder grant, which covers no command or request.
	Folder *Folder `json:"folder,omitempty"`
}

// Pin is the shape of an approved command.
type Pin struct {
	Args  []string `json:"args,omitempty"`  // the subcommand, then the flags; with Exact, every argument
	Exact bool     `json:"exact,omitempty"` // no other operands are covered
	Env   []string `json:"env,omitempty"`   // NAME=value for each variable that is not harmless
	Dir   string   `json:"dir,omitempty"`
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
	return g.Command != "" || g.ArgsPattern != "" || g.CwdPattern != ""
}

// Validate checks a grant that an operator wrote.
func (g Grant) Validate() error {
	forRequests := g.Method != "" || g.Path != ""
	switch {
	case g.Folder != nil && (forRequests || g.forCommands()), forRequests && g.forCommands():
		return errors.New("a grant covers commands, requests or a folder, not several of them")
	case g.Folder != nil:
		return errorIf(!path.IsAbs(g.Folder.Path), "a folder is given by its absolute path")
	case forRequests:
		return cmp.Or(conffile.At(checkMethod(g.Method), "method"), conffile.At(checkPath(g.Path), "path"))
	}
	_, err := g.rule()
	return err
}

// rule is the allow rule that covers what the fields of g other than Pin do.
func (g Grant) rule() (*rule, error) {
	r := &rule{Rule: Rule{Action: Allow, Match: Match{Command: g.Command, ArgsPattern: g.ArgsPattern, CwdPattern: g.CwdPattern}}}
	return r, cmp.Or(prepareCommandRule(r), r.compile())
}

// String shows what the grant covers.
func (g Grant) String() string {
	switch {
	case g.Folder != nil && g.Folder.Write:
		return "read and write " + g.Folder.Path
	case g.Folder != nil:
		return "read " + g.Folder.Path
	case g.Pin == nil || !g.forCommands():
		return Match{Method: g.Method, Path: g.Path, Command: g.Command, ArgsPattern: g.ArgsPattern, CwdPattern: g.CwdPattern}.String()
	}
	words := slices.Concat(g.Pin.Env, []string{g.Command}, g.Pin.Args)
	for i, word := range words {
		words[i] = shellWord(word)
	}
	if !g.Pin.Exact {
		words = append(words, "(any operands)")
	}
	return strings.Join(words, " ") + " in " + g.Pin.Dir
}

// NarrowGrants returns grants that answer the asks of a line and as little else as is useful.
// An ask has none if it is about a redirect, or if its directory or its code is not known in advance.
func (p *Policy) NarrowGrants(plan *shell.Plan, ctx Context) (grants []Grant) {
	j := &judge{Policy: p, scope: scope{Context: ctx}}
	seen := map[string]bool{}
	walk(plan, j.start(), func(s *segment) {
		for _, g := range j.segment(s).asked {
			if key := g.String(); !seen[key] {
				seen[key], grants = true, append(grants, g)
			}
		}
	})
	return grants
}

// pinOf returns the shape of a call with the given odd variables, or nil if too little is known.
func pinOf(c *call, odd []catalogue.Arg) *Pin {
	unknown := func(a catalogue.Arg) bool { return a.Kind != catalogue.Known }
	if c.unchecked || c.dir.path == "" || slices.ContainsFunc(odd, unknown) {
		return nil
	}
	pin := &Pin{Dir: c.dir.path, Exact: !c.use.Plain, Args: c.use.Shape}
	for _, v := range odd {
		pin.Env = append(pin.Env, v.Text)
	}
	slices.Sort(pin.Env)
	if !pin.Exact {
		return pin
	}
	pin.Args = nil
	for _, arg := range c.args {
		if unknown(arg) {
			return nil
		}
		pin.Args = append(pin.Args, arg.Text)
	}
	return pin
}

// byGrant answers an ask with a grant, or notes the grant that would have.
func (j *judge) byGrant(f *finding, c *call, odd []catalogue.Arg, ask answer) answer {
	pin := pinOf(c, odd)
	for _, g := range j.Grants {
		if j.grantCovers(g, c, pin, len(odd) > 0) {
			return answer{verdict: Allow, reason: "allowed by grant " + g.ID, rule: ask.rule, grant: g.ID}
		}
	}
	if pin != nil {
		f.asked = append(f.asked, Grant{Command: c.name, Pin: pin})
	}
	return ask
}

func (j *judge) grantCovers(g Grant, c *call, pin *Pin, oddVariables bool) bool {
	if g.Folder != nil || g.Method != "" || g.Path != "" || g.Command != c.name && (g.Command != "" || g.Pin != nil) {
		return false
	}
	if g.Pin != nil {
		return pin != nil && pin.Exact == g.Pin.Exact && slices.Equal(pin.Args, g.Pin.Args) && slices.Equal(pin.Env, g.Pin.Env) &&
			j.anyName(pin.Dir, func(dir string) bool { return dir == g.Pin.Dir })
	}
	r, err := g.rule()
	return err == nil && !oddVariables && r.covers(c, &j.scope)
}

// SuggestRule drafts the allow rule that covers what a grant does, for an operator to review.
func SuggestRule(g Grant) Rule {
	r := Rule{Action: Allow, Match: Match{Method: g.Method, Path: g.Path, Command: g.Command, ArgsPattern: g.ArgsPattern, CwdPattern: g.CwdPattern}}
	if g.Pin == nil || !g.forCommands() {
		return r
	}
	r.Match.CwdPattern, r.Match.ArgsPattern = g.Pin.Dir, "^"+regexp.QuoteMeta(strings.Join(g.Pin.Args, " "))+"$"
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
