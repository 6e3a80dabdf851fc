package config

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"wardgate/internal/broker/gateway"
	"wardgate/internal/scan"
	"wardgate/policy"
)

// Difference is a way in which a config written for the AGPL Wardgate works differently here.
type Difference struct {
	Where string // the file and the lines that it touches
	Note
}

// Note describes a difference. Each Topic is a row of docs/migrating.md.
type Note struct{ Topic, Change, Step string }

type topic int

const (
	listenAddress topic = iota
	grantsFile
	tokenExpiry
	network
	environment
	roots
	shells
	templateValues
	sizeLimits
	globs
	defaultFilters
	filterActions
	defaultRules
	builtInPresets
	postmarkAuth
	mailAndSSH
	sealedValues
	fileScripts
	logSize
	topics
)

func (t topic) note() Note {
	return [topics]Note{
		listenAddress: {"listen address", "the broker listens on 127.0.0.1:8080, not on every interface.",
			`if agents or daemons are on other hosts or in containers, set server.listen: ":8080".`},
		grantsFile: {"grants file", "grants live in the database, and the file is not read.",
			"run wardgate grants import FILE once, then remove grants_file and the file."},
		tokenExpiry: {"JWT exp", "a token without exp is refused.",
			"issue tokens with an exp claim."},
		network: {"network", "commands have no network.",
			"add network: true to the rules that need it, or to the conclave."},
		environment: {"environment",
			"commands do not inherit the daemon's variables or HOME, and a line may set only harmless ones.",
			"list what commands need in the daemon's sandbox.env, and what agents may set in allow_env."},
		roots: {"roots",
			"commands reach only the workspace and the system's programs, and with no cwd the workspace is not /.",
			"set cwd, and list other folders in the daemon's filesystem.read_roots and write_roots."},
		shells: {"shells", "a wildcard rule covers no shell, and a command behind env, xargs or find -exec is checked too.",
			"name a shell in a rule of its own if agents really need one."},
		templateValues: {"template values", "a value that would be read as an option is refused.",
			"put -- before the placeholder, or set allow_options: true on the argument."},
		sizeLimits: {"size limits", "max_input_bytes and max_output_bytes are enforced.",
			"raise or remove them if they are too low."},
		globs: {"globs",
			"an allow pattern that ends in /* stops at that segment's name (/tasks/* misses /tasks-admin), " +
				"and an inner * is a wildcard, not a literal.",
			"read these patterns again, and pin what each should match with examples."},
		defaultFilters: {"filters", "API keys and private keys in output are redacted even with no filter.",
			"set filter: {enabled: false} where an agent must see them."},
		filterActions: {"filter actions", "log leaves a finding in place, and on an endpoint ask waits for an approver.",
			"use action: redact to keep findings replaced."},
		defaultRules: {"default rules",
			"an endpoint with no rules and no capabilities gets its preset's default_rules: " +
				"all of those in custom_presets, and those of a file that have examples.",
			"read the preset's default_rules, or give the endpoint rules of its own."},
		builtInPresets: {"presets",
			"a built-in capability allows the edits and deletions that the old file named but never matched.",
			"read the capabilities that you allow, or keep presets_dir."},
		postmarkAuth: {"postmark", "the preset sends the token in Postmark's own header, unless auth.type says otherwise.",
			"remove type: bearer."},
		mailAndSSH: {"mail and SSH", "filters, ask rules and the time limit, 30s by default, apply to mail and SSH.",
			"raise timeout or ssh.timeout_secs for long calls, and read the filter and the ask rules again."},
		sealedValues: {"sealed values", "a sealed value that does not open, or whose header is not allowed, gets 400.",
			"stop sending stale values, and list each header in allowed_headers."},
		fileScripts: {"file scripts", "the conclave's image has neither Python nor the scripts in wardgate-tools.",
			"remove these templates, and allow the file tools; docs/migrating.md names the one for each script."},
		logSize: {"log size", "every action is kept on disk, and max_entries has no effect.",
			"set server.audit_retention to bound the audit log."},
	}[t]
}

// survey collects the lines that each topic touches.
type survey struct {
	*Report
	lines [topics][]int
}

