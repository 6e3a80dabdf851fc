package sandbox

import (
	"regexp"
	"slices"
	"strings"

	"wardgate/shell/format"
)

// gitSetting is one line of a git config.
type gitSetting struct {
	key, value string
	trusted    bool // from the system's config or the environment, which no command can write
	submodule  bool // from a submodule's config
}

// noMonitor changes no answer: without a file system monitor git looks at each file itself.
var noMonitor = gitSetting{key: "core.fsmonitor", value: "false"}

// lookupGitSetting returns the last value that the repository itself has for key.
func lookupGitSetting(settings []gitSetting, key string) (gitSetting, bool) {
	for _, s := range slices.Backward(settings) {
		if s.key == key && !s.submodule {
			return s, true
		}
	}
	return gitSetting{}, false
}

// gitRecursion lists the settings that can lead git into a submodule that is not in the index, and
// whose settings have therefore not been read.
var gitRecursion = []struct {
	key         string
	safe        string // values that lead nowhere; the first replaces any other
	subcommands string // those whose answer the key changes
}{
	{"submodule.recurse", "false no off 0", "checkout fetch grep pull push read-tree reset restore switch"},
	{"fetch.recursesubmodules", "false no off 0", "fetch pull"},
	{"push.recursesubmodules", "no false off 0", "push"},
	{"diff.submodule", "short log", "diff log show whatchanged"},
	{"status.submodulesummary", "false no off 0", "status"},
}

func recursionOverrides(settings []gitSetting) []gitSetting {
	var overrides []gitSetting
	for _, r := range gitRecursion {
		s, _ := lookupGitSetting(settings, r.key)
		if !isOneOf(s.value, r.safe) {
			s.value, _, _ = strings.Cut(r.safe, " ")
		}
		overrides = append(overrides, gitSetting{key: r.key, value: s.value})
	}
	return overrides
}

// unmetSetting returns a key that the call would silently ignore once it is hardened, or "".
func (c gitCall) unmetSetting(settings []gitSetting, hasSubmodules bool) string {
	chosenByFlag := slices.ContainsFunc(c.args, func(word string) bool {
		return strings.HasPrefix(word, "--") && strings.Contains(word, "submodule")
	})
	for _, r := range gitRecursion {
		s, set := lookupGitSetting(settings, r.key)
		if set && hasSubmodules && !chosenByFlag && !isOneOf(s.value, r.safe) && isOneOf(c.subcommand, r.subcommands) {
			return r.key
		}
	}
	for _, s := range settings {
		if !s.trusted && strings.HasPrefix(strings.ToLower(s.key), "lfs.extension.") {
			return s.key // Git LFS would not say which program had failed
		}
	}
	remote, local := c.remote(settings)
	key := "remote." + remote + ".uploadpack"
	if c.subcommand == "push" {
		key = "remote." + remote + ".receivepack"
	}
	s, set := lookupGitSetting(settings, key)
	if set && !s.trusted && local && isOneOf(c.subcommand, "push fetch pull ls-remote") {
		return key
	}
	return ""
}

// lfsFilter matches what "git lfs install" sets. It starts git-lfs from PATH, as git itself was started.
var lfsFilter = regexp.MustCompile(`^git-lfs (clean|smudge|filter-process)( --skip)?( --)?( %f)?$`)

// programOverrides replaces each untrusted setting that names a program.
func programOverrides(settings []gitSetting) []gitSetting {
	var overrides, trustedHelpers []gitSetting
	var helper string
	for _, s := range settings {
		section, name := splitGitKey(s.key)
		isHelper := section == "credential" && name == "helper"
		switch {
		case s.trusted && isHelper && !s.submodule:
			trustedHelpers = append(trustedHelpers, s)
		case s.trusted, s.value == "", section == "filter" && lfsFilter.MatchString(s.value):
		case isHelper:
			helper = s.key
		default:
			overrides = append(overrides, replacements(s)...)
		}
	}
	if helper == "" {
		return overrides
	}
	// Helpers form a list, which an empty value clears. The trusted ones come first, and so still answer.
	overrides = append(overrides, gitSetting{key: "credential.helper"})
	overrides = append(overrides, trustedHelpers...)
	return append(overrides, gitSetting{key: helper, value: "!" + failingCommand(helper)})
}

// splitGitKey returns the first and the last part of a key such as filter.lfs.clean.
func splitGitKey(key string) (section, name string) {
	section, _, _ = strings.Cut(key, ".")
	return section, key[strings.LastIndex(key, ".")+1:]
}

// replacements returns the settings that make git fail where it would start the program that s names.
func replacements(s gitSetting) []gitSetting {
	section, name := splitGitKey(s.key)
	command := failingCommand(s.key)
	switch {
	case section == "filter" && name != "required":
		// Git goes on with the unfiltered text after a failure, unless the filter is required.
		filter := strings.TrimSuffix(s.key, name)
		return []gitSetting{
			{key: s.key, value: command},
			{key: filter + "clean", value: command},
			{key: filter + "smudge", value: command},
			{key: filter + "required", value: "true"},
		}
	case s.key == "core.sshcommand":
		// Without a variant, git first tries the command out, and hides what it says.
		return []gitSetting{{key: s.key, value: command}, {key: "ssh.variant", value: "ssh"}}
	case section == "alias", section == "submodule" && name == "update" && strings.HasPrefix(s.value, "!"):
		return []gitSetting{{key: s.key, value: "!" + command}}
	case isOneOf(name, "program askpass smtpserver defaultkeycommand"),
		isOneOf(section, "lfs man browser difftool mergetool") && name == "path":
		return []gitSetting{{key: s.key, value: missingProgram(s.key)}}
	case s.key == "core.alternaterefscommand": // it is always overridden, and only saves traffic
	case isOneOf(name, "textconv external driver helper tunnel recentobjectshook difffilter"),
		strings.HasSuffix(name, "cmd"), strings.HasSuffix(name, "command"):
		return []gitSetting{{key: s.key, value: command}}
	}
	return nil
}

// failingCommand is a value for a setting that git hands to a shell, with arguments after it.
func failingCommand(key string) string {
	return `echo "wardgate: ` + plainKey(key) + ` was not run: $WARDGATE_GIT_REASON" >&2; exit 1; :`
}

// missingProgram is a value for a setting that git executes without a shell. Git's error quotes it.
func missingProgram(key string) string { return "/dev/null/wardgate-does-not-run-" + plainKey(key) }

var notPlain = regexp.MustCompile(`[^A-Za-z0-9.:/_-]`)

// plainKey removes from a key what a shell, or git's expansion of %f, would act on.
func plainKey(key string) string { return notPlain.ReplaceAllString(key, "_") }

// withGitSettings adds settings to env as "git -c" does. Git before 2.31 ignores GIT_CONFIG_COUNT.
func withGitSettings(env []string, settings ...gitSetting) []string {
	const prefix = "GIT_CONFIG_PARAMETERS="
	var words []string
	for _, variable := range env {
		if inherited, found := strings.CutPrefix(variable, prefix); found && inherited != "" {
			words = []string{inherited}
		}
	}
	for _, s := range settings {
		if strings.Contains(s.key, "=") {
			// Only this form can hold such a key. Git before 2.31 stops at it with an error.
			words = append(words, format.POSIX(s.key)+"="+format.POSIX(s.value))
		} else {
			words = append(words, format.POSIX(s.key+"="+s.value))
		}
	}
	return mergeEnv(env, []string{prefix + strings.Join(words, " ")})
}
