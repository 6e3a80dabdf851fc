package policy

import (
	"slices"
	"strings"

	"wardgate/policy/catalogue"
	"wardgate/policy/paths"
	"wardgate/shell"
)

// Pin is the use of a command that was approved.
type Pin struct {
	Args  []string `json:"args,omitempty"`  // the subcommand, then the flags; with Exact, every argument
	Exact bool     `json:"exact,omitempty"` // no other operands are covered
	Env   []string `json:"env,omitempty"`   // NAME=value for each variable that is not harmless
	Dir   string   `json:"dir,omitempty"`

	// Writes are the files that its redirects may open.
	Writes []Write `json:"writes,omitempty"`
	// Line takes the place of the command where a redirect belongs to a group, or to a command whose
	// words are not known in advance. Such a pin covers Writes in that very line, and no program.
	Line string `json:"line,omitempty"`
}

// Write is a redirect to a file.
type Write struct {
	Path   string `json:"path"` // absolute, or below tempDirName
	Append bool   `json:"append,omitempty"`
}

// tempDirName stands for the commands' TMPDIR, which only the daemon knows.
const tempDirName = "$TMPDIR"

func (p *Pin) describe(command string) string {
	var words []string
	for _, word := range slices.Concat(p.Env, []string{command}, p.Args) {
		words = append(words, shellWord(word))
	}
	if p.Line != "" {
		words = []string{"the line", shellWord(p.Line), "may redirect"}
	}
	if !p.Exact {
		words = append(words, "(any operands)")
	}
	for _, write := range p.Writes {
		operator := ">"
		if write.Append {
			operator = ">>"
		}
		words = append(words, operator, shellWord(write.Path))
	}
	return strings.Join(words, " ") + " in " + p.Dir
}

// NarrowGrants returns what an approver can grant so that a line does not ask again, for [ChooseGrants].
// An ask has no grant if its directory, its code or the file of its redirect is not known in advance.
func (p *Policy) NarrowGrants(plan *shell.Plan, ctx Context) (offers []Grant) {
	e := p.newEvaluator(ctx)
	e.lineText = plan.Line
	seen := map[string]bool{}
	e.trace(plan, func(_ *segment, f *finding) {
		for _, offer := range f.offers {
			if key := offer.String(); !seen[key] {
				seen[key] = true
				offers = append(offers, offer)
			}
		}
	})
	return offers
}

// ChooseGrants turns offers into grants. Each covers one argv alone, unless anyOperands is set.
func ChooseGrants(offers []Grant, anyOperands bool) (grants []Grant) {
	seen := map[string]bool{}
	for _, g := range offers {
		if anyOperands && g.Wider != nil {
			g.Pin = g.Wider
		}
		g.Wider = nil
		if key := g.String(); !seen[key] && (anyOperands || g.Pin == nil || g.Pin.Exact) {
			seen[key] = true
			grants = append(grants, g)
		}
	}
	return grants
}

// offerFor returns the narrowest grant for a call with the given odd variables. Its Pin is nil if
// too little is known, and is not Exact if only operands are unknown.
func offerFor(c *call, odd []catalogue.Arg) Grant {
	offer := Grant{Command: c.name}
	env, known := knownTexts(odd)
	if c.unchecked || c.dir.path == "" || !known {
		return offer
	}
	slices.Sort(env)
	if c.use.Plain {
		offer.Pin = &Pin{Args: c.use.Shape, Env: env, Dir: c.dir.path}
	}
	if args, known := knownTexts(c.args); known {
		offer.Wider = offer.Pin
		offer.Pin = &Pin{Args: args, Exact: true, Env: env, Dir: c.dir.path}
	}
	return offer
}

func knownTexts(args []catalogue.Arg) (texts []string, known bool) {
	for _, arg := range args {
		if arg.Kind != catalogue.Known {
			return nil, false
		}
		texts = append(texts, arg.Text)
	}
	return texts, true
}

