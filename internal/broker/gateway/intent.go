package gateway

import (
	"io"
	"net/http"
	"slices"
	"strings"

	"wardgate/internal/api"
	"wardgate/policy"
)

// Inspect sets r's operation, and the refs of a push. It calls open only if the body tells, and reads no more
// than it needs. open gives nil if there is no body or it is not at hand, and the operation is then the one that
// writes. Errors are of type *api.Error.
func (e *Endpoint) Inspect(r *Request, open func() (io.Reader, error)) error {
	// Where git is served apart, no path of the API is git's.
	servesGit := e.commands.git == "" || r.Upstream == e.commands.git
	var needsBody func(io.Reader) error
	switch {
	case !e.IsHTTP():
	case r.mayPush():
		r.Operation, needsBody = policy.Push, r.inspectPush
	case servesGit && (r.isFetch() || r.listsLFSLocks()):
		r.Operation = policy.Fetch
	case r.IsLFSBatch():
		r.Operation = policy.Push
		needsBody = func(body io.Reader) error {
			if servesGit && r.isLFSDownload(body) {
				r.Operation = policy.Fetch
			}
			return nil
		}
	case r.mayEndIn("/graphql") && (r.Method == http.MethodPost || r.Method == http.MethodGet && r.Query != ""):
		r.Operation = policy.Mutation
		needsBody = func(body io.Reader) error {
			if r.endsIn("/graphql") && r.isGraphQLQuery(body) {
				r.Operation = policy.Query
			}
			return nil
		}
	}
	if needsBody == nil {
		return nil
	}
	body, err := open()
	if err != nil {
		return err
	}
	return needsBody(body)
}

func (r *Request) inspectPush(body io.Reader) (err error) {
	if body != nil {
		r.Refs, err = r.readPush(body)
	}
	return err
}

// endsIn reports whether every server reads r's path as ending so.
func (r *Request) endsIn(end string) bool {
	return strings.HasSuffix(strings.TrimSuffix(r.Path, "/"), end) && !strings.Contains(r.Path, ";")
}

// mayEndIn reports whether some server could read r's path as ending so.
func (r *Request) mayEndIn(end string) bool {
	ends := func(path string) bool {
		path = strings.TrimRight(path, "/ ")
		return strings.EqualFold(path[max(0, len(path)-len(end)):], end)
	}
	return ends(r.Path) || slices.ContainsFunc(otherReadings(r.Path), ends)
}

// readContent reads all of a body, decompressed, unless it is longer than limit.
func (r *Request) readContent(body io.Reader, limit int64) ([]byte, error) {
	content, err := r.Content(body)
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(io.LimitReader(content, limit+1))
	if int64(len(text)) > limit {
		return nil, api.TooLarge.Errorf("the body is longer than %d bytes", limit)
	}
	return text, err
}

// mediaType is the Content-Type without its parameters, or all of it if it names a charset other than UTF-8.
func mediaType(header http.Header) string {
	whole := strings.ToLower(header.Get("Content-Type"))
	kind, parameters, _ := strings.Cut(whole, ";")
	if strings.Contains(parameters, "charset") && !strings.Contains(parameters, "utf-8") {
		return whole
	}
	return strings.TrimSpace(kind)
}
