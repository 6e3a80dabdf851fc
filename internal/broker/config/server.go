package config

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"wardgate/internal/broker/gateway"
	"wardgate/internal/conffile"
)

// DefaultListen is where the broker listens unless server.listen says otherwise.
const DefaultListen = "127.0.0.1:8080"

// Server is the `server` block. In a [Config], its defaults and secrets are filled in.
type Server struct {
	Listen         string            `yaml:"listen" doc:"Address to listen on, as host:port. Default 127.0.0.1:8080."`
	BaseURL        string            `yaml:"base_url" doc:"The broker's address in notification links and for operator commands. Default: from listen."`
	TLS            *TLS              `yaml:"tls" doc:"Serve HTTPS. Without it the broker speaks plain HTTP."`
	AdminKeyEnv    string            `yaml:"admin_key_env" doc:"Variable that holds the admin key."`
	AdminKey       string            `yaml:"admin_key" doc:"The admin key itself, if admin_key_env gives none. With neither, a random key is printed at each start."`
	JWT            *JWT              `yaml:"jwt" doc:"Also accept agents that present a signed token. Its sub is the agent's id, and it must have exp."`
	Seal           *gateway.SealSpec `yaml:"seal" doc:"Let agents carry credentials that only the broker can open."`
	StateDir       string            `yaml:"state_dir" doc:"Folder for the database and the signing key. Default: wardgate-state beside the config."`
	DatabaseURLEnv string            `yaml:"database_url_env" doc:"Variable that holds a PostgreSQL URL, to use in place of SQLite."`
	AuditRetention time.Duration     `yaml:"audit_retention" doc:"Prune audit records older than this, such as 2160h. Default: keep all."`
	ConsoleExec    bool              `yaml:"console_exec" doc:"Let the admin run commands from the console, as any agent."`
	Logging        Logging           `yaml:"logging" doc:"The broker's own log."`
	OTLPEndpoint   string            `yaml:"otlp_endpoint" doc:"URL of an OTLP/HTTP collector that receives traces. Default: none."`
	GrantsFile     string            `yaml:"grants_file" doc:"Not read: grants live in the database. Import the file with wardgate grants import."`

	DatabaseURL string `yaml:"-"`
}

// TLS names the broker's certificate.
type TLS struct {
	CertFile string `yaml:"cert_file" doc:"PEM certificate chain."`
	KeyFile  string `yaml:"key_file" doc:"PEM private key."`
}

// JWT says which tokens identify an agent.
type JWT struct {
	Secret    string `yaml:"secret" doc:"The HMAC secret itself. It wins over secret_env."`
	SecretEnv string `yaml:"secret_env" doc:"Variable that holds the HMAC secret."`
	Issuer    string `yaml:"issuer" doc:"The iss that a token must have."`
	Audience  string `yaml:"audience" doc:"The aud that a token must have. Without it, a token must have none."`
}

// Logging shapes the broker's own log.
type Logging struct {
	Format      string     `yaml:"format" enum:"json,text" doc:"Default: text on a terminal, else json."`
	Level       slog.Level `yaml:"level" doc:"debug, info (the default), warn or error."`
	MaxEntries  int        `yaml:"max_entries" doc:"No effect: the audit log keeps every action."`
	StoreBodies bool       `yaml:"store_bodies" doc:"No effect: records hold the size and digest of a body."`
}

// SetListen replaces the address to listen on, and a BaseURL that followed from it.
func (s *Server) SetListen(address string) {
	derived := s.BaseURL == s.LocalURL()
	s.Listen = address
	if derived {
		s.BaseURL = s.LocalURL()
	}
}

// LocalURL is the address at which a program on the broker's host reaches it.
func (s *Server) LocalURL() string {
	host, port, _ := net.SplitHostPort(s.Listen)
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "localhost"
	}
	if s.TLS != nil {
		return "https://" + net.JoinHostPort(host, port)
	}
	return "http://" + net.JoinHostPort(host, port)
}

// Loopback reports whether only this host can reach the listener.
func (s *Server) Loopback() bool {
	host, _, _ := net.SplitHostPort(s.Listen)
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}

func (b *builder) server(s Server) (Server, error) {
	s.Listen = cmp.Or(s.Listen, DefaultListen)
	if err := cmp.Or(
		conffile.At(checkListen(s.Listen), "listen"),
		conffile.At(checkURL(s.BaseURL), "base_url"),
		conffile.At(checkURL(s.OTLPEndpoint), "otlp_endpoint"),
		conffile.At(conffile.NotNegative(s.AuditRetention), "audit_retention"),
		conffile.At(conffile.OneOf("format", s.Logging.Format, "json", "text"), "logging", "format"),
	); err != nil {
		return s, conffile.At(err, "server")
	}
	if s.TLS != nil && (s.TLS.CertFile == "" || s.TLS.KeyFile == "") {
		return s, conffile.At(errors.New("needs both cert_file and key_file"), "server", "tls")
	}
	if s.JWT != nil && s.JWT.Secret == "" && s.JWT.SecretEnv == "" {
		return s, conffile.At(errors.New("needs secret or secret_env; remove the block to turn tokens off"), "server", "jwt")
	}
	s.BaseURL = strings.TrimRight(cmp.Or(s.BaseURL, s.LocalURL()), "/")
	var err error
	s.StateDir, err = filepath.Abs(cmp.Or(s.StateDir, filepath.Join(filepath.Dir(b.Path), "wardgate-state")))
	if err != nil {
		return s, conffile.At(err, "server", "state_dir")
	}
	b.serverSecrets(&s)
	return s, nil
}

func (b *builder) serverSecrets(s *Server) {
	if fromEnv, _ := b.lookup(s.AdminKeyEnv); fromEnv == "" && s.AdminKey != "" {
		b.claim(b.hold(s.AdminKey), "server", "admin_key")
	} else {
		s.AdminKey = b.key(s.AdminKeyEnv, "server", "admin_key_env")
	}
	if s.JWT != nil {
		if s.JWT.Secret != "" {
			b.claim(b.hold(s.JWT.Secret), "server", "jwt", "secret")
		} else {
			s.JWT.Secret = b.key(s.JWT.SecretEnv, "server", "jwt", "secret_env")
		}
	}
	s.DatabaseURL = b.secret(s.DatabaseURLEnv, "server", "database_url_env")
	b.holdPassword(s.DatabaseURL)
}

func checkListen(address string) error {
	_, port, err := net.SplitHostPort(address)
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil {
		return fmt.Errorf("want host:port, such as %s, found %q", DefaultListen, address)
	}
	return nil
}
