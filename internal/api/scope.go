package api

import "strings"

// Scope names the conclave or the endpoint that an action, a grant or an approval is for. It is written
// conclave:NAME or endpoint:NAME, wherever it is stored or shown.
type Scope string

// The kinds of scope.
const (
	KindConclave = "conclave"
	KindEndpoint = "endpoint"
)

// ConclaveScope returns the scope of the conclave of that name.
func ConclaveScope(name string) Scope { return Scope(KindConclave + ":" + name) }

// EndpointScope returns the scope of the endpoint of that name.
func EndpointScope(name string) Scope { return Scope(KindEndpoint + ":" + name) }

// Kind returns KindConclave or KindEndpoint, if s is valid.
func (s Scope) Kind() string {
	kind, _, _ := strings.Cut(string(s), ":")
	return kind
}

// Name returns the name of the conclave or the endpoint.
func (s Scope) Name() string {
	_, name, _ := strings.Cut(string(s), ":")
	return name
}
