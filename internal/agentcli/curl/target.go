package curl

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"wardgate/internal/api"
)

// maxRedirects is how many redirects -L follows.
const maxRedirects = 10

var errOtherServer = errors.New("requests go to the broker alone")

// resolve turns the target, a path or a URL of the broker, into a URL.
func (c *Command) resolve(server *url.URL) (*url.URL, error) {
	target, _, _ := strings.Cut(c.targets[0], "#")
	path, query, hasQuery := strings.Cut(target, "?")
	// If the path holds a byte that needs escaping, package url escapes the whole path again and loses %2F.
	u, err := url.Parse(api.Escape(path, "\"<>\\^`{|}"))
	if err != nil {
		return nil, fmt.Errorf("the path is not valid: %w", errors.Unwrap(err))
	}
	if isPath := u.Host == "" && strings.HasPrefix(path, "/"); !isPath && !sameServer(u, server) {
		return nil, fmt.Errorf("%q is refused: %w; give a path such as /ENDPOINT/tasks, and see `wardgate-cli endpoints`",
			u.Redacted(), errOtherServer)
	}
	u.Scheme = server.Scheme
	u.Host = server.Host
	u.Path = cmp.Or(u.Path, "/")
	u.RawQuery, u.ForceQuery = api.Escape(query, ""), hasQuery
	if c.pathAsIs {
		return u, nil
	}
	return server.ResolveReference(u), nil
}

func sameServer(u, server *url.URL) bool {
	defaultPort := "80"
	if server.Scheme == "https" {
		defaultPort = "443"
	}
	return u.Scheme == server.Scheme && u.User == nil && strings.EqualFold(u.Hostname(), server.Hostname()) &&
		cmp.Or(u.Port(), defaultPort) == cmp.Or(server.Port(), defaultPort)
}

// redirectTarget returns where the last response redirects to, or nil.
func (t *transfer) redirectTarget() *url.URL {
	if t.response == nil || t.response.StatusCode/100 != 3 || t.response.Header.Get("Location") == "" {
		return nil
	}
	u, err := t.request.url.Parse(api.Escape(t.response.Header.Get("Location"), ""))
	if err != nil {
		return nil
	}
	return u
}

// redirect changes the request as curl does: 301 and 302 make a GET of a POST, 303 of all but
// HEAD, and a method given with -X stays even so.
func (t *transfer) redirect() error {
	next, r := t.redirectTarget(), &t.request
	switch {
	case !sameServer(next, t.server):
		return fmt.Errorf("the redirect to %q is refused: %w", next.Redacted(), errOtherServer)
	case t.redirects == maxRedirects:
		return fmt.Errorf("stopped after %d redirects", maxRedirects)
	}
	t.redirects++
	r.url = next
	status := t.response.StatusCode
	moved := status == http.StatusMovedPermanently || status == http.StatusFound
	if r.body != nil && (status == http.StatusSeeOther || moved && t.upload == "") {
		r.method = cmp.Or(t.method, http.MethodGet)
		r.body = nil
		r.contentType = ""
	}
	return nil
}
