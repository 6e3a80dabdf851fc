package sandbox

// Git starts programs that a repository names in its settings and hooks. A command with
// [Cmd.HardenGit] must not lend them its rights, and must not silently answer otherwise than in bash.
//
// Where the kernel keeps the command read-only and off the network, those programs run, since they
// gain nothing. Anywhere else each is replaced by one that fails and names the setting or hook.

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"wardgate/policy/catalogue"
	"wardgate/shell/format"
)

// gitSetup is what a worker needs to harden git.
type gitSetup struct {
	Confined bool   // the kernel keeps the worker read-only and off the network
	Reason   string // why a repository's programs may not run, if it is not Confined
	Hooks    string // the folder of stand-in hooks
	TempDir  string
}

func (p *Pool) gitSetup(rights Rights) gitSetup {
	setup := gitSetup{Hooks: p.homes.gitHooks(), TempDir: p.TempDir(rights)}
	if rights.Network {
		setup.Reason = "a program that a repository names may not run with the network"
		return setup
	}
	setup.Reason = "a program that a repository names may not run unless the sandbox keeps it read-only"
	setup.Confined = rights.ReadOnly && p.config.Backend != BackendHost
	return setup
}

// gitCall is one use of git by a command, perhaps through a wrapper such as timeout.
type gitCall struct {
	options    []string // those before the subcommand
	subcommand string
	args       []string // those after it
	dir        string   // empty if a wrapper chooses it while it runs
	env        []string
}

// findGitCalls also reports whether the command may start git in a way that its words do not show.
func findGitCalls(argv []catalogue.Arg, dir string, env []string) (calls []gitCall, hidden bool) {
	name := filepath.Base(argv[0].Text)
	use := catalogue.Look(name, argv[1:])
	if name == "git" && len(use.Rest) > 0 {
		options := argv[1 : len(argv)-len(use.Rest)]
		if slices.ContainsFunc(options, catalogue.Arg.Unchecked) {
			dir = ""
		}
		call := gitCall{
			options:    texts(options),
			subcommand: use.Rest[0].Text,
			args:       texts(use.Rest[1:]),
			dir:        dir,
			env:        env,
		}
		return []gitCall{call}, len(use.Starts) > 0
	}
	hidden = use.Effect != catalogue.Reads
	for _, start := range use.Starts {
		inner, innerHidden := findGitCalls(start.Argv, enter(dir, start.Dirs), mergeEnv(env, texts(start.Env)))
		calls = append(calls, inner...)
		hidden = hidden || innerHidden
	}
	return calls, hidden
}

// enter returns the folder to which a wrapper's options lead from dir, or "" if that is not known.
func enter(dir string, steps []catalogue.Arg) string {
	for _, step := range steps {
		switch {
		case dir == "" || step.Unchecked():
			return ""
		case filepath.IsAbs(step.Text):
			dir = step.Text
		default:
			dir += "/" + step.Text // not Join, which would take ".." without following links
		}
	}
	return dir
}

func texts(args []catalogue.Arg) []string {
	all := make([]string, len(args))
	for i, arg := range args {
		all[i] = arg.Text
	}
	return all
}

// gitGuard hardens git for the commands of one lease.
type gitGuard struct {
	*server
	lease uint64
}

// harden changes cmd so that git lends no rights to a repository's programs. If git cannot give
// its usual answer without them, cmd becomes one that says so and exits as git does on a fatal error.
func (s gitGuard) harden(cmd *command) {
	argv := make([]catalogue.Arg, len(cmd.Argv))
	for i, word := range cmd.Argv {
		argv[i].Text = word
	}
	calls, hidden := findGitCalls(argv, cmd.Dir, cmd.Env)
	// These two start no program, and would print the hardening as if it were the user's settings.
	calls = slices.DeleteFunc(calls, func(c gitCall) bool { return c.subcommand == "config" || c.subcommand == "var" })
	if len(calls) == 0 && !hidden {
		return
	}
	cmd.Env = mergeEnv(cmd.Env, []string{"GIT_OPTIONAL_LOCKS=0"})
	if s.setup.Git.Confined {
		// Git LFS's clean filter stores what it reads, so it needs a folder that it can write.
		storage := gitSetting{key: "lfs.storage", value: s.setup.Git.TempDir + "/git-lfs"}
		cmd.Env = withGitSettings(cmd.Env, noMonitor, storage)
		return
	}
	if err := s.replaceGitPrograms(cmd, calls); err != nil {
		cmd.Path = "/bin/sh"
		cmd.Argv = []string{"sh", "-c", `printf 'wardgate: %s\n' "$1" >&2; exit 128`, "sh", err.Error()}
	}
}

