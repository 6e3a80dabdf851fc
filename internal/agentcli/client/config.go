// Package client is the agent's side of the link to the broker. [Open] reads the config that was
// fixed at build time; nothing else chooses where it connects or what it trusts. It enforces no
// policy: an agent with its key and another HTTP client meets the same gate.
package client

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"unicode"

	"wardgate/internal/conffile"
)

// DefaultPath is where wardgate-cli reads its config, unless it was built with another path.
const DefaultPath = "/etc/wardgate-cli/config.yaml"

// Config is wardgate-cli's config file.
type Config struct {
	Server conffile.List `yaml:"server" json:"server" doc:"The broker's URL, or a list of brokers to try in order."`
	Key    string        `yaml:"key" json:"key,omitempty" doc:"The agent's key. It wins over key_env."`
	KeyEnv string        `yaml:"key_env" json:"key_env,omitempty" doc:"The variable that holds the key, in the environment or in the file given by -env."`
	CAFile string        `yaml:"ca_file" json:"ca_file,omitempty" doc:"PEM certificates to trust beside the system's."`
}

// Client talks to one broker at a time.
type Client struct {
	Idle *Idle // if set, actions that follow each other share a connection

	servers []*url.URL
	key     string
	ca      []byte
}

// Open loads the config at path. envFile may supply the key; if it is empty, ./.env is tried.
func Open(path, envFile string) (*Client, error) {
	return open(path, func(config Config) (string, error) { return findKey(config, envFile) })
}

func open(path string, key func(Config) (string, error)) (*Client, error) {
	var config Config
	file, err := conffile.Load(path, &config)
	if errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("there is no config at %s; the operator gets one from wardgate dev, init, "+
			"agent add or pair agent", path)
	} else if err != nil {
		return nil, err
	}
	c := &Client{}
	if err := c.configure(config, key); err != nil {
		return nil, file.Locate(err)
	}
	// Go reads these when it resolves a name or looks for the system's roots.
	for _, name := range []string{"SSL_CERT_FILE", "SSL_CERT_DIR", "GODEBUG", "LOCALDOMAIN", "RES_OPTIONS",
		"HOSTALIASES"} {
		if err := os.Unsetenv(name); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// Server is the first broker's URL.
func (c *Client) Server() *url.URL { return c.servers[0] }

func (c *Client) configure(config Config, key func(Config) (string, error)) (err error) {
	if len(config.Server) == 0 {
		return conffile.At(errors.New("is required, such as http://wardgate:8080"), "server")
	}
	for _, server := range config.Server {
		u, err := url.Parse(server)
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil {
			return conffile.At(errors.New("must be an http or https URL with no user, such as http://wardgate:8080"), "server")
		}
		c.servers = append(c.servers, &url.URL{Scheme: u.Scheme, Host: u.Host})
	}
	if config.CAFile != "" {
		if c.ca, err = os.ReadFile(config.CAFile); err == nil && !x509.NewCertPool().AppendCertsFromPEM(c.ca) {
			err = fmt.Errorf("%s holds no PEM certificate", config.CAFile)
		}
		if err != nil {
			return conffile.At(err, "ca_file")
		}
	}
	c.key, err = key(config)
	if err == nil && strings.ContainsFunc(c.key, unicode.IsControl) {
		return errors.New("the key holds a line break or another control character; remove it")
	}
	return err
}

func findKey(config Config, envFile string) (string, error) {
	if config.Key != "" {
		return config.Key, nil
	}
	if config.KeyEnv == "" {
		return "", conffile.At(errors.New("is empty; set key or key_env"), "key")
	}
	if key := os.Getenv(config.KeyEnv); key != "" {
		return key, nil
	}
	key, err := conffile.ReadVariable(cmp.Or(envFile, conffile.DefaultEnv), config.KeyEnv)
	if key != "" || err != nil && (envFile != "" || !errors.Is(err, os.ErrNotExist)) {
		return key, err
	}
	return "", conffile.At(fmt.Errorf("%s is empty; set it in the environment, or in a file given with -env",
		config.KeyEnv), "key_env")
}
