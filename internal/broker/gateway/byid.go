package gateway

import (
	"regexp"
	"slices"
	"strings"

	"wardgate/policy"
)

// A collection is a path's segment that a name follows, such as "repos" in /repos/OWNER/NAME.
type collection struct {
	segment string
	width   int // how many segments the name has
}

// collections maps the segment under which GitHub and Gitea serve a thing by its number to the one for its name.
var collections = map[string]collection{
	"repositories":  {"repos", 2},
	"organizations": {"orgs", 1},
	"user":          {"users", 1},
}

var byID = regexp.MustCompile(`(?is)^(.*?/)(repositories|organizations|user)/[+ ]*\d[^/]*(.*)$`)

// cutID splits a path such as /repositories/42/issues around the number.
func cutID(path string) (before string, c collection, after string, ok bool) {
	match := byID.FindStringSubmatch(path)
	if match == nil {
		return "", collection{}, "", false
	}
	c, ok = collections[strings.ToLower(match[2])]
	return match[1], c, match[3], ok
}

// namesIn lists, by collection, a name that fits each of the rules that speak of it.
func namesIn(rules []policy.Rule) map[string][]string {
	names := map[string][]string{}
	for _, c := range collections {
		for _, rule := range rules {
			_, rest, found := strings.Cut(strings.ToLower(rule.Match.Path), "/"+c.segment)
			if !found {
				continue
			}
			// An x stands for each wildcard, and for the segments that a short pattern leaves open.
			segments := strings.FieldsFunc(strings.ReplaceAll(strings.TrimLeft(rest, "*"), "*", "x")+"/x/x", isSlash)
			if name := unescape(strings.Join(segments[:c.width], "/")); !slices.Contains(names[c.segment], name) {
				names[c.segment] = append(names[c.segment], name)
			}
		}
	}
	return names
}

func isSlash(r rune) bool { return r == '/' }

// namedReadings lists the paths by name that a path by number may stand for.
// Only the upstream knows whose number it is, so it counts as every name that a rule mentions.
func (e *Endpoint) namedReadings(paths []string) []string {
	if len(e.names) == 0 {
		return nil
	}
	var readings []string
	for _, path := range paths {
		if before, c, after, ok := cutID(path); ok {
			for _, name := range e.names[c.segment] {
				readings = append(readings, before+c.segment+"/"+name+after)
			}
		}
	}
	return readings
}

// isSameByID reports whether link is the named path with a number in place of the name,
// which is how GitHub writes the address of a list's next page.
func isSameByID(link, named string) bool {
	before, c, after, ok := cutID(link)
	name, starts := strings.CutPrefix(named, before+c.segment+"/")
	name, ends := strings.CutSuffix(name, after)
	return ok && starts && ends && strings.Count(name, "/")+1 == c.width
}
