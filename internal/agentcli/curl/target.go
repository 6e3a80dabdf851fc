package curl

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

// maxRedirects is how many redirects -L follows.
const maxRedirects = 10

var errOtherServer = errors.New("requests go to the broker alone")

// resolve turns the target, a path or a URL of the broker, into a URL.
func (c *Command) resolve(server *url.URL) (*url.URL, error) {
	target, _, _ := strings.Cut(c.targets[0], "#")
	path, query, hasQuery := strings.Cut(target, "?")
	// Were one such byte left in the path, package url would escape all of it anew, and lose %2F.
	u, err := url.Parse(escape(path, "\"<>\\^`{|}"))
	if err != nil {
		return nil, fmt.Errorf("the path is not valid: %w", errors.Unwrap(err))
	}
	if isPath := u.Host == "" && strings.HasPrefix(path, "/"); !isPath && !sameServer(u, server) {
		return nil, fmt.Errorf("%q is refused: %w; give a path such as /ENDPOINT/tasks, and see `wardgate-cli endpoints`", u.Redacted(), errOtherServer)
	}
	u.Scheme, u.Host, u.Path = server.Scheme, server.Host, cmp.Or(u.Path, "/")
	u.RawQuery, u.ForceQuery = escape(query, ""), hasQuery
	if c.pathAsIs {
		return u, nil
	}
	return server.ResolveReference(u), nil
}

// escape percent-encodes what a request line cannot hold, and the bytes in also.
func escape(s, also string) string {
	var out []byte
	for _, c := range []byte(s) {
		if c <= ' ' || c > '~' || strings.IndexByte(also, c) >= 0 {
			out = fmt.Appendf(out, "%%%02X", c)
		} else {
			out = append(out, c)
		}
	}
	return string(out)
}

// lowerEscapes spells escapes as curl does in the query of -G.
func lowerEscapes(s string) string {
	parts := strings.Split(s, "%")
	for i, part := range parts[1:] {
		if _, err := url.QueryUnescape("%" + part); err == nil {
			parts[i+1] = strings.ToLower(part[:2]) + part[2:]
		}
	}
	return strings.Join(parts, "%")
}

func sameServer(u, server *url.URL) bool {
	usual := "80"
	if server.Scheme == "https" {
		usual = "443"
	}
	return u.Scheme == server.Scheme && u.User == nil && strings.EqualFold(u.Hostname(), server.Hostname()) &&
		cmp.Or(u.Port(), usual) == cmp.Or(server.Port(), usual)
}

// redirectTarget returns where the last response redirects to, or nil.
func (t *transfer) redirectTarget() *url.URL {
	if t.response == nil || t.response.StatusCode/100 != 3 || t.response.Header.Get("Location") == "" {
		return nil
	}
	u, err := t.request.url.Parse(escape(t.response.Header.Get("Location"), ""))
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
		r.method, r.body, r.contentType = cmp.Or(t.method, http.MethodGet), nil, ""
	}
	return nil
}
