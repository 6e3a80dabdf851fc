package policy

import (
	"slices"
	"strings"

	"wardgate/internal/conffile"
)

// Operation is what a request does, where its method does not tell.
type Operation string

// The operations of git, with LFS, and of GraphQL.
const (
	Fetch    Operation = "fetch"
	Push     Operation = "push"
	Query    Operation = "query"
	Mutation Operation = "mutation" // also a request that cannot be shown to be a query
)

// Values lists the operations.
func (Operation) Values() []string {
	return []string{string(Fetch), string(Push), string(Query), string(Mutation)}
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (o *Operation) UnmarshalText(text []byte) error {
	*o = Operation(text)
	return conffile.OneOf("operation", string(text), o.Values()...)
}

// Describe names the operation with its protocol.
func (o Operation) Describe() string {
	switch o {
	case Fetch, Push:
		return "git " + string(o)
	case Query, Mutation:
		return "graphql " + string(o)
	}
	return ""
}

// Intent is what the gateway has found out about a request, beyond its method and path.
type Intent struct {
	Operation Operation `json:"operation,omitempty"`
	Refs      []Ref     `json:"refs,omitempty"` // what a push moves; none for an upload to LFS
	// Proxied means that a command sent the request, through the proxy.
	Proxied bool `json:"proxied,omitempty"`
}

// Ref is one change that a push asks for. An id of zeros stands for a ref that does not exist.
type Ref struct {
	Name string `json:"ref"`
	Old  string `json:"old"`
	New  string `json:"new"`
}

// Deletes reports whether the push removes the ref.
func (r Ref) Deletes() bool { return strings.Trim(r.New, "0") == "" }

// Describe says what becomes of the ref.
func (r Ref) Describe() string {
	switch {
	case r.Deletes():
		return "delete " + r.Name + ", at " + r.Old
	case strings.Trim(r.Old, "0") == "":
		return "create " + r.Name + ", at " + r.New
	}
	return "move " + r.Name + " from " + r.Old + " to " + r.New
}

func (r Ref) String() string { return r.Old + " " + r.New + " " + r.Name }

func (i Intent) risk(method string) float64 {
	switch {
	case i.Operation == "":
		return methodRisk(method)
	case i.Operation == Fetch, i.Operation == Query:
		return riskRead
	case slices.ContainsFunc(i.Refs, Ref.Deletes):
		return riskDestructive
	}
	return riskUnknown
}

// namesPushes reports whether m was written with pushes in mind.
func (m Match) namesPushes() bool {
	return m.Operation == Push || strings.Contains(m.Path, "git-receive-pack")
}

// leavesPushesTo reports whether a later rule decides on pushes that r matches too.
func (r *rule) leavesPushesTo(later *rule) bool {
	return r.Action == Allow && !r.Match.namesPushes() && later.Match.namesPushes()
}

// matchesIntent applies a rule's operation and ref. To allow a push, every ref must match; to hold it, one.
func (r *rule) matchesIntent(i Intent) bool {
	switch m := r.Match; {
	case m.Operation != "" && m.Operation != i.Operation:
		return false
	case m.Ref == "":
		return true
	}
	pattern := compileGlob(r.Match.Ref, r.Action)
	matching := 0
	for _, ref := range i.Refs {
		if pattern.match(ref.Name) {
			matching++
		}
	}
	return matching > 0 && (r.Action != Allow || matching == len(i.Refs))
}

// Grants gives the narrow grants for an approved request with this intent. There is none for a mutation, which
// would cover every other, nor for a push that deletes a ref or moves several.
func (i Intent) Grants(method, escapedPath string) []Grant {
	g := RequestGrant(method, escapedPath)
	g.Operation = i.Operation
	switch {
	case i.Operation == Mutation, len(i.Refs) > 1, slices.ContainsFunc(i.Refs, Ref.Deletes):
		return nil
	case len(i.Refs) == 1:
		g.Ref = i.Refs[0].Name
	}
	return []Grant{g}
}
