package policy

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"wardgate/shell"
)

// An effect is what commands may do to their shell, as far as their text tells.
type effect struct {
	sets       []string // variables
	fills      bool     // those get values from input, or from what cannot be told
	declares   bool
	moves      bool // the directory
	calculates bool // arithmetic, which may assign any variable that a value names
	opaque     bool // anything
	commands   int
}

// effectOf tells what a simple command does by its name and arguments.
func effectOf(c *shell.Command) (e effect) {
	name, shown := c.Program()
	if c.Kind != shell.Simple || len(c.Words) == 0 {
		return e
	}
	switch name {
	case "cd", "pushd", "popd":
		return effect{moves: true, fills: true, sets: []string{"PWD", "OLDPWD", "DIRSTACK"}}
	case "let":
		return effect{calculates: true}
	case "declare", "typeset", "local", "export", "readonly":
		e.declares = true
	case "read", "mapfile", "readarray", "getopts", "wait":
		e.sets = []string{"REPLY", "MAPFILE", "OPTARG", "OPTIND"}
		e.fills = true
	case "unset":
	case "printf":
		first, literal := c.Words[min(1, len(c.Words)-1)].Literal()
		if literal && !strings.HasPrefix(first, "-v") {
			return e
		}
		e.fills = true
	case "command", "builtin":
		inner := &shell.Command{Words: c.Words[1:]}
		flag, _ := inner.Program()
		e = effectOf(inner)
		e.opaque = e.opaque || e.declares || flag == "-p" || flag == "--"
		return e
	default:
		e.opaque = !shown || runsText(name) || name == "alias"
		return e
	}
	e.readNames(name, c.Words[1:])
	return e
}

// readNames takes every argument that could be a variable's name for one.
func (e *effect) readNames(builtin string, args []shell.Word) {
	for i, word := range args {
		text, literal := word.Literal()
		previous, _ := args[max(i-1, 0)].Literal()
		switch {
		case len(word) == 1 && word[0].Assign != nil:
			e.sets = append(e.sets, word[0].Assign.Name)
		case builtin == "printf" && i > 1, builtin == "getopts" && i != 1,
			builtin == "wait" && !strings.HasSuffix(previous, "p"):
		case !literal:
			e.opaque = e.opaque || !slices.Contains([]string{"-p", "-d", "-t", "-n", "-u", "-rp"}, previous) || e.declares
		case strings.HasPrefix(text, "-") && e.declares:
			e.opaque = e.opaque || strings.ContainsAny(text, "ni")
		case strings.HasPrefix(text, "-"): // a name may follow any of its letters
			for at := 2; at < len(text) && at < maxFlagLetters; at++ {
				e.sets = append(e.sets, text[at:])
			}
			e.opaque = e.opaque || len(text) > maxFlagLetters
		case syntax.ValidName(text):
			e.sets = append(e.sets, text)
		default:
			e.opaque = e.opaque || strings.ContainsAny(text, "[=")
		}
	}
}

const maxFlagLetters = 16

// changesOf adds up the effects of a command and all that is inside it.
func changesOf(outer *shell.Command) (all effect) {
	shell.Walk(outer, func(node shell.Node) bool {
		if c, ok := node.(*shell.Command); ok {
			e := effectOf(c)
			all.commands++
			all.sets = append(append(all.sets, e.sets...), c.Name)
			all.moves = all.moves || e.moves || e.opaque
			all.opaque = all.opaque || e.opaque
			all.calculates = all.calculates || e.calculates || c.Kind == shell.Arithmetic || c.Kind == shell.CountedFor
			for _, a := range c.Assigns {
				all.sets = append(all.sets, a.Name)
			}
		} else if part, ok := node.(*shell.Part); ok {
			all.calculates = all.calculates || part.Expr != nil
		}
		return true
	})
	return all
}

// A survey tells which words an approver cannot read off a line: those that hold a substitution, or a variable that
// a substitution, input or unseen code may have set. It takes no account of order, so that no loop, function or
// trap can mislead it.
type survey struct {
	plan    *shell.Plan
	carried bool

	done   bool
	all    bool // every variable is unseen
	unseen map[string]bool
}

// A flow is a variable that gets its value from a word.
type flow struct {
	name string
	from shell.Word
}

func (s *survey) complete() {
	s.done, s.all = true, s.carried
	s.unseen = map[string]bool{"_": true, "BASH_REMATCH": true}
	var flows []flow
	assign := func(a *shell.Assign) {
		flows = append(flows, flow{a.Name, a.Value}, flow{a.Name, a.Index})
		for _, element := range a.Elements {
			flows = append(flows, flow{a.Name, element.Value}, flow{a.Name, element.Index})
		}
	}
	shell.Walk(&s.plan.Body, func(node shell.Node) bool {
		switch node := node.(type) {
		case *shell.Command:
			s.noteCommand(node)
			for i := range node.Assigns {
				assign(&node.Assigns[i])
			}
			for i := 0; node.Kind == shell.For && i < len(node.Words); i++ {
				flows = append(flows, flow{node.Name, node.Words[i]})
			}
		case *shell.Part:
			s.all = s.all || node.Expr != nil
			if p := node.Param; p != nil && strings.HasSuffix(p.Op, "=") {
				flows = append(flows, flow{p.Name, p.Args[0]})
				s.all = s.all || p.Indirect
			} else if node.Assign != nil {
				assign(node.Assign)
			}
		}
		return true
	})
	// Each round follows the flows one step further. A longer chain than that counts as unseen.
	for round, grown := 0, true; grown && !s.all; round++ {
		grown, s.all = false, round > shell.MaxNesting
		for _, f := range flows {
			if !s.unseen[f.name] && s.hides(f.from) {
				s.unseen[f.name], grown = true, true
			}
		}
	}
	s.all = s.all || s.unseen["IFS"]
}

func (s *survey) noteCommand(c *shell.Command) {
	e := effectOf(c)
	s.all = s.all || e.opaque || e.calculates || c.Kind == shell.Arithmetic || c.Kind == shell.CountedFor
	for i := 0; e.fills && !e.moves && i < len(e.sets); i++ {
		s.unseen[e.sets[i]] = true
	}
	if e.moves && slices.ContainsFunc(c.Words, func(word shell.Word) bool { return !word.IsText() }) {
		for _, name := range e.sets {
			s.unseen[name] = true
		}
	}
}

// hides reports whether a word may come to hold text that the line does not show.
func (s *survey) hides(word shell.Word) bool {
	if word.IsText() {
		return false
	}
	for part := range shell.All[*shell.Part](&word) {
		p := part.Param
		switch {
		case part.Kind == shell.CommandPart, part.Expr != nil:
			return true
		case part.Kind == shell.TildePart && (s.hidesVariable("HOME") || part.Text != "" && s.hidesVariable("PWD")):
			return true
		case p != nil && (p.Indirect || p.Op == shell.OpNames || s.hidesVariable(p.Name)):
			return true
		}
	}
	return false
}

func (s *survey) hidesVariable(name string) bool {
	if !syntax.ValidName(name) {
		return !strings.Contains("?$#-0!", name) // an argument
	}
	if !s.done {
		s.complete()
	}
	return s.all || s.unseen[name]
}
