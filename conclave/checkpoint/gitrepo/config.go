package gitrepo

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Setting is one line of a git config. Section and Name are in lower case.
type Setting struct{ Section, Subsection, Name, Value string }

func lazily(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

var (
	// configToken matches white space, a comment, a section's header or a setting, as git-config(1) gives them.
	configToken = lazily(`\A(?:[ \t\n]+|[#;][^\n]*|` +
		`\[([A-Za-z0-9-]+)(?:\.([A-Za-z0-9.-]*)|[ \t]+"((?:[^"\\\n]|\\.)*)")?\]|` +
		`([A-Za-z][A-Za-z0-9-]*)[ \t]*(?:=((?:[^"\\\n#;]|\\(?s:.)|"(?:[^"\\\n]|\\(?s:.))*")*)|\n|\z))`)

	// harmless matches the keys that neither start nor redirect a program, without their subsection.
	harmless = lazily(`^(` +
		`(advice|am|apply|author|blame|checkout|clean|color|column|committer|feature|fetch|grep|i18n|index|log|` +
		`mailmap|pack|pretty|pull|push|rebase|repack|rerere|stash|status|tag|user|versionsort)\..*|` +
		`branch\.(autosetup.*|description|merge|rebase|sort|[a-z]+-merge-base|github-pr-.*)|` +
		`commit\.(cleanup|gpgsign|status|verbose)|` +
		`core\.(abbrev|autocrlf|bare|bigfilethreshold|checkstat|commentchar|commitgraph|compression|eol|` +
		`excludesfile|filemode|fsync.*|ignorecase|ignorestat|logallrefupdates|longpaths|multipackindex|` +
		`precomposeunicode|preloadindex|quotepath|repositoryformatversion|safecrlf|sharedrepository|` +
		`sparsecheckout.*|splitindex|symlinks|trustctime|untrackedcache|whitespace)|` +
		`diff\.(algorithm|binary|colormoved.*|context|ignoresubmodules|indentheuristic|mnemonicprefix|noprefix|` +
		`rename.*|submodule|wordregex|xfuncname)|` +
		`extensions\.(objectformat|partialclone|refstorage|relativeworktrees|worktreeconfig)|` +
		`filter\.required|format\.(pretty|signoff|subjectprefix)|gc\.(aggressive.*|auto.*|.*expire.*)|` +
		`http\.(lowspeed.*|postbuffer|version)|init\.defaultbranch|maintenance\.(auto|strategy)|` +
		`lfs\.(access|fetch.*|locksverify|repositoryformatversion)|` +
		`merge\.(autostash|conflictstyle|ff|log|name|rename.*|renormalize|stat)|receive\.deny.*|safe\.directory|` +
		`remote\.(fetch|gh-resolved|mirror|partialclonefilter|promisor|prune.*|push|skip.*|tagopt)|` +
		`submodule\.(active|branch|fetchjobs|fetchrecursesubmodules|ignore|recurse|shallow)` +
		`)$`)

	// address matches the keys that name a remote, by its name or its URL.
	address = lazily(`^(remote\.(url|pushurl|pushdefault)|branch\.(remote|pushremote)|submodule\.url)$`)

	// startsPrograms matches the sections in which some key starts or redirects a program, and the names that
	// suggest one in any other section.
	startsPrograms = lazily(`^(alias|branch|browser|bundle|commit|core|credential|diff|difftool|extensions|filter|` +
		`format|gc|gpg|gui|guitool|help|hook|http|imap|include|includeif|init|instaweb|interactive|lfs|maintenance|man|` +
		`merge|mergetool|pager|protocol|receive|remote|sendemail|sequence|ssh|submodule|tar|trailer|transfer|` +
		`uploadarchive|uploadpack|url|web)\.|` +
		`\..*(bin|browser|cmd|command|dir|driver|editor|exec|helper|hook|pager|path|program|proxy|script|shell|tool)`)
	plainValue = lazily(`^[\w@+:,.-]*$`)

	// lfsFilter and lfsHook match what `git lfs install` writes, which any git command may bring about.
	lfsFilter = lazily(`^git-lfs (clean|smudge|filter-process)( --skip)?( --)?( %f)?$`)
	lfsHook   = lazily(`\A#!/bin/sh\ncommand -v git-lfs >/dev/null 2>&1 \|\| \{ (echo >&2|printf >&2 "\\n%s\\n\\n") ` +
		`"(\\n|[\w .,'()/-])*"; exit 2; \}\ngit lfs (pre-push|post-checkout|post-commit|post-merge) "\$@"\n?\z`)
)

// ParseConfig reads a config file. It reports false for a text that git might read otherwise, or not at all.
func ParseConfig(text string) (settings []Setting, ok bool) {
	text = strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n")
	if strings.ContainsAny(text, "\x00\r") {
		return nil, false
	}
	unquote := strings.NewReplacer("\\\n", "", `\\`, `\`, `\"`, `"`, `\n`, "\n", `\t`, "\t", `\b`, "\b", `"`, "")
	unescape := strings.NewReplacer(`\\`, `\`, `\`, "")
	var current Setting
	for text != "" {
		token := configToken().FindStringSubmatch(text)
		if token == nil {
			return nil, false
		}
		text = text[len(token[0]):]
		if token[1] != "" {
			current = Setting{Section: strings.ToLower(token[1]), Subsection: token[2] + unescape.Replace(token[3])}
		}
		if token[4] != "" {
			current.Name = strings.ToLower(token[4])
			current.Value = unquote.Replace(strings.Trim(token[5], " \t"))
			settings = append(settings, current)
		}
	}
	return settings, true
}

// Key is the section and the name.
func (s Setting) Key() string { return s.Section + "." + s.Name }

// Steering returns the settings that may start or redirect a program. inside reports whether a core.worktree is
// a folder that commands can write anyway.
func Steering(settings []Setting, inside func(worktree string) bool) []Setting {
	return slices.DeleteFunc(slices.Clone(settings), func(s Setting) bool {
		key := s.Key()
		switch {
		case harmless().MatchString(key):
			return true
		case address().MatchString(key): // "ext::sh ..." and "name://" start a remote helper
			scheme, _, hasScheme := strings.Cut(s.Value, "://")
			known := slices.Contains([]string{"http", "https", "ssh", "git", "file", "git+ssh"}, scheme)
			return (known || !hasScheme && !strings.Contains(s.Value, "::")) && !strings.HasPrefix(s.Value, "-")
		case key == "core.worktree":
			return path.Clean(s.Value) == s.Value && inside(s.Value)
		case key == "submodule.update":
			return !strings.Contains(s.Value, "!")
		case s.Section == "filter":
			return lfsFilter().MatchString(s.Value)
		}
		return !startsPrograms().MatchString(key) && plainValue().MatchString(s.Value)
	})
}

// IsLFSHook reports whether text is a hook that only hands over to Git LFS.
func IsLFSHook(text string) bool { return lfsHook().MatchString(text) }
