package policy

import (
	"fmt"
	"strings"
)

// A shape is a Match in comparable form. An empty field matches everything.
type shape struct {
	subject, args string
	optional      [4]string // fields that cover another rule's only by being equal or absent
}

func shapeOf(m Match) shape {
	var readOnly string
	if m.ReadOnly != nil {
		readOnly = fmt.Sprint(*m.ReadOnly)
	}
	// A rule has the fields for commands or those for requests, so the two kinds can share places.
	optional := [4]string{m.Method, m.ArgsPattern + string(m.Operation), m.CwdPattern + m.Ref, readOnly}
	s := shape{subject: m.Command + m.Path, optional: optional}
	for _, arg := range m.Args {
		s.args += arg + "\x00"
	}
	for _, f := range []*string{&s.subject, &s.optional[0], &s.optional[2]} {
		if *f == "*" {
			*f = ""
		}
	}
	return s
}

// neverWin reports each rule that an earlier one covers whole. It looks up the few shapes that
// could cover a rule, rather than compare every pair.
func neverWin(rules []*rule) []string {
	var warnings []string
	earlier := map[shape]*rule{}
	subjects := map[string]bool{}
	for _, r := range rules {
		s := shapeOf(r.Match)
		if cover := s.coveredBy(earlier, subjects); cover != nil && !cover.leavesPushesTo(r) {
			warnings = append(warnings, fmt.Sprintf("%s can never win: %s comes first and covers it", r.label, cover.label))
		} else if r.TimeRange == nil {
			earlier[s], subjects[s.subject] = r, true
		}
	}
	return warnings
}

func (s shape) coveredBy(earlier map[shape]*rule, subjects map[string]bool) *rule {
	for _, subject := range widerSubjects(s.subject) {
		if !subjects[subject] {
			continue
		}
		for args := s.args; ; args = args[:strings.LastIndexByte(args[:len(args)-1], 0)+1] {
			for dropped := range 1 << len(s.optional) {
				wider := shape{subject, args, s.optional}
				for i := range wider.optional {
					if dropped&(1<<i) != 0 {
						wider.optional[i] = ""
					}
				}
				// No wildcard lets a shell run, so a rule that names one still has its turn.
				if r := earlier[wider]; r != nil && (r.Action == Deny || subject == s.subject || !IsShell(s.subject)) {
					return r
				}
			}
			if args == "" {
				break
			}
		}
	}
	return nil
}

// widerSubjects lists globs that match all that the given one does.
func widerSubjects(subject string) []string {
	wider := []string{"", subject, subject + "/*"}
	literal, _, _ := strings.Cut(subject, "*")
	for end := 1; end <= len(literal); end++ {
		wider = append(wider, literal[:end]+"*")
		if literal[end-1] == '/' && end < len(literal) {
			wider = append(wider, literal[:end]+"**")
		}
	}
	return wider
}
