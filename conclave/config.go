package conclave

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"wardgate/conclave/sandbox"
	"wardgate/internal/api"
	"wardgate/internal/conffile"
	"wardgate/internal/wire"
)

// DefaultConfig is where the daemon looks for its config, as wardgate-exec did.
const DefaultConfig = "/etc/wardgate-exec/config.yaml"

const (
	defaultTimeout      = time.Hour
	defaultDrainTimeout = 30 * time.Second
	defaultMaxOutput    = 1 << 30
)

// Config is the daemon's config: a ceiling that a broker can narrow and not widen. Zero values take their defaults.
type Config struct {
	Server conffile.List `yaml:"server" json:"server" doc:"The broker's URL, or a list of them. The daemon connects to each."`
	Name   string        `yaml:"name" json:"name" doc:"The conclave's name at the broker."`
	Key    string        `yaml:"key" json:"key,omitempty" doc:"The conclave's key. It wins over key_env."`
	KeyEnv string        `yaml:"key_env" json:"key_env,omitempty" doc:"The variable that holds the key."`
	CAFile string        `yaml:"ca_file" json:"ca_file,omitempty" doc:"PEM certificates to trust beside the system's."`

	WorkingDir string `yaml:"working_dir" also:"cwd" json:"working_dir,omitempty" doc:"The workspace where the broker gives no cwd, and the folder in which its cwd must lie. It may hold {agent}."`
	StateDir   string `yaml:"state_dir" json:"state_dir,omitempty" doc:"Holds each agent's HOME and TMPDIR, the checkpoints, and the private workspace. Default: below /var/lib for root, else ~/.local/state."`
	CLIsDir    string `yaml:"clis_dir" json:"clis_dir,omitempty" doc:"A folder of JSON files that add to the CLI registry."`

	Timeout        time.Duration `yaml:"timeout" json:"timeout,omitempty" doc:"The longest that any command may take. Default: 1h, and 24h for a job."`
	DrainTimeout   time.Duration `yaml:"drain_timeout" json:"drain_timeout,omitempty" doc:"How long running commands may go on after SIGTERM. Default 30s."`
	MaxInputBytes  int64         `yaml:"max_input_bytes" json:"max_input_bytes,omitempty" doc:"The most stdin, or content for a file, that an action may have. Default 1 GiB."`
	MaxOutputBytes int64         `yaml:"max_output_bytes" json:"max_output_bytes,omitempty" doc:"The most stdout and stderr together before output is cut. Default 1 GiB."`
	AllowedBins    []string      `yaml:"allowed_bins" json:"allowed_bins,omitempty" doc:"The only programs that a line may start, by bare name or absolute path. Default: all."`

	Sandbox     Sandbox     `yaml:"sandbox" json:"sandbox,omitzero" doc:"How commands are confined."`
	Filesystem  Filesystem  `yaml:"filesystem" json:"filesystem,omitzero" doc:"The folders that agents may use."`
	Checkpoints Checkpoints `yaml:"checkpoints" json:"checkpoints,omitzero" doc:"How much is kept for undo."`

	// Secrets are files that no command may be able to read. Load adds the config, if it holds the key.
	Secrets []string `yaml:"-" json:"-"`
	// Trusted are files that no command may be able to change, since the next start would obey them.
	// Load adds the config, the files that it names, and the program itself.
	Trusted []string `yaml:"-" json:"-"`
}

// Sandbox is the sandbox section of a Config.
type Sandbox struct {
	sandbox.Spec    `yaml:",inline"`
	AllowedCommands []string      `yaml:"allowed_commands" json:"allowed_commands,omitempty" doc:"Another spelling of allowed_bins."`
	Network         *bool         `yaml:"network" json:"network,omitempty" doc:"false keeps every command off the network, whatever the broker says. Default true."`
	Timeout         time.Duration `yaml:"timeout" json:"timeout,omitempty" doc:"Stands in for the top-level timeout where that is not set."`
}

// Checkpoints is the checkpoints section of a Config.
type Checkpoints struct {
	MaxBytes int64         `yaml:"max_bytes" json:"max_bytes,omitempty" doc:"The most that the checkpoints of one write root may hold, its present files included. Default 20 GiB."`
	MaxAge   time.Duration `yaml:"max_age" json:"max_age,omitempty" doc:"How long an action can be undone. Default 168h."`
}

// Filesystem is the filesystem section of a Config.
type Filesystem struct {
	AllowRead  *bool    `yaml:"allow_read" json:"allow_read,omitempty" doc:"false turns off the tools that read, and leaves commands with no roots. Default true."`
	AllowWrite *bool    `yaml:"allow_write" json:"allow_write,omitempty" doc:"false makes every root read-only. Default true."`
	ReadRoots  []string `yaml:"read_roots" json:"read_roots,omitempty" doc:"Folders that may be read. Default: the workspace."`
	WriteRoots []string `yaml:"write_roots" json:"write_roots,omitempty" doc:"Folders that may be read and written. Default: the workspace, unless a read root holds it."`
}

// Load reads and checks a config file. lookupEnv finds the variable that key_env names.
func Load(path string, lookupEnv conffile.Lookup) (Config, error) {
	var c Config
	file, err := conffile.Load(path, &c)
	if err != nil {
		return Config{}, err
	}
	program, _ := os.Executable() // one that cannot be found has been replaced already
	trusted := []string{path, c.CAFile, c.CLIsDir, program}
	c.Trusted = slices.DeleteFunc(trusted, func(path string) bool { return path == "" })
	if c.Key != "" {
		c.Secrets = []string{path}
	} else if c.KeyEnv != "" {
		c.Key, _ = lookupEnv(c.KeyEnv)
	}
	c.Key = strings.TrimSpace(c.Key) // a key that came from a file often ends in a newline
	return c, file.Locate(c.check())
}

