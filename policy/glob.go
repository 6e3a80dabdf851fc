package policy

import (
	"regexp"
	"strings"
)

// MatchGlob reports whether text matches pattern, as a rule with the given action reads it.
//
// A trailing * crosses slashes, and "/a/*" covers "/a". Any other * stays within one element, and
// ** stands for any number of elements, at least one if it comes last. "/a/*/" ends with exactly
// one element. All else is literal.
// Ask and deny rules also read "/a/*" as covering "/a-b". In an allow rule, no wildcard but a
// lone * covers a ".." element.
func MatchGlob(pattern, text string, action Verdict) bool {
	g := compileGlob(pattern, action)
	return pattern == text || pattern != "" && g.match(text)
}

// A glob is a compiled pattern. That of the empty pattern matches everything.
type glob struct {
	all    bool
	narrow bool
	prefix string         // the literal text that every match starts with
	open   bool           // anything may follow the prefix
	re     *regexp.Regexp // set where prefix and open do not say it all
}

func compileGlob(pattern string, action Verdict) glob {
	g := glob{all: pattern == "" || pattern == "*", narrow: action == Allow, prefix: pattern}
	first := strings.IndexByte(pattern, '*')
	if g.all || first < 0 {
		return g
	}
	g.prefix, g.open = strings.TrimSuffix(pattern[:first], "/"), true
	if first < len(pattern)-1 || g.narrow && strings.HasSuffix(pattern, "/*") {
		g.re = regexp.MustCompile(globExpr(pattern, g.narrow))
	}
	return g
}

// globExpr translates a pattern into a regular expression, which matches in linear time.
func globExpr(pattern string, narrow bool) string {
	var tail string
	switch {
	case strings.HasSuffix(pattern, "*/"):
		pattern, tail = strings.TrimSuffix(pattern, "/"), "/?"
	case strings.HasSuffix(pattern, "/**"):
		pattern, tail = strings.TrimSuffix(pattern, "**"), ".+"
	case strings.HasSuffix(pattern, "/*") && (narrow || strings.HasSuffix(pattern, "*/*")):
		pattern, tail = strings.TrimSuffix(pattern, "/*"), "(?:/.*)?"
	case strings.HasSuffix(pattern, "*"):
		pattern, tail = strings.TrimSuffix(strings.TrimSuffix(pattern, "*"), "/"), ".*"
	}
	var expr strings.Builder
	for element := range strings.SplitAfterSeq(strings.ToValidUTF8(pattern, "\uFFFD"), "/") {
		switch element {
		case "**/":
			expr.WriteString("(?:.*/)?")
		case "**":
			expr.WriteString(".*")
		case "*/", "*":
			expr.WriteString("[^/]+" + element[1:])
		default:
			expr.WriteString(strings.ReplaceAll(regexp.QuoteMeta(element), `\*`, "[^/]*"))
		}
	}
	return "(?s)^" + expr.String() + tail + "$"
}

func (g *glob) match(text string) bool {
	switch {
	case g.all:
		return true
	case !g.open:
		return text == g.prefix
	case !strings.HasPrefix(text, g.prefix), g.narrow && climbs(text[len(g.prefix):]):
		return false
	}
	return g.re == nil || g.re.MatchString(text)
}

// climbs reports whether a path has a ".." element.
func climbs(name string) bool { return strings.Contains("/"+name+"/", "/../") }