// pinCovers reports whether the pinned grant g covers the call that offer was made for.
func (e *evaluator) pinCovers(g, offer Grant) bool {
	same := func(pin *Pin) bool {
		return pin != nil && pin.Exact == g.Pin.Exact && pin.Line == g.Pin.Line &&
			slices.Equal(pin.Args, g.Pin.Args) && slices.Equal(pin.Env, g.Pin.Env) && e.isNamed(pin.Dir, g.Pin.Dir)
	}
	return g.Command == offer.Command && (same(offer.Pin) || same(offer.Wider))
}

func (e *evaluator) isNamed(file, name string) bool {
	return e.anyName(file, func(other string) bool { return other == name })
}

// byGrant answers a call's ask with a grant, or notes the grant that would have.
func (e *evaluator) byGrant(f *finding, c *call, odd []catalogue.Arg, ask answer) answer {
	offer := offerFor(c, odd)
	for _, g := range e.Grants {
		if e.grantCovers(g, c, offer, len(odd) > 0) {
			return answer{verdict: Allow, reason: "allowed by grant " + g.ID, rule: ask.rule, grant: g.ID}
		}
	}
	if offer.Pin != nil {
		f.offers = append(f.offers, offer)
	}
	return ask
}

func (e *evaluator) grantCovers(g Grant, c *call, offer Grant, oddVariables bool) bool {
	switch {
	case g.Folder != nil || g.Host != "" || g.forRequests():
		return false
	case g.Pin != nil:
		return e.pinCovers(g, offer)
	case g.Command != "" && g.Command != c.name, oddVariables:
		return false
	}
	r, err := g.rule()
	return err == nil && r.covers(c, &e.pathContext)
}

// redirectByGrant answers a redirect's ask with a grant for that command and that file, or notes
// the grant that would have.
func (e *evaluator) redirectByGrant(f *finding, s *segment, o opening, ask answer) answer {
	write := Write{Path: o.inTempDir, Append: o.appends}
	if o.target.Kind == catalogue.Known {
		write.Path = e.locate(s.dir, o.target.Text)
	}
	if write.Path == "" || s.dir.path == "" || paths.SteersGit(write.Path) {
		return ask
	}
	var ofCommand Grant
	if calls := callsOf(s, e.resolve); len(calls) > 0 {
		ofCommand = offerFor(&calls[0], e.oddVariables(calls[0].env))
	}
	ofLine := Grant{Pin: &Pin{Exact: true, Dir: s.dir.path, Line: e.lineText}}
	// The second check knows neither the line nor whether a redirect appends. The first has checked both.
	sameWrite := func(granted Write) bool {
		return e.isNamed(write.Path, granted.Path) && (e.final || granted.Append == write.Append)
	}
	for _, g := range e.Grants {
		if g.Pin == nil || !slices.ContainsFunc(g.Pin.Writes, sameWrite) {
			continue
		}
		if e.pinCovers(g, ofCommand) || e.pinCovers(g, ofLine) || e.final && g.Pin.Line != "" {
			return answer{verdict: Allow, reason: "allowed by grant " + g.ID, grant: g.ID}
		}
	}
	e.offerWrite(f, write, ofCommand, ofLine)
	return ask
}

// offerWrite adds a write to the offer that the segment has already for its command or its line, or
// to a new one.
func (e *evaluator) offerWrite(f *finding, write Write, ofCommand, ofLine Grant) {
	i := slices.IndexFunc(f.offers, func(g Grant) bool { return e.pinCovers(g, ofCommand) || e.pinCovers(g, ofLine) })
	if i < 0 {
		i = len(f.offers)
		if ofCommand.Pin != nil && ofCommand.Pin.Exact {
			f.offers = append(f.offers, ofCommand)
		} else {
			f.offers = append(f.offers, ofLine)
		}
	}
	for _, pin := range []*Pin{f.offers[i].Pin, f.offers[i].Wider} {
		if pin != nil && !slices.Contains(pin.Writes, write) {
			pin.Writes = append(pin.Writes, write)
		}
	}
}
