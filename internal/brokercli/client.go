package brokercli

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"wardgate/internal/broker/admin"
	"wardgate/internal/broker/config"
	"wardgate/internal/conffile"
)

const adminTimeout = 30 * time.Second

var errNoAdminKey = errors.New("no admin key")

// adminClient calls the running broker's admin API.
type adminClient struct {
	url, key string
	http     *http.Client
	remote   bool // WARDGATE_URL names the broker, which may have another store than the config's
	named    bool // key is a named operator's
}

// admin finds the broker: by WARDGATE_URL and WARDGATE_ADMIN_KEY, else by what it left in its
// state directory, else by its config. WARDGATE_OPERATOR_KEY comes before any other key.
func (p *program) admin() (*adminClient, error) {
	p.preferDev()
	lookup, err := conffile.OpenEnv(p.Env)
	if err != nil {
		return nil, err
	}
	c := &adminClient{http: &http.Client{Timeout: adminTimeout}}
	c.url, _ = lookup("WARDGATE_URL")
	adminKey, _ := lookup("WARDGATE_ADMIN_KEY")
	operatorKey, _ := lookup("WARDGATE_OPERATOR_KEY")
	c.key = cmp.Or(operatorKey, adminKey)
	c.remote, c.named = c.url != "", operatorKey != ""
	caFile, _ := lookup("WARDGATE_CA_FILE")
	if err := c.trust(caFile); err != nil {
		return nil, fmt.Errorf("WARDGATE_CA_FILE: %w", err)
	}
	if c.url != "" && c.key != "" {
		return c, nil
	}
	report, err := config.Inspect(p.Config, lookup)
	if errors.Is(err, os.ErrNotExist) && c.key != "" {
		c.url = "http://" + config.DefaultListen
		return c, nil
	} else if err != nil {
		return nil, fmt.Errorf("%w\nname the broker's config with -config, or set WARDGATE_URL and WARDGATE_ADMIN_KEY", err)
	}
	server := report.Config.Server
	var local admin.Local
	if c.url == "" {
		if local, err = readLocal(server.StateDir); err != nil {
			return nil, err
		}
	}
	c.url, c.key = cmp.Or(c.url, local.URL, server.BaseURL), cmp.Or(operatorKey, local.Key, adminKey, server.AdminKey)
	if c.key == "" {
		return nil, fmt.Errorf("%w: start the broker, run this as the user who can read %s, or set WARDGATE_ADMIN_KEY",
			errNoAdminKey, server.StateDir)
	}
	if server.TLS != nil && local.URL != "" {
		c.http.Transport, err = pinned(server.TLS)
	}
	return c, err
}

// readLocal returns what a running broker has left in its state directory, or the zero value.
func readLocal(stateDir string) (local admin.Local, _ error) {
	if data, err := os.ReadFile(filepath.Join(stateDir, admin.LocalFile)); err == nil {
		if err := json.Unmarshal(data, &local); err != nil {
			return local, fmt.Errorf("%s: %w; restart the broker", admin.LocalFile, err)
		}
	}
	return local, nil
}

// localAdmin calls the broker of this process, whatever the environment names.
func localAdmin(server config.Server) (*adminClient, error) {
	local, err := readLocal(server.StateDir)
	c := &adminClient{url: local.URL, key: local.Key, http: &http.Client{Timeout: adminTimeout}}
	if err == nil && server.TLS != nil {
		c.http.Transport, err = pinned(server.TLS)
	}
	return c, err
}

// trust makes the client trust the certificates in a file, if one is named, in place of the system's.
func (c *adminClient) trust(caFile string) error {
	if caFile == "" {
		return nil
	}
	pem, err := os.ReadFile(caFile)
	if err != nil {
		return err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return fmt.Errorf("%s holds no PEM certificate", caFile)
	}
	c.http.Transport = &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{RootCAs: roots}}
	return nil
}

// pinned trusts the broker's own certificate alone, which need not name the local address.
func pinned(files *config.TLS) (http.RoundTripper, error) {
	pair, err := tls.LoadX509KeyPair(files.CertFile, files.KeyFile)
	if err != nil {
		return nil, err
	}
	trust := &tls.Config{RootCAs: x509.NewCertPool()}
	trust.RootCAs.AddCert(pair.Leaf)
	if len(pair.Leaf.DNSNames) > 0 {
		trust.ServerName = strings.Replace(pair.Leaf.DNSNames[0], "*", "broker", 1)
	} else if len(pair.Leaf.IPAddresses) > 0 {
		trust.ServerName = pair.Leaf.IPAddresses[0].String()
	}
	return &http.Transport{TLSClientConfig: trust}, nil
}

// call is request for a path below the admin API's prefix.
func (c *adminClient) call(ctx context.Context, method, path string, body, reply any) error {
	return c.request(ctx, method, admin.Prefix+path, body, reply)
}

// request sends body, if it is not nil, and decodes the answer into reply, if that is not nil.
func (c *adminClient) request(ctx context.Context, method, path string, body, reply any) error {
	var payload bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&payload).Encode(body); err != nil {
			return err
		}
	}
	req, err := http.NewRequestWithContext(ctx, method, strings.TrimSuffix(c.url, "/")+path, &payload)
	if err != nil {
		return err
	}
	resp, err := c.send(req, http.StatusOK)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if reply == nil {
		return nil
	}
	return json.NewDecoder(resp.Body).Decode(reply)
}

// send returns the response if it has that status. Any other becomes an error, in the broker's words.
func (c *adminClient) send(req *http.Request, status int) (*http.Response, error) {
	req.Header.Set("Authorization", "Bearer "+c.key)
	resp, err := c.http.Do(req)
	if err != nil {
		return nil, fmt.Errorf("cannot reach the broker at %s; is it running? %w", c.url, errors.Unwrap(err))
	}
	if resp.StatusCode != status {
		defer resp.Body.Close()
		text, _ := io.ReadAll(io.LimitReader(resp.Body, 1<<10))
		err := errors.New(cmp.Or(strings.TrimSpace(string(text)), resp.Status))
		if c.named && resp.StatusCode == http.StatusUnauthorized {
			return nil, revokedError{err}
		}
		return nil, err
	}
	return resp, nil
}

// revokedError says that the broker does not know a named operator's key.
type revokedError struct{ error }

// callAdmin is for the commands that make one call.
func (p *program) callAdmin(ctx context.Context, method, path string, body, reply any) error {
	c, err := p.admin()
	if err != nil {
		return err
	}
	return c.call(ctx, method, path, body, reply)
}
