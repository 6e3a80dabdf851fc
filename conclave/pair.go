package conclave

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"wardgate/internal/api"
	"wardgate/internal/wire"
)

const (
	redeemTimeout = 30 * time.Second
	maxRedeemed   = 4 << 10
)

// Pairing is a request to trade a one-time code for a config.
type Pairing struct {
	Server, CAFile, Code string
	Config               string // the file to create
}

// Pair redeems the code, writes the config, and returns the conclave's name. It overwrites nothing.
func Pair(ctx context.Context, p Pairing) (name string, err error) {
	server, err := linkURL(p.Server)
	if err != nil {
		return "", err
	}
	if p.CAFile != "" {
		if p.CAFile, err = filepath.Abs(p.CAFile); err != nil {
			return "", err
		}
	}
	// The file comes first, so that a code is not spent on a config that cannot be saved.
	file, err := createPrivate(p.Config)
	if errors.Is(err, os.ErrPermission) {
		return "", fmt.Errorf("%w; the code is unused, so run this as root, or name another file with --config", err)
	} else if err != nil {
		return "", err
	}
	defer func() {
		err = errors.Join(err, file.Close())
		if err != nil {
			os.Remove(p.Config)
		}
	}()
	base := "http" + strings.TrimSuffix(strings.TrimPrefix(server, "ws"), wire.Path)
	id, err := api.Redeem{Code: p.Code, Kind: "conclave"}.Send(func(body io.Reader) ([]byte, error) {
		return p.post(ctx, base+api.RedeemPath, body)
	})
	if err != nil {
		return "", err
	}
	config := map[string]string{"server": server, "name": id.Name, "key": id.Key}
	if p.CAFile != "" {
		config["ca_file"] = p.CAFile
	}
	if err := yaml.NewEncoder(file).Encode(config); err != nil {
		return "", err
	}
	return id.Name, file.Sync()
}

func createPrivate(path string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, os.ErrExist) {
		return nil, fmt.Errorf("%s exists already; move it away, or name another file with --config", path)
	}
	return file, err
}

// post sends body to the broker, and returns its answer if that is a success.
func (p Pairing) post(ctx context.Context, url string, body io.Reader) ([]byte, error) {
	trust, err := tlsConfig(p.CAFile)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, redeemTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, body)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	// A bare transport follows no redirect and uses no proxy, so the code goes only where it was sent.
	resp, err := (&http.Transport{TLSClientConfig: trust, DisableKeepAlives: true}).RoundTrip(req)
	if err != nil {
		return nil, fmt.Errorf("reaching the broker: %w", err)
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(resp.Body, maxRedeemed))
	if err != nil {
		return nil, fmt.Errorf("reading the broker's answer: %w", err)
	}
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the broker answered %s: %q", resp.Status, bytes.TrimSpace(answer))
	}
	return answer, nil
}
