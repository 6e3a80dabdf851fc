package gateway

import (
	"cmp"
	"net/http"
	"net/url"
	"regexp"
	"strings"
)

// linkPart matches the <address> of a Link header, or a quoted parameter, which may look like one.
var linkPart = regexp.MustCompile(`<[^>]*>|"(?:[^"\\]|\\.)*"`)

// rewriteLinks makes the addresses in the headers of the response to r usable by the agent. sent is r's URL.
func (e *Endpoint) rewriteLinks(r *Request, sent *url.URL, header http.Header) {
	for _, name := range []string{"Location", "Content-Location"} {
		for i, address := range header[name] {
			header[name][i] = e.agentAddress(r, sent, address, false)
		}
	}
	for i, links := range header["Link"] {
		header["Link"][i] = linkPart.ReplaceAllStringFunc(links, func(part string) string {
			if part[0] != '<' {
				return part
			}
			return "<" + e.agentAddress(r, sent, part[1:len(part)-1], true) + ">"
		})
	}
}

// agentAddress turns an address within the endpoint's upstream into a path on the broker, or into one at the host
// that a command used. Any other is made absolute, so that no client takes it for one of the broker's own.
func (e *Endpoint) agentAddress(r *Request, sent *url.URL, address string, isLink bool) string {
	u, err := sent.Parse(address)
	if err != nil {
		return address
	}
	path, ok := e.pathOf(r, u)
	if !ok {
		if given, _ := url.Parse(address); given.IsAbs() { // it has parsed above
			return address
		}
		return u.String()
	}
	// A redirect to the number means that the name has changed, so only a link gets the name back.
	if asked := cmp.Or(r.GivenPath, r.Path); isLink && isSameByID(path, asked) {
		path = asked
	}
	queryAndFragment := url.URL{RawQuery: u.RawQuery, Fragment: u.Fragment, RawFragment: u.RawFragment}
	return cmp.Or(r.front, "/"+e.info.Name) + path + queryAndFragment.String()
}

// pathOf returns what must follow /NAME for a request with r's headers to reach u.
func (e *Endpoint) pathOf(r *Request, u *url.URL) (path string, ok bool) {
	origin, err := parseBase(u.Scheme+"://"+u.Host, false)
	if err != nil {
		return "", false
	}
	upstream := r.Upstream
	if r.GivenPath != "" {
		upstream += strings.TrimSuffix(r.Path, r.GivenPath)
	}
	path, ok = strings.CutPrefix(origin.String()+u.EscapedPath(), upstream)
	return path, ok && (path == "" || path[0] == '/') && (r.Dynamic || e.fixedUpstream(path) == upstream)
}
