package adapter

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"wardgate/internal/api"
	"wardgate/internal/broker/httpio"
	"wardgate/internal/conffile"
	"wardgate/shell/format"
)

const (
	// MaxCommand is the longest command, with its cwd, in bytes.
	MaxCommand = 64 << 10
	// MaxOutput is how much is kept of each of a command's stdout and stderr, in bytes.
	MaxOutput = 10 << 20
	// killGrace is how long a host gets to act on SIGKILL before its connection is closed.
	killGrace = time.Second
)

// SSHSpec is an endpoint's `ssh` block.
type SSHSpec struct {
	Host               string `yaml:"host" json:"host" doc:"The host's name or address."`
	Port               int    `yaml:"port" json:"port,omitempty" doc:"Default 22."`
	Username           string `yaml:"username" json:"username" doc:"The account whose shell runs the commands."`
	KnownHost          string `yaml:"known_host" json:"known_host,omitempty" doc:"The host's key, as a line of known_hosts."`
	KnownHostsFile     string `yaml:"known_hosts_file" json:"known_hosts_file,omitempty" doc:"A known_hosts file. It wins over known_host."`
	InsecureSkipVerify bool   `yaml:"insecure_skip_verify" json:"insecure_skip_verify,omitempty" doc:"Do not check the host's key. It wins over both."`
	MaxSessions        int    `yaml:"max_sessions" json:"max_sessions,omitempty" doc:"Commands at once; more wait. Default 5."`
	TimeoutSecs        int    `yaml:"timeout_secs" json:"timeout_secs,omitempty" doc:"Seconds that a command may take. Default: the endpoint's timeout."`
}

type remote struct {
	*pool[*sshConn]
	address  string // host:port
	config   ssh.ClientConfig
	timeout  time.Duration
	unusable error
}

// NewSSH returns the upstream of an endpoint that runs commands on another host.
func NewSSH(settings Settings, spec SSHSpec) (Upstream, error) {
	if settings.URL != "" {
		return nil, conffile.At(errors.New("the ssh adapter takes ssh.host instead"), "upstream")
	}
	if err := spec.check(); err != nil {
		return nil, conffile.At(err, "ssh")
	}
	r := &remote{
		address: net.JoinHostPort(spec.Host, strconv.Itoa(cmp.Or(spec.Port, 22))),
		config:  ssh.ClientConfig{User: spec.Username},
		timeout: cmp.Or(time.Duration(spec.TimeoutSecs)*time.Second, settings.Timeout),
	}
	r.pool = newPool(cmp.Or(spec.MaxSessions, defaultConns), defaultIdle, r.signIn)
	r.unusable = cmp.Or(r.useKey(settings.Credential), r.trust(spec))
	return r, nil
}

func (s SSHSpec) check() error {
	switch {
	case s.Host == "" || s.Username == "":
		return errors.New("needs host and username")
	case s.Port < 0 || s.Port > 65535:
		return conffile.At(errors.New("want a number from 1 to 65535"), "port")
	case s.KnownHost == "" && s.KnownHostsFile == "" && !s.InsecureSkipVerify:
		return errors.New("needs known_host or known_hosts_file; ssh-keyscan HOST prints the line")
	}
	return cmp.Or(
		conffile.At(conffile.NotNegative(int64(s.MaxSessions)), "max_sessions"),
		conffile.At(conffile.NotNegative(int64(s.TimeoutSecs)), "timeout_secs"),
	)
}

func (r *remote) useKey(pem string) error {
	signer, err := ssh.ParsePrivateKey([]byte(pem))
	if err != nil {
		return conffile.At(fmt.Errorf("its value is not a private key without a passphrase (%w)", err),
			"auth", "credential_env")
	}
	r.config.Auth = []ssh.AuthMethod{ssh.PublicKeys(signer)}
	return nil
}

func (r *remote) Address() string { return "ssh://" + r.config.User + "@" + r.address }

func (r *remote) Unusable() error { return r.unusable }

