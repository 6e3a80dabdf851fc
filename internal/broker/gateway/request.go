package gateway

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"wardgate/internal/api"
	"wardgate/policy"
)

// MaxTarget is the longest path and query of a request, in bytes.
const MaxTarget = 64 << 10

// Request is a request in the one form that is checked, recorded and sent. It holds neither the
// agent's key nor the credential, and is plain JSON, so that an approval can store it.
type Request struct {
	Method   string      `json:"method"`
	Upstream string      `json:"upstream"`          // the base URL
	Dynamic  bool        `json:"dynamic,omitempty"` // the agent chose Upstream
	Path     string      `json:"path"`              // canonical and escaped
	Query    string      `json:"query,omitempty"`   // escaped, without the "?"
	Header   http.Header `json:"header,omitempty"`
	// Sealed has the headers that carry sealed values. They are still sealed, and are shown to nobody.
	Sealed http.Header `json:"-"`
	// GivenPath is the end of Path, if its start came from the agent's upstream URL.
	GivenPath string `json:"given_path,omitempty"`
	policy.Intent

	front string // what a command has in the place of Upstream
}

// URL is where r goes.
func (r *Request) URL() string { return r.Upstream + r.Target() }

// Target is the path that rules see, and the query.
func (r *Request) Target() string {
	if r.Query == "" {
		return r.Path
	}
	return r.Path + "?" + r.Query
}

// Plan checks a request and puts it into canonical form. target is what follows /NAME, still
// escaped and with its query. Errors are of type *api.Error.
func (e *Endpoint) Plan(method, target string, header http.Header) (*Request, error) {
	if len(target) > MaxTarget {
		return nil, &api.Error{
			Cause:   api.Usage,
			Status:  http.StatusRequestURITooLong,
			Message: fmt.Sprintf("the path and query are longer than %d bytes", MaxTarget),
		}
	}
	// Methods are tokens, as header names are. TRACE would echo the credential.
	upper := strings.ToUpper(method)
	if !httpguts.ValidHeaderFieldName(method) || upper == http.MethodConnect || upper == http.MethodTrace ||
		upper == "TRACK" {
		return nil, &api.Error{
			Cause:   api.Usage,
			Status:  http.StatusMethodNotAllowed,
			Message: fmt.Sprintf("the method %.20q is not proxied", method),
		}
	}
	r := &Request{Method: upper}
	path, query, _ := strings.Cut(target, "?")
	if e.adapterName == adapterIMAP {
		path = folderSlashes.Replace(path)
	}
	var err error
	if r.Path, err = canonicalPath(path); err != nil {
		return nil, badRequest("the path %v", err)
	}
	if r.Query, err = planQuery(query); err != nil {
		return nil, err
	}
	if r.Header, err = e.planHeader(header); err != nil {
		return nil, err
	}
	if r.Sealed, err = e.sealedHeaders(header); err != nil {
		return nil, err
	}
	if err := e.route(r, header.Values(UpstreamHeader)); err != nil {
		return nil, err
	}
	return r, nil
}

// planQuery keeps the query as it is, but for the bytes that a request line cannot hold.
func planQuery(query string) (string, error) {
	for pair := range strings.FieldsFuncSeq(query, func(c rune) bool { return c == '&' || c == ';' }) {
		name, _, _ := strings.Cut(pair, "=")
		if err := checkField(unescape(name)); err != nil {
			return "", err
		}
	}
	return api.Escape(query, "#"), nil
}

// planHeader returns the agent's headers that may go upstream.
func (e *Endpoint) planHeader(header http.Header) (http.Header, error) {
	if !e.IsHTTP() {
		return e.adapterHeader(), nil
	}
	keys := []string{lastWord(header.Get("Authorization")), header.Get("X-Api-Key")}
	holdsKey := func(value string) bool { return lastWord(value) != "" && slices.Contains(keys, lastWord(value)) }
	out := make(http.Header, len(header))
	for name, values := range header {
		folded := fold(name)
		switch {
		case !httpguts.ValidHeaderFieldName(name) || slices.ContainsFunc(values, invalidValue):
			return nil, badRequest("the header %.80q has a character that HTTP does not allow", name)
		case overrides(name):
			return nil, badRequest("the header %s could change the method or the path after the check; send the real ones", name)
		case withheldFromUpstream(folded), folded == fold(e.credential.header), hopByHop(name, header):
		case slices.ContainsFunc(values, holdsKey):
			// An SDK has put the agent's key in a header of its own.
		default:
			name = http.CanonicalHeaderKey(name)
			out[name] = append(out[name], values...)
		}
	}
	return out, nil
}

func invalidValue(value string) bool { return !httpguts.ValidHeaderFieldValue(value) }

// lastWord returns the token of a value such as "Bearer TOKEN".
func lastWord(value string) string { return value[strings.LastIndexByte(value, ' ')+1:] }
