package sandbox

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// maxGitConfig bounds the listing of a repository's settings.
const maxGitConfig = 1 << 20

// gitAlways holds for every hardened git. Submodules have settings of their own, so git is kept
// from entering them.
const gitAlways = `core.hooksPath=/dev/null core.fsmonitor=false core.alternateRefsCommand=true
	gc.auto=0 maintenance.auto=false submodule.recurse=false fetch.recurseSubmodules=no push.recurseSubmodules=no
	diff.submodule=short diff.ignoreSubmodules=dirty status.submoduleSummary=false`

// gitSetting is one line of a git config.
type gitSetting struct {
	key, value string
	trusted    bool // from the system's config or the environment, which no command can write
}

// gitCall is a command line that runs git, perhaps through a wrapper such as timeout.
type gitCall struct {
	argv     []string
	git, sub int // the indexes of git and of its subcommand; sub may be len(argv)
}

// hardenGit overrides each setting by which a repository, or the agent's HOME, names a program.
func (s *server) hardenGit(cmd *command) error {
	call, found := parseGitCall(cmd.Argv)
	var settings []gitSetting
	if found {
		var err error
		if settings, err = s.gitSettings(cmd, call); err != nil {
			return err
		}
	}
	protocols, options := call.transport(settings)
	if options = append(options, call.safeOptions()...); len(options) > 0 {
		cmd.Argv = slices.Insert(cmd.Argv, call.sub+1, options...)
	}
	cmd.Env = mergeEnv(cmd.Env, gitConfigEnv(cmd.Env, gitOverrides(settings)), []string{
		"GIT_ALLOW_PROTOCOL=" + protocols, "GIT_PROXY_COMMAND=", "GIT_SEQUENCE_EDITOR=false", "GIT_OPTIONAL_LOCKS=0",
	})
	return nil
}

func parseGitCall(argv []string) (gitCall, bool) {
	git := slices.IndexFunc(argv, func(word string) bool { return filepath.Base(word) == "git" })
	if git < 0 {
		return gitCall{}, false
	}
	takeValue := []string{"-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env", "--attr-source"}
	sub := git + 1
	for sub < len(argv) && strings.HasPrefix(argv[sub], "-") {
		if slices.Contains(takeValue, argv[sub]) {
			sub++
		}
		sub++
	}
	return gitCall{argv: argv, git: git, sub: min(sub, len(argv))}, sub < len(argv)
}

func (c gitCall) subcommand() string {
	if c.sub >= len(c.argv) {
		return ""
	}
	return c.argv[c.sub]
}

// safeOptions turn off what no setting can.
func (c gitCall) safeOptions() []string {
	switch c.subcommand() {
	case "status", "diff-files", "diff-index":
		return []string{"--ignore-submodules=dirty"}
	case "diff":
		return []string{"--ignore-submodules=dirty", "--no-ext-diff"}
	}
	return nil
}

// transport returns the protocols that git may use, and options to go with them. A repository on
// this machine is served by a second git, which takes no setting from the first.
func (c gitCall) transport(settings []gitSetting) (protocols string, options []string) {
	const remote = "http:https:ssh:git"
	if slices.ContainsFunc(settings, func(s gitSetting) bool {
		return !s.trusted && (strings.HasSuffix(s.key, ".uploadpack") || s.key == "uploadpack.packobjectshook")
	}) {
		return remote, nil
	}
	switch sub := c.subcommand(); {
	case sub == "push" && c.pushesLocally(settings):
		return "file", []string{"--receive-pack=git -c " + strings.Join(strings.Fields(gitAlways), " -c ") +
			" -c receive.denyCurrentBranch=refuse receive-pack"}
	case slices.Contains([]string{"fetch", "pull", "clone", "ls-remote"}, sub):
		return remote + ":file", nil
	}
	return remote, nil
}

// pushesLocally guesses. A wrong guess makes git refuse the protocol.
func (c gitCall) pushesLocally(settings []gitSetting) bool {
	target, args := "origin", c.argv[c.sub+1:]
	if i := slices.IndexFunc(args, func(word string) bool { return !strings.HasPrefix(word, "-") }); i >= 0 {
		target = args[i]
	}
	url := target
	for _, s := range settings {
		if s.key == "remote."+target+".url" {
			url = s.value
		}
	}
	return strings.HasPrefix(url, "file://") || !strings.Contains(url, ":")
}

