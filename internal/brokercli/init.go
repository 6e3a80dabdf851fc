package brokercli

import (
	"bufio"
	"crypto/rand"
	"embed"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"text/template"

	"golang.org/x/term"
	"mvdan.cc/sh/v3/syntax"

	"wardgate/internal/broker/config"
	"wardgate/internal/conffile"
	"wardgate/policy"
	"wardgate/policy/paths"
)

//go:embed starter
var starterFiles embed.FS

type initCmd struct {
	SecurityTier policy.Tier `default:"balanced" enum:"dangerous,permissive,balanced,strict,paranoid" placeholder:"TIER" help:"One of ${enum}. Default ${default}."`
	Workspace    string      `placeholder:"DIR" help:"The folder in which the agent works. Default: a new one beside the config."`
	Yes          bool        `short:"y" help:"Do not ask before writing."`
}

// starter fills the templates of the starter folder.
type starter struct {
	Tier                               policy.Tier
	Mode                               policy.Mode
	NoSandbox                          bool
	StartsAgent                        bool
	URL, Workspace, Conclave           string
	AdminKey, AgentKey, ConclaveKey    string
	Config, Env, DaemonFile, AgentFile string
	CLIConfig                          string   // where wardgate-cli reads its config
	Flags                              []string // that later commands need to find these files
}

type newFile struct{ path, template string }

func (c *initCmd) Run(p *program) error {
	s, err := c.starter(p)
	if err != nil {
		return err
	}
	files := []newFile{{s.Config, "config.yaml"}, {s.Env, "env"}, {s.DaemonFile, "conclave.yaml"},
		{s.AgentFile, "cli.yaml"}}
	for _, f := range files {
		if _, err := os.Lstat(f.path); err == nil {
			return fmt.Errorf("%s exists, and init overwrites nothing; run it in another folder, "+
				"or use wardgate agent add and wardgate conclave add", f.path)
		}
		if within(s.Workspace, f.path) {
			return fmt.Errorf("the workspace would hold %s, where the agent could read its keys; run init outside %s",
				f.path, s.Workspace)
		}
	}
	if !c.Yes && !p.confirm(fmt.Sprintf("Write a %s config for the workspace %s?", s.Tier, s.Workspace)) {
		return errors.New("nothing was written")
	}
	if err := s.write(files); err != nil {
		return err
	}
	next, err := s.render("next.txt")
	p.printf("%s", next)
	return err
}

func (c *initCmd) starter(p *program) (_ *starter, err error) {
	dir := filepath.Dir(p.Config)
	s := &starter{
		Tier:        c.SecurityTier,
		URL:         "http://" + config.DefaultListen,
		Conclave:    "code",
		AdminKey:    newKey(),
		AgentKey:    newKey(),
		ConclaveKey: newKey(),
		Config:      p.Config,
		Env:         p.Env,
		DaemonFile:  filepath.Join(dir, "conclave.yaml"),
		AgentFile:   filepath.Join(dir, "cli.yaml"),
		CLIConfig:   p.cliConfig,
	}
	if p.Config != defaultConfig {
		s.Flags = append(s.Flags, "-config", p.Config)
	}
	if p.Env != conffile.DefaultEnv {
		s.Flags = append(s.Flags, "-env", p.Env)
	}
	s.Workspace = c.Workspace
	if s.Workspace == "" {
		s.Workspace = filepath.Join(dir, "workspace")
	}
	s.Workspace, err = filepath.Abs(s.Workspace)
	return s, err
}

// write creates all of the files or none.
func (s *starter) write(files []newFile) error {
	for i, f := range files {
		text, err := s.render(f.template)
		if err == nil && f.path == s.Config {
			_, err = config.InspectText(f.path, []byte(text), noVariables)
		}
		if err == nil {
			err = createPrivate(f.path, text)
		}
		if err != nil {
			for _, written := range files[:i] {
				os.Remove(written.path)
			}
			return err
		}
	}
	return os.MkdirAll(s.Workspace, 0o755)
}

// SocketURL is where a daemon connects.
func (s *starter) SocketURL() string {
	return "ws" + strings.TrimPrefix(s.URL, "http") + "/conclaves/ws"
}

// NeedsRoot reports whether wardgate-cli's config lies outside the home of a user who is not root.
func (s *starter) NeedsRoot() bool {
	home, err := os.UserHomeDir()
	return os.Geteuid() != 0 && (err != nil || !within(home, filepath.Dir(s.CLIConfig)))
}

func (s *starter) render(name string) (string, error) {
	quoters := template.FuncMap{
		"yaml": yamlText,
		"dir":  filepath.Dir,
		"sh":   func(word string) (string, error) { return syntax.Quote(word, syntax.LangBash) },
	}
	t, err := template.New(name).Funcs(quoters).ParseFS(starterFiles, "starter/"+name)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	err = t.Execute(&text, s)
	return text.String(), err
}

// yamlText quotes s for YAML, of which JSON is a subset.
func yamlText(s string) (string, error) {
	quoted, err := json.Marshal(s)
	return string(quoted), err
}

func newKey() string {
	key := make([]byte, 32)
	rand.Read(key)
	return hex.EncodeToString(key)
}

// within reports whether file, which need not exist, would be inside dir once symlinks are followed.
func within(dir, file string) bool {
	return paths.Within(realPath(file), realPath(dir))
}

// realPath is the absolute form of path, with the symlinks of the part that exists resolved.
func realPath(path string) string {
	path, _ = filepath.Abs(path)
	if resolved, err := paths.Resolve(path); err == nil {
		return resolved
	}
	return path
}

// terminal returns the descriptor of a stream, and whether that is a terminal.
func terminal(stream any) (fd int, ok bool) {
	file, ok := stream.(*os.File)
	if !ok {
		return 0, false
	}
	fd = int(file.Fd())
	return fd, term.IsTerminal(fd)
}

// confirm asks the person at the terminal. With nobody there the answer is yes, so use it only for what harms nothing.
func (p *program) confirm(question string) bool {
	if _, ok := terminal(p.stdin); !ok {
		return true
	}
	fmt.Fprintf(p.stderr, "%s [Y/n] ", question)
	answer, err := bufio.NewReader(p.stdin).ReadString('\n')
	return err == nil && strings.HasPrefix("yes", strings.ToLower(strings.TrimSpace(answer)))
}