func (r *remote) signIn(ctx context.Context) (*sshConn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", r.address)
	if err != nil {
		return nil, failed(err, "the SSH host could not be reached")
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	link, channels, requests, err := ssh.NewClientConn(conn, r.address, &r.config)
	if err != nil {
		return nil, failed(err, "the broker does not trust the SSH host's key, or could not sign in")
	}
	return newSSHConn(ssh.NewClient(link, channels, requests)), nil
}

func (r *remote) Prepare(req Request) (*Call, error) {
	if req.Method != http.MethodPost || req.Path != "/exec" {
		return nil, noRoute(req, "POST /exec")
	}
	var args struct {
		Command string  `json:"command"`
		Cwd     string  `json:"cwd"`
		Timeout float64 `json:"timeout"`
	}
	if err := readJSON(req.Body, &args); err != nil {
		return nil, err
	}
	switch {
	case strings.TrimSpace(args.Command) == "":
		return nil, api.Usage.Errorf(`command is required, as in {"command": "uptime"}`)
	case len(args.Command)+len(args.Cwd) > MaxCommand:
		return nil, api.TooLarge.Errorf("refused: the command is longer than %d KiB", MaxCommand>>10)
	case strings.Contains(args.Command+args.Cwd, "\x00"):
		return nil, api.Usage.Errorf("command and cwd cannot hold a NUL")
	case args.Timeout < 0:
		return nil, api.Usage.Errorf("timeout is a number of seconds, and cannot be negative")
	}
	script := changeTo(args.Cwd) + args.Command
	call := &Call{Summary: script, Content: func() string { return script }, Sends: script, Timeout: r.timeout}
	if args.Timeout > 0 && args.Timeout < r.timeout.Seconds() {
		call.Timeout = time.Duration(args.Timeout * float64(time.Second))
	}
	call.Do = func(ctx context.Context) (Reply, error) {
		return r.use(ctx, func(client *sshConn) (Reply, error) { return run(ctx, client, script) })
	}
	return call, nil
}

// changeTo returns the shell text that enters dir, or else ends the script. A session starts in the home folder.
func changeTo(dir string) string {
	if dir == "" || dir == "~" {
		return ""
	}
	if !path.IsAbs(dir) {
		dir = "./" + strings.TrimPrefix(dir, "~/") // so it is no option, and CDPATH is not searched
	}
	return "cd " + format.POSIX(dir) + " || exit; "
}

func run(ctx context.Context, client *sshConn, script string) (Reply, error) {
	defer context.AfterFunc(ctx, func() { time.AfterFunc(killGrace, func() { client.Close() }) })()
	session, err := client.session()
	if err != nil {
		return nil, droppedError{err}
	}
	client.openSpare()
	defer session.Close()
	stdout, stderr := capped{room: roomOf(ctx)}, capped{room: roomOf(ctx)}
	session.Stdout, session.Stderr = &stdout, &stderr
	if err = session.Start(script); err == nil {
		defer context.AfterFunc(ctx, func() { _ = session.Signal(ssh.SIGKILL) })() // closing is the next resort
		err = session.Wait()
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	result := commandResult{Truncated: stdout.cut || stderr.cut}
	if exit, ok := errors.AsType[*ssh.ExitError](err); ok {
		result.ExitCode = exit.ExitStatus()
	} else if err != nil {
		return nil, failed(err, "the SSH session broke off, and the command may have run; look before you repeat it")
	}
	return func(filter Filter) any {
		long := slices.Concat(stdout.filtered("stdout", filter), stderr.filtered("stderr", filter))
		return httpio.Object{Long: long, Rest: result}
	}, nil
}

type commandResult struct {
	ExitCode  int  `json:"exit_code"`
	Truncated bool `json:"truncated,omitempty"`
}

// capped keeps the first MaxOutput bytes of a stream.
type capped struct {
	kept []byte
	cut  bool
	room func() error
}

func (c *capped) Write(p []byte) (int, error) {
	if len(c.kept)+len(p) > largeReply {
		if err := c.room(); err != nil {
			return 0, err
		}
	}
	room := MaxOutput - len(c.kept)
	c.kept = append(c.kept, p[:min(len(p), room)]...)
	c.cut = c.cut || len(p) > room
	return len(p), nil
}

// filtered returns the stream as text, and also as bytes if a JSON string cannot hold it.
func (c *capped) filtered(name string, filter Filter) []httpio.Member {
	if c.cut {
		// The filter would not know half of a secret, so the last word goes too.
		const longestWord = 4 << 10
		tail := MaxOutput - longestWord
		c.kept = c.kept[:tail+bytes.LastIndexAny(c.kept[tail:], " \n")+1]
	}
	text := string(c.kept)
	c.kept = nil
	return httpio.OutputMembers(name, strings.NewReader(filter.Text(text)))
}
