package conclave

import (
	"bytes"
	"context"
	"encoding/json"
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
		if err = errors.Join(err, file.Close()); err != nil {
			os.Remove(p.Config)
		}
	}()
	id, err := p.redeem(ctx, "http"+strings.TrimSuffix(strings.TrimPrefix(server, "ws"), wire.Path)+api.RedeemPath)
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

func (p Pairing) redeem(ctx context.Context, url string) (id api.Paired, err error) {
	trust, err := tlsConfig(p.CAFile)
	if err != nil {
		return id, err
	}
	ctx, cancel := context.WithTimeout(ctx, redeemTimeout)
	defer cancel()
	body, err := json.Marshal(api.Redeem{Code: p.Code, Kind: "conclave"})
	if err != nil {
		return id, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return id, err
	}
	req.Header.Set("Content-Type", "application/json")
	// A bare transport follows no redirect and uses no proxy, so the code goes only where it was sent.
	resp, err := (&http.Transport{TLSClientConfig: trust, DisableKeepAlives: true}).RoundTrip(req)
	if err != nil {
		return id, fmt.Errorf("reaching the broker: %w", err)
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(resp.Body, maxRedeemed))
	if err != nil {
		return id, fmt.Errorf("reading the broker's answer: %w", err)
	}
	if resp.StatusCode != http.StatusOK {
		return id, fmt.Errorf("the broker answered %s: %q", resp.Status, bytes.TrimSpace(answer))
	}
	if json.Unmarshal(answer, &id) != nil || id.Name == "" || id.Key == "" {
		return id, errors.New("the server's answer holds no name and key; is it the broker?")
	}
	if id.Kind != "conclave" {
		return id, fmt.Errorf("that code was for the %s %q, not for a conclave; ask for a new one", id.Kind, id.Name)
	}
	return id, nil
}