// Differences lists the deliberate differences that touch this config.
func (r *Report) Differences() []Difference {
	s := &survey{Report: r}
	server := r.Spec.Server
	_, noGrants := os.Stat("grants.json") // the old default
	s.touch(listenAddress, server.Listen == "", "server")
	s.touch(grantsFile, server.GrantsFile != "" || noGrants == nil, "server", "grants_file")
	s.touch(tokenExpiry, server.JWT != nil, "server", "jwt")
	s.touch(logSize, server.Logging.MaxEntries > 0, "server", "logging", "max_entries")
	s.touch(sealedValues, server.Seal != nil, "server", "seal")
	s.filter(r.Spec.FilterDefaults, "filter_defaults")
	for name, c := range r.Spec.Conclaves {
		// One that has a mode, a pack or a pairing was written for this Wardgate.
		if c.Approvals.Mode == "" && len(c.Use) == 0 && !c.Paired {
			s.conclave(c.ConclavePolicy, "conclaves", name)
		}
	}
	for name, e := range r.Spec.Endpoints {
		s.touch(defaultFilters, e.Filter == nil && r.Spec.FilterDefaults == nil, "endpoints", name)
		s.touch(defaultRules, e.Preset != "" && len(e.Rules) == 0 && len(e.Capabilities) == 0, "endpoints", name)
		_, custom := r.Spec.CustomPresets[e.Preset]
		s.touch(builtInPresets, r.Spec.PresetsDir == "" && !custom && choosesEdits(e.Capabilities), "endpoints", name)
		s.touch(postmarkAuth, e.Preset == "postmark" && e.Auth.Type == "bearer", "endpoints", name, "auth")
		s.touch(mailAndSSH, !r.Config.Endpoints[name].IsHTTP(), "endpoints", name)
		s.filter(e.Filter, "endpoints", name, "filter")
		s.rules(e.Rules, "endpoints", name)
	}
	var found []Difference
	for t := range topics {
		if len(s.lines[t]) > 0 {
			found = append(found, Difference{r.file.Name + listLines(s.lines[t]), t.note()})
		}
	}
	return found
}

func choosesEdits(capabilities map[string]policy.Verdict) bool {
	for name, action := range capabilities {
		verb, _, _ := strings.Cut(name, "_")
		if action != policy.Deny && slices.Contains([]string{"manage", "update", "delete"}, verb) {
			return true
		}
	}
	return false
}

func (s *survey) touch(t topic, touched bool, path ...any) {
	if touched {
		line, _ := s.file.Find(path...)
		s.lines[t] = append(s.lines[t], line)
	}
}

func (s *survey) conclave(c ConclavePolicy, at ...any) {
	runs := len(c.Commands) > 0 || slices.ContainsFunc(c.Rules, func(r policy.Rule) bool {
		return r.Action != policy.Deny
	})
	decided := c.Network || c.Egress != nil ||
		slices.ContainsFunc(c.Rules, func(r policy.Rule) bool { return r.Network != nil })
	s.touch(network, runs && !decided, at...)
	s.touch(environment, runs && len(c.AllowEnv) == 0, at...)
	s.touch(roots, runs, append(at, "cwd")...)
	s.touch(defaultFilters, runs && c.Filter == nil, at...)
	s.touch(sizeLimits, c.MaxInputBytes > 0, append(at, "max_input_bytes")...)
	s.touch(sizeLimits, c.MaxOutputBytes > 0, append(at, "max_output_bytes")...)
	s.rules(c.Rules, at...)
	for i, r := range c.Rules {
		s.touch(shells, r.Action != policy.Deny && startsOthers(r.Match.Command), append(at, "rules", i)...)
	}
	for name, t := range c.Commands {
		at := append(slices.Clip(at), "commands", name)
		s.touch(fileScripts, strings.Contains(t.Template, "/wardgate-tools/file_"), at...)
		s.touch(templateValues, len(t.Args) > 0 && !strings.Contains(t.Template, " -- "), at...)
		for i, arg := range t.Args {
			s.globs(policy.Allow, arg.AllowedPaths, append(at, "args", i)...)
		}
		for i, r := range t.Rules {
			s.globs(r.Action, slices.Collect(maps.Values(r.Match)), append(at, "rules", i)...)
		}
	}
}

// startsOthers reports whether a rule's command covers a common wrapper, or a shell that it does not name.
func startsOthers(command string) bool {
	covers := func(name string) bool { return policy.MatchGlob(command, name, policy.Allow) }
	return command == "" || slices.ContainsFunc([]string{"env", "xargs", "find", "timeout", "sudo"}, covers) ||
		strings.Contains(command, "*") && slices.ContainsFunc([]string{"sh", "bash", "zsh"}, covers)
}

func (s *survey) rules(rules []policy.Rule, at ...any) {
	for i, r := range rules {
		s.globs(r.Action, []string{r.Match.Path, r.Match.Command, r.Match.CwdPattern}, append(at, "rules", i)...)
	}
}

func (s *survey) globs(action policy.Verdict, patterns []string, at ...any) {
	s.touch(globs, slices.ContainsFunc(patterns, func(p string) bool { return globChanged(p, action) }), at...)
}

// globChanged reports whether pattern matches other names than it did in the AGPL Wardgate.
func globChanged(pattern string, action policy.Verdict) bool {
	narrowed := action == policy.Allow && pattern != "/*" && strings.HasSuffix(pattern, "/*")
	return narrowed || gateway.MatchedNothing(pattern)
}

func (s *survey) filter(f *scan.Spec, at ...any) {
	s.touch(filterActions, f != nil && (f.Action == scan.Log || f.Action == scan.Ask), at...)
}

// listLines gives the first few lines, as ":3,8,12 and 4 more".
func listLines(lines []int) string {
	const shown = 6
	slices.Sort(lines)
	lines = slices.Compact(lines)
	text, separator := "", ":"
	for i, line := range lines {
		if i == shown {
			return fmt.Sprintf("%s and %d more", text, len(lines)-shown)
		}
		if line > 0 {
			text, separator = fmt.Sprint(text, separator, line), ","
		}
	}
	return text
}
