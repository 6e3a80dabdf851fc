package client

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/conffile"
)

const (
	maxIdleConns    = 64
	idleConnTimeout = 30 * time.Second
)

// Proxy passes HTTP requests on to the broker with the agent's key. It does not authenticate its callers.
type Proxy struct {
	path, envFile string
	say           func(string)
	reverse       httputil.ReverseProxy

	mu        sync.Mutex // guards the rest
	versions  [2]fileVersion
	client    *Client
	transport *http.Transport
}

// OpenProxy is like [Open]. The proxy reads both files again when they change, and reports problems through say.
func OpenProxy(path, envFile string, say func(string)) (*Proxy, error) {
	p := &Proxy{path: path, envFile: envFile, say: say}
	p.reverse = httputil.ReverseProxy{
		Rewrite:       func(r *httputil.ProxyRequest) { r.Out.URL.RawQuery = r.In.URL.RawQuery },
		Transport:     p,
		FlushInterval: -1,
		ErrorLog:      log.New(io.Discard, "", 0),
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			http.Error(w, "wardgate-cli proxy: "+err.Error(), http.StatusBadGateway)
		},
	}
	p.versions = p.fileVersions()
	return p, p.load()
}

// fileVersion has the size too, since two writes can fall within one tick of the file system's clock.
type fileVersion struct{ modified, size int64 }

func (p *Proxy) fileVersions() (versions [2]fileVersion) {
	for i, name := range []string{p.path, cmp.Or(p.envFile, conffile.DefaultEnv)} {
		if info, err := os.Stat(name); err == nil {
			versions[i] = fileVersion{info.ModTime().UnixNano(), info.Size()}
		}
	}
	return versions
}

func (p *Proxy) load() error {
	c, err := Open(p.path, p.envFile)
	if err != nil {
		return err
	}
	dial := func(scheme string) func(context.Context, string, string) (net.Conn, error) {
		return func(ctx context.Context, _, address string) (net.Conn, error) {
			conn, err := c.dial(ctx, &url.URL{Scheme: scheme, Host: address})
			if err != nil {
				return nil, api.Unavailable.Errorf("cannot reach the broker at %s: %v", address, err)
			}
			return conn, nil
		}
	}
	p.client = c
	p.transport = &http.Transport{
		DialContext:         dial("http"),
		DialTLSContext:      dial("https"),
		DisableCompression:  true,
		MaxIdleConnsPerHost: maxIdleConns,
		IdleConnTimeout:     idleConnTimeout,
	}
	return nil
}

// current returns the client of the last config that loaded.
func (p *Proxy) current() (*Client, *http.Transport) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if versions := p.fileVersions(); versions != p.versions {
		p.versions = versions
		if err := p.load(); err != nil {
			p.say("the last good config stays in use: " + err.Error())
		}
	}
	return p.client, p.transport
}

// RoundTrip sends req to the first broker that can be reached.
func (p *Proxy) RoundTrip(req *http.Request) (resp *http.Response, err error) {
	c, transport := p.current()
	for _, server := range c.servers {
		out := req.Clone(req.Context())
		out.URL.Scheme, out.URL.Host = server.Scheme, server.Host
		out.Host = server.Host
		out.Header.Set("Authorization", "Bearer "+c.key)
		if out.Body != nil {
			out.Body = io.NopCloser(out.Body) // it must outlast a dial that fails
		}
		resp, err = transport.RoundTrip(out)
		if _, unsent := errors.AsType[*api.Error](err); !unsent {
			break
		}
	}
	return resp, err
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if fromWebPage(r) {
		http.Error(w, "wardgate-cli proxy: a web page may not act as the agent; send no Origin, "+
			"and on loopback name the proxy by its address or as localhost", http.StatusForbidden)
		return
	}
	p.reverse.ServeHTTP(w, r)
}

// fromWebPage reports whether a browser sent r, or could have under a public name that was pointed at loopback.
func fromWebPage(r *http.Request) bool {
	if r.Header.Get("Origin") != "" || r.Header.Get("Sec-Fetch-Site") != "" {
		return true
	}
	host := strings.ToLower((&url.URL{Host: r.Host}).Hostname())
	private := net.ParseIP(host) != nil || !strings.Contains(host, ".") ||
		strings.HasSuffix(host, ".localhost") || strings.HasSuffix(host, ".internal")
	local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return !private && local != nil && local.IP.IsLoopback()
}