// gitSettings asks git, in the worker, for the settings that the call would see.
func (s *server) gitSettings(cmd *command, call gitCall) ([]gitSetting, error) {
	// GIT_CONFIG would make `git config`, alone, read another file.
	list := command{Dir: cmd.Dir, Env: slices.DeleteFunc(slices.Clone(cmd.Env), func(variable string) bool {
		return strings.HasPrefix(variable, "GIT_CONFIG=")
	})}
	list.Argv = slices.Concat(call.argv[call.git:call.sub], []string{"config", "--list", "--null", "--show-scope"})
	var err error
	if list.Path, _, err = s.setup.Programs.locate("git", cmd.Dir); err != nil {
		return nil, err
	}
	text, err := s.output(&list)
	if err != nil {
		return nil, fmt.Errorf("reading git's settings: %w", err)
	}
	var settings []gitSetting
	for fields := strings.Split(text, "\x00"); len(fields) >= 2; fields = fields[2:] {
		key, value, _ := strings.Cut(fields[1], "\n")
		settings = append(settings, gitSetting{key, value, fields[0] == "system" || fields[0] == "command"})
	}
	return settings, nil
}

// output runs cmd and returns its stdout. If it fails, the error holds its stderr.
func (s *server) output(cmd *command) (string, error) {
	stdout, stdoutEnd, err := os.Pipe()
	if err != nil {
		return "", err
	}
	defer stdout.Close()
	stderr, stderrEnd, err := os.Pipe()
	if err != nil {
		stdoutEnd.Close()
		return "", err
	}
	defer stderr.Close()
	exit, complaint := make(chan int, 1), make(chan []byte, 1)
	err = s.reaper.spawn(cmd, []*os.File{os.Stdin, stdoutEnd, stderrEnd}, func(code int, _ bool) { exit <- code })
	closeAll([]*os.File{stdoutEnd, stderrEnd})
	if err != nil {
		return "", err
	}
	go func() {
		text, _ := io.ReadAll(io.LimitReader(stderr, maxGitConfig)) // it only words the error
		stderr.Close()
		complaint <- text
	}()
	text, err := io.ReadAll(io.LimitReader(stdout, maxGitConfig+1))
	if len(text) > maxGitConfig {
		return "", fmt.Errorf("they are over %d bytes", maxGitConfig)
	}
	if code := <-exit; code != 0 {
		return "", fmt.Errorf("exit code %d: %s", code, strings.TrimSpace(string(<-complaint)))
	}
	return string(text), err
}

// gitOverrides gives each untrusted setting that names a program a harmless value, and then
// restores the trusted ones.
func gitOverrides(settings []gitSetting) []gitSetting {
	var overrides, trusted []gitSetting
	for _, s := range settings {
		value, starts := harmlessGitValue(s.key)
		if starts && s.trusted {
			trusted = append(trusted, s)
		} else if starts {
			overrides = append(overrides, gitSetting{key: s.key, value: value})
		}
	}
	if len(overrides) > 0 {
		overrides = append(overrides, trusted...)
	}
	for pair := range strings.FieldsSeq(gitAlways) {
		key, value, _ := strings.Cut(pair, "=")
		overrides = append(overrides, gitSetting{key: key, value: value})
	}
	return overrides
}

// harmlessGitValue reports whether key can name a program, and what to put in its place.
func harmlessGitValue(key string) (string, bool) {
	section, _, _ := strings.Cut(key, ".")
	name := key[strings.LastIndex(key, ".")+1:]
	switch {
	case key == "core.sshcommand":
		return "ssh", true
	case name == "textconv":
		return "cat", true
	case section == "filter" && name == "required":
		return "false", true
	case section == "filter", section == "alias", name == "helper", name == "askpass", name == "smtpserver":
		return "", true
	case section == "submodule" && name == "update":
		return "checkout", true
	case section == "hook" && name == "command":
		return "true", true
	case key == "diff.external", name == "driver", name == "program", name == "tunnel", key == "gc.recentobjectshook",
		strings.HasSuffix(name, "cmd"), strings.HasSuffix(name, "command"), name == "difffilter",
		name == "path" && slices.Contains([]string{"man", "browser", "difftool", "mergetool"}, section):
		return "false", true
	}
	return "", false
}

// gitConfigEnv returns the variables that add settings to those which env already passes to git.
func gitConfigEnv(env []string, settings []gitSetting) []string {
	count := 0
	for _, variable := range env {
		if value, ok := strings.CutPrefix(variable, "GIT_CONFIG_COUNT="); ok {
			count, _ = strconv.Atoi(value) // git refuses any other text
		}
	}
	var added []string
	for _, s := range settings {
		added = append(added, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", count, s.key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", count, s.value))
		count++
	}
	return append(added, "GIT_CONFIG_COUNT="+strconv.Itoa(count))
}