// replaceGitPrograms overrides the hooks, and each setting by which a repository or HOME names a program.
func (s gitGuard) replaceGitPrograms(cmd *command, calls []gitCall) error {
	setup := s.setup.Git
	if err := unix.Access(setup.Hooks+"/pre-push", unix.X_OK); err != nil {
		return fmt.Errorf("git cannot run the daemon's hooks in %s: %w", setup.Hooks, err)
	}
	always := []gitSetting{
		{key: "core.hooksPath", value: setup.Hooks},
		noMonitor,
		{key: "core.alternateRefsCommand", value: "true"},
		{key: "gc.auto", value: "0"},
		{key: "maintenance.auto", value: "false"},
	}
	overrides := slices.Clone(always)
	if len(calls) == 1 && calls[0].subcommand == "rev-parse" {
		overrides = overrides[1:] // it runs no hook, and can print their folder
	}
	var settings []gitSetting
	hasSubmodules := false
	for _, call := range calls {
		if call.dir == "" {
			return errors.New("git's folder must be written out, so that its settings can be checked: " + setup.Reason)
		}
		found, submodules, err := s.readGitSettings(call)
		if err != nil {
			return err
		}
		settings = append(settings, found...)
		hasSubmodules = hasSubmodules || submodules
	}
	for _, call := range calls {
		if key := call.unmetSetting(settings, hasSubmodules); key != "" {
			return fmt.Errorf("git cannot follow the setting %s here: %s", key, setup.Reason)
		}
	}
	overrides = slices.Concat(overrides, recursionOverrides(settings), programOverrides(settings))
	protocols := "http:https:ssh:git"
	if len(calls) == 1 {
		protocols = calls[0].allowLocalTransport(cmd, protocols, settings, always)
	}
	proxy := ""
	if slices.ContainsFunc(settings, func(s gitSetting) bool { return s.key == "core.gitproxy" }) {
		proxy = missingProgram("core.gitproxy") // its first value wins, so no later setting overrides it
	}
	cmd.Env = mergeEnv(withGitSettings(cmd.Env, overrides...), []string{
		"GIT_ALLOW_PROTOCOL=" + protocols,
		"GIT_PROXY_COMMAND=" + proxy,
		"GIT_SEQUENCE_EDITOR=false",
		"WARDGATE_GIT_REASON=" + setup.Reason,
	})
	return nil
}

// allowLocalTransport returns the protocols that the call may use. A repository on this machine is
// served by a second git, which inherits no setting, so a push gives it those of always in cmd.
func (c gitCall) allowLocalTransport(cmd *command, protocols string, settings, always []gitSetting) string {
	namesServer := slices.ContainsFunc(settings, func(s gitSetting) bool {
		return !s.trusted && (strings.HasSuffix(s.key, ".uploadpack") || s.key == "uploadpack.packobjectshook")
	})
	if isOneOf(c.subcommand, "fetch pull clone ls-remote") && !namesServer {
		return protocols + ":file"
	}
	firstArg := len(cmd.Argv) - len(c.args)
	if c.subcommand != "push" || firstArg < 1 || cmd.Argv[firstArg-1] != "push" {
		return protocols
	}
	if _, local := c.remote(settings); !local {
		return protocols
	}
	server := "--receive-pack=git -c receive.denyCurrentBranch=refuse"
	for _, s := range always {
		server += " -c " + format.POSIX(s.key+"="+s.value)
	}
	cmd.Argv = slices.Insert(cmd.Argv, firstArg, server+" receive-pack")
	return "file"
}

// remote guesses the remote of a push or a fetch. After a wrong guess git refuses the protocol.
func (c gitCall) remote(settings []gitSetting) (name string, local bool) {
	name = "origin"
	if i := slices.IndexFunc(c.args, func(word string) bool { return !strings.HasPrefix(word, "-") }); i >= 0 {
		name = c.args[i]
	}
	url := name
	if s, found := lookupGitSetting(settings, "remote."+name+".url"); found {
		url = s.value
	}
	return name, strings.HasPrefix(url, "file://") || !strings.Contains(url, ":")
}

func isOneOf(word, list string) bool { return slices.Contains(strings.Fields(list), word) }