func (c Config) check() error {
	_, serversErr := c.targets()
	_, foldersErr := newCeiling(c)
	return cmp.Or(
		c.checkIdentity(),
		serversErr,
		foldersErr,
		c.checkPrograms(),
		conffile.At(conffile.NotNegative(c.Timeout), "timeout"),
		conffile.At(conffile.NotNegative(c.DrainTimeout), "drain_timeout"),
		conffile.At(conffile.NotNegative(c.MaxInputBytes), "max_input_bytes"),
		conffile.At(conffile.NotNegative(c.MaxOutputBytes), "max_output_bytes"),
		conffile.At(conffile.NotNegative(c.Sandbox.Timeout), "sandbox", "timeout"),
		conffile.At(conffile.NotNegative(c.Checkpoints.MaxBytes), "checkpoints", "max_bytes"),
		conffile.At(conffile.NotNegative(c.Checkpoints.MaxAge), "checkpoints", "max_age"),
		conffile.At(c.Sandbox.Validate(), "sandbox"),
	)
}

func (c Config) checkIdentity() error {
	switch {
	case c.Name == "" || strings.ContainsFunc(c.Name, unicode.IsControl):
		return conffile.At(errors.New("required, on one line: the conclave's name at the broker"), "name")
	case c.Key == "" && c.KeyEnv != "":
		return conffile.At(fmt.Errorf("the variable %s is empty or not set", c.KeyEnv), "key_env")
	case c.Key == "" || strings.ContainsFunc(c.Key, unicode.IsControl):
		return conffile.At(errors.New("required, on one line, unless key_env names a variable that holds it"), "key")
	}
	return nil
}

// targets lists the brokers to connect to.
func (c Config) targets() (targets []wire.Target, err error) {
	if len(c.Server) == 0 {
		err := errors.New("required: the broker's URL, such as wss://broker.example.com" + wire.Path)
		return nil, conffile.At(err, "server")
	}
	for i, server := range c.Server {
		target := wire.Target{Name: c.Name, Key: c.Key}
		target.URL, err = linkURL(server)
		if err == nil && slices.Contains(targets, target) {
			err = fmt.Errorf("%s is listed twice", target.URL)
		}
		if err != nil {
			return nil, conffile.At(err, "server", i)
		}
		targets = append(targets, target)
	}
	trust, err := tlsConfig(c.CAFile)
	for i := range targets {
		targets[i].TLS = trust
	}
	return targets, conffile.At(err, "ca_file")
}

// linkURL takes the broker's address as wardgate-exec or as wardgate-cli has it, and returns the WebSocket URL.
func linkURL(server string) (string, error) {
	u, err := url.Parse(server)
	schemes := []string{"ws", "wss", "http", "https"}
	if err != nil || u.Host == "" || u.User != nil || u.RawQuery != "" || !slices.Contains(schemes, u.Scheme) {
		return "", errors.New("not a ws, wss, http or https URL with a host, and with no user or query")
	}
	prefix := strings.TrimSuffix(strings.TrimRight(u.EscapedPath(), "/"), wire.Path)
	return strings.Replace(u.Scheme, "http", "ws", 1) + "://" + u.Host + prefix + wire.Path, nil
}

// tlsConfig trusts the system's roots, and those in caFile if it is set.
func tlsConfig(caFile string) (*tls.Config, error) {
	if caFile == "" {
		return &tls.Config{}, nil
	}
	pem, err := conffile.ReadText(caFile)
	if err != nil {
		return nil, err
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no PEM certificate", caFile)
	}
	return &tls.Config{RootCAs: roots}, nil
}

func (c Config) checkPrograms() error {
	if len(c.AllowedBins) > 0 && len(c.Sandbox.AllowedCommands) > 0 {
		err := errors.New("this is another spelling of allowed_bins; keep one of them")
		return conffile.At(err, "sandbox", "allowed_commands")
	}
	return cmp.Or(
		conffile.At(checkBins(c.AllowedBins), "allowed_bins"),
		conffile.At(checkBins(c.Sandbox.AllowedCommands), "sandbox", "allowed_commands"),
	)
}

func checkBins(bins []string) error {
	for i, bin := range bins {
		if bin == "" || strings.Contains(bin, "/") && !filepath.IsAbs(bin) {
			return conffile.At(fmt.Errorf("%q is neither a bare name nor an absolute path", bin), i)
		}
	}
	return nil
}

// withDefaults fills in what is not set, and folds the second spellings into the first.
func (c Config) withDefaults() Config {
	c.Timeout = cmp.Or(c.Timeout, c.Sandbox.Timeout, defaultTimeout)
	c.DrainTimeout = cmp.Or(c.DrainTimeout, defaultDrainTimeout)
	c.MaxInputBytes = cmp.Or(c.MaxInputBytes, api.MaxInput)
	c.MaxOutputBytes = cmp.Or(c.MaxOutputBytes, defaultMaxOutput)
	c.AllowedBins = slices.Concat(c.AllowedBins, c.Sandbox.AllowedCommands)
	return c
}

// enabled reads a setting whose default is true.
func enabled(setting *bool) bool { return setting == nil || *setting }
