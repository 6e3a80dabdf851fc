package runner

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"wardgate/shell"
	"wardgate/shell/expand"
)

// jump unwinds the loops of a shell on "break" and "continue".
type jump struct {
	loops  int
	resume bool // go on with the outermost of them
}

func (*jump) Error() string { return "break or continue" }

func (s *interpreter) runCompound(c *shell.Command) error {
	switch c.Kind {
	case shell.Group:
		return s.runBody(c.Body)
	case shell.If:
		return s.runIf(c)
	case shell.Case:
		return s.runCase(c)
	case shell.For:
		return s.runFor(c)
	case shell.CountedFor:
		return s.runCountedFor(c)
	case shell.While, shell.Until:
		branch := &c.Branches[0]
		return s.loop(branch.Then, func() (bool, error) {
			err := s.runTested(branch.Cond)
			return (s.last.code == 0) == (c.Kind == shell.While), err
		})
	case shell.Subshell:
		return s.runSubshell(c.Body)
	case shell.Background:
		return s.runInBackground(c)
	case shell.Function:
		return s.finishWith(s.define(c))
	case shell.Arithmetic:
		n, ok, err := s.calculate(c.Words[0])
		return s.finishWith(truth(ok && n != 0), err)
	case shell.Conditional:
		code, err := s.conditional(c.Test)
		return s.finishWith(code, s.expansionFailed(err))
	default:
		return fmt.Errorf("this daemon does not know commands of kind %q", c.Kind)
	}
}

func (s *interpreter) finishWith(code int, err error) error {
	if err != nil {
		return err
	}
	return s.finish(status{code: code})
}

// runBody runs a list that may be empty.
func (s *interpreter) runBody(list shell.List) error {
	if len(list) == 0 {
		s.last = status{}
	}
	return s.runList(list)
}

func (s *interpreter) runIf(c *shell.Command) error {
	for _, branch := range c.Branches {
		if err := s.runTested(branch.Cond); err != nil {
			return err
		} else if s.last.code == 0 {
			return s.runBody(branch.Then)
		}
	}
	return s.runBody(c.Body)
}

func (s *interpreter) runCase(c *shell.Command) error {
	subject, err := s.Text(c.Words[0])
	ran, fallsThrough := false, false
	for i := 0; i < len(c.Branches) && err == nil; i++ {
		branch, matched := &c.Branches[i], fallsThrough
		for j := 0; j < len(branch.Patterns) && !matched && err == nil; j++ {
			matched, err = s.Match(branch.Patterns[j], subject, false)
		}
		if !matched {
			continue
		}
		ran, fallsThrough = true, branch.End == ";&"
		if err := s.runBody(branch.Then); err != nil || branch.End == ";;" {
			return err
		}
	}
	if !ran && err == nil {
		s.last = status{}
	}
	return s.expansionFailed(err)
}

// loop runs body for as long as next says so. Its exit code is that of the body's last run.
func (s *interpreter) loop(body shell.List, next func() (bool, error)) error {
	s.loops++
	defer func() { s.loops-- }()
	var last status
	for {
		more, err := next()
		if err == nil && !more {
			s.last = last
			return nil
		} else if err == nil {
			err = s.runList(body)
			last = s.last
		}
		if err == nil {
			continue
		}
		j, ok := errors.AsType[*jump](err)
		if !ok {
			return err
		}
		j.loops--
		if j.loops > 0 {
			return j
		} else if !j.resume {
			return nil
		}
	}
}

// errLoopFailed ends a loop whose own words have failed, with exit code 1.
var errLoopFailed = errors.New("the loop cannot go on")

func (s *interpreter) finishLoop(err error) error {
	if errors.Is(err, errLoopFailed) {
		return s.finish(status{code: codeFailed})
	}
	return err
}

func (s *interpreter) runFor(c *shell.Command) error {
	if !syntax.ValidName(c.Name) {
		return s.finishWith(s.fail(codeFailed, "`%s': not a valid identifier", c.Name))
	}
	items, err := s.Fields(c.Words...)
	if err != nil {
		return s.expansionFailed(err)
	}
	held := s.Expanded()
	defer s.Drop(held)
	if err := s.Hold(held); err != nil {
		return err
	}
	all := slices.Clip(items)
	return s.finishLoop(s.loop(c.Body, func() (bool, error) {
		if len(items) == 0 {
			return false, nil
		}
		if s.Options.Has(expand.XTrace) {
			s.trace("for " + c.Name + " in " + strings.Join(all, " "))
		}
		turn := &expand.Assignment{Ref: expand.Ref{Name: c.Name}, Value: items[0]}
		code, err := s.recovered("", 0, s.AssignAt(turn, expand.Visible))
		items = items[1:]
		if err == nil && code != 0 {
			err = errLoopFailed
		}
		return true, err
	}))
}

func (s *interpreter) runCountedFor(c *shell.Command) error {
	advance, condition := c.Words[0], c.Words[1]
	endless := condition.IsText() && condition.PlainText() == ""
	return s.finishLoop(s.loop(c.Body, func() (bool, error) {
		s.Reset()
		n, ok, err := s.calculate(advance)
		advance = c.Words[2]
		if ok {
			n, ok, err = s.calculate(condition)
		}
		if err == nil && !ok {
			err = errLoopFailed
		}
		return n != 0 || endless, err
	}))
}

// calculate evaluates the inside of (( )). ok is false for an expression that has no value.
func (s *interpreter) calculate(expr shell.Word) (n int64, ok bool, err error) {
	text, err := s.Expression(expr)
	if err != nil {
		return 0, false, s.expansionFailed(err)
	}
	if s.Options.Has(expand.XTrace) {
		s.trace("(( " + text + " ))")
	}
	n, err = s.Evaluate(text)
	code, err := s.recovered("((: ", 0, err)
	return n, code == 0 && err == nil, err
}
