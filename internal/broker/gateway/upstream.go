package gateway

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"wardgate/internal/conffile"
)

// UpstreamHeader names the base URL of a request to an endpoint with allowed_upstreams.
const UpstreamHeader = "X-Wardgate-Upstream"

// maxHost is the longest name that DNS allows.
const maxHost = 253

// base is a base URL, or a pattern of them.
type base struct {
	scheme string
	host   string // in lower case; an IPv6 address has its brackets
	port   string // with its colon; empty for the scheme's own
	path   string // canonical, with no last slash
}

func (b base) String() string { return b.scheme + "://" + b.host + b.port + b.path }

// parseBase never quotes text, which may hold a password.
func parseBase(text string, pattern bool) (base, error) {
	u, err := url.Parse(text)
	switch {
	case err != nil:
		return base{}, errors.New("is not a URL")
	case u.Scheme != "http" && u.Scheme != "https":
		return base{}, errors.New("must start with http:// or https://")
	case u.User != nil:
		return base{}, errors.New("must not hold a user or a password")
	case strings.ContainsAny(text, "?#"):
		return base{}, errors.New("must not have a query or a fragment")
	case pattern && strings.Contains(u.Path, "*"):
		return base{}, errors.New("takes * in its host alone; its path is a prefix")
	}
	b := base{scheme: u.Scheme}
	if b.host, err = checkHost(strings.ToLower(u.Hostname()), pattern); err != nil {
		return base{}, err
	}
	if port := u.Port(); port != "" && u.Scheme+port != "http80" && u.Scheme+port != "https443" {
		b.port = ":" + port
	}
	if b.path, err = canonicalPath(u.EscapedPath()); err != nil {
		return base{}, fmt.Errorf("has a path that %w", err)
	}
	b.path = strings.TrimSuffix(b.path, "/")
	return b, nil
}

// checkHost admits ASCII names alone: the dialer would map other letters, and some become dots.
func checkHost(host string, pattern bool) (string, error) {
	if addr, err := netip.ParseAddr(host); err == nil && addr.Is6() && addr.Zone() == "" {
		return "[" + addr.String() + "]", nil
	}
	for label := range strings.SplitSeq(strings.TrimSuffix(host, "."), ".") {
		wild := pattern && (label == "*" || label == "**")
		if len(host) > maxHost || !wild && !isLabel(label) {
			return "", errors.New("needs a host made of ASCII labels; in allowed_upstreams a whole label may be * or **")
		}
	}
	return host, nil
}

func isLabel(text string) bool {
	return text != "" && !slices.ContainsFunc([]byte(text), func(c byte) bool { return !unreserved(c) })
}

// covers reports whether pattern b admits u.
func (b base) covers(u base) bool {
	return b.scheme == u.scheme && b.port == u.port && strings.HasPrefix(u.path+"/", b.path+"/") &&
		matchLabels(strings.Split(b.host, "."), strings.Split(u.host, "."))
}

// matchLabels reads * as one label and ** as one or more.
func matchLabels(pattern, labels []string) bool {
	// reached[n] tells whether the pattern so far can take exactly n labels.
	reached := make([]bool, len(labels)+1)
	reached[0] = true
	for _, want := range pattern {
		next := make([]bool, len(reached))
		for n, label := range labels {
			takesOne := reached[n] && (want == label || want == "*" || want == "**")
			takesOneMore := want == "**" && next[n]
			next[n+1] = takesOne || takesOneMore
		}
		reached = next
	}
	return reached[len(labels)]
}

func (e *Endpoint) compileUpstreams(spec Spec, preset *Preset) (err error) {
	if e.info.Upstream == "" && !e.info.Dynamic {
		return errors.New("needs upstream or allowed_upstreams")
	}
	if e.info.Upstream != "" {
		upstream, err := parseBase(e.info.Upstream, false)
		if err != nil {
			return conffile.At(err, "upstream")
		}
		e.upstream = upstream.String()
	}
	if spec.Upstream == "" {
		if e.byPath, err = preset.pathUpstreams(); err != nil {
			return conffile.At(err, "preset")
		}
	}
	for i, text := range e.info.AllowedUpstreams {
		pattern, err := parseBase(text, true)
		if err != nil {
			return conffile.At(err, "allowed_upstreams", i)
		}
		e.allowed = append(e.allowed, pattern)
	}
	// The longest path comes first, so that rules are read from the base that the operator wrote.
	slices.SortStableFunc(e.allowed, func(a, b base) int { return len(b.path) - len(a.path) })
	return nil
}

// route sets r's upstream from the values of UpstreamHeader. Whatever path the agent's URL has
// beyond the pattern's moves into r.Path, where the rules see it.
func (e *Endpoint) route(r *Request, named []string) error {
	switch {
	case len(named) == 0 && e.upstream != "":
		r.Upstream = e.fixedUpstream(r.Path)
		return nil
	case !e.info.Dynamic:
		return badRequest("this endpoint has a fixed upstream; leave out %s", UpstreamHeader)
	case len(named) != 1 || len(named[0]) > MaxTarget:
		return badRequest("this endpoint needs one %s header of at most %d bytes", UpstreamHeader, MaxTarget)
	}
	u, err := parseBase(named[0], false)
	if err != nil {
		return badRequest("%s %v", UpstreamHeader, err)
	}
	i := slices.IndexFunc(e.allowed, func(pattern base) bool { return pattern.covers(u) })
	if i < 0 {
		return badRequest("%s matches none of %s", UpstreamHeader, strings.Join(e.info.AllowedUpstreams, ", "))
	}
	if extra := u.path[len(e.allowed[i].path):]; extra != "" {
		r.GivenPath = r.Path
		r.Path = extra + r.Path
		u.path = e.allowed[i].path
	}
	r.Upstream, r.Dynamic = u.String(), true
	return nil
}

func (e *Endpoint) fixedUpstream(path string) string { return cmp.Or(e.byPath[path], e.upstream) }

// serves reports whether the credential may go to r's upstream. A request can outlive its config
// while it waits for approval.
func (e *Endpoint) serves(r *Request) bool {
	if r.Proxied {
		return true // it is planned anew after a wait, and never read back
	}
	if !r.Dynamic {
		return r.Upstream == e.fixedUpstream(r.Path)
	}
	u, err := parseBase(r.Upstream, false)
	return err == nil && slices.ContainsFunc(e.allowed, func(pattern base) bool { return pattern.covers(u) })
}
