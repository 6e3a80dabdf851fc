package catalogue

import (
	"slices"
	"strings"
)

const (
	gitDiffLetters = digits + "abpuswzRWDU::M::C::B::S:G:I:"
	gitDiffNames   = " patch no-patch unified raw stat stat-width= stat-count= numstat shortstat dirstat summary " +
		"compact-summary name-only name-status patch-with-stat check color no-color color-words color-moved " +
		"word-diff word-diff-regex= no-renames find-renames find-copies find-copies-harder diff-filter= " +
		"diff-algorithm= minimal patience histogram full-index binary abbrev no-abbrev relative text " +
		"ignore-space-at-eol ignore-cr-at-eol ignore-space-change ignore-all-space ignore-blank-lines " +
		"ignore-submodules submodule function-context inter-hunk-context= exit-code quiet no-ext-diff no-textconv " +
		"no-prefix src-prefix= dst-prefix= pickaxe-all pickaxe-regex"
	gitLogFlags = gitDiffLetters + "cgimqrtEFPn:L:" + gitDiffNames + " oneline format pretty abbrev-commit " +
		"no-abbrev-commit graph decorate no-decorate source date= relative-date max-count= skip= since= after= " +
		"until= before= author= committer= grep= all-match invert-grep regexp-ignore-case extended-regexp " +
		"fixed-strings perl-regexp merges no-merges min-parents max-parents first-parent not all branches tags " +
		"remotes glob= exclude= reflog walk-reflogs cherry cherry-mark cherry-pick left-right left-only right-only " +
		"boundary merge follow full-history full-diff simplify-by-decoration simplify-merges ancestry-path " +
		"date-order author-date-order topo-order reverse no-walk parents children cc diff-merges= root notes " +
		"no-notes count objects no-commit-id stdin"
	gitRefFilters = " contains= no-contains= merged= no-merged= points-at= sort= format= color no-color column " +
		"no-column ignore-case"
	gitListing   = "-l --list --contains --no-contains --merged --no-merged --points-at"
	gitTransport = "--upload-pack --receive-pack --exec"
)

var gitProgram = []entry{{
	names: "git", chdir: "-C", check: checkGit, subs: gitSubcommands,
	reads: "C:Pv no-pager no-optional-locks literal-pathspecs no-advice version",
	writes: "c:p config-env= git-dir= work-tree= namespace= attr-source= paginate bare no-replace-objects " +
		"glob-pathspecs noglob-pathspecs icase-pathspecs",
}}

var gitSubcommands = []entry{
	{names: "status", reads: "vsbzu::M:: verbose short branch show-stash ahead-behind no-ahead-behind porcelain long " +
		"null untracked-files ignored ignore-submodules column no-column renames no-renames find-renames"},
	{names: "log show whatchanged rev-list diff-tree", noGetopt: true, reads: gitLogFlags},
	{names: "diff diff-files diff-index range-diff", noGetopt: true,
		reads: gitDiffLetters + gitDiffNames + " cached staged no-index merge-base cc ours theirs base"},
	{names: "shortlog", noGetopt: true, reads: digits + "cens committer numbered summary email all no-merges since= " +
		"until= after= before= author= format"},
	{names: "blame annotate", noGetopt: true, reads: "bfnpctlsewC::M::L: root show-name show-number porcelain " +
		"line-porcelain show-email ignore-rev= ignore-revs-file= date= since= abbrev"},
	{names: "grep", starts: "-O --open-files-in-pager", reads: digits + "viwaIrEGFPnhHlLzocC:B:A:pWf:e:qm: cached " +
		"no-index untracked exclude-standard invert-match ignore-case word-regexp text max-depth= extended-regexp " +
		"basic-regexp fixed-strings perl-regexp line-number column full-name files-with-matches name-only " +
		"files-without-match null only-matching count color no-color break heading context= before-context= " +
		"after-context= show-function function-context and or not quiet all-match max-count="},
	{names: "ls-files", inert: true, reads: "ztvfcdmoiskux:X: cached deleted modified others ignored stage killed " +
		"directory eol unmerged exclude= exclude-from= exclude-standard full-name recurse-submodules error-unmatch " +
		"abbrev deduplicate format="},
	{names: "ls-tree", inert: true,
		reads: "drtzl long name-only name-status object-only full-name full-tree format= abbrev"},
	{names: "cat-file", reads: "eptsz batch batch-check batch-all-objects buffer follow-symlinks unordered"},
	{names: "rev-parse", inert: true, reads: "q verify quiet short abbrev-ref symbolic symbolic-full-name all " +
		"branches tags remotes show-toplevel show-prefix show-cdup git-dir git-common-dir absolute-git-dir git-path= " +
		"path-format is-inside-work-tree is-inside-git-dir is-bare-repository is-shallow-repository " +
		"show-superproject-working-tree show-object-format"},
	{names: "merge-base", inert: true, reads: "a all octopus independent is-ancestor fork-point"},
	{names: "for-each-ref", inert: true, reads: " count=" + gitRefFilters},
	{names: "show-ref", inert: true, reads: "dqs:: tags heads branches verify head dereference hash abbrev quiet"},
	{names: "describe",
		reads: " contains all tags long first-parent abbrev exact-match candidates= match= exclude= always dirty"},
	{names: "name-rev", reads: " name-only tags all always"},
	{names: "cherry count-objects", reads: "vH verbose human-readable"},
	{names: "check-ignore", inert: true, reads: "qvnz quiet verbose stdin non-matching no-index"},
	{names: "check-attr", inert: true, reads: "az all cached stdin"},
	{names: "check-ref-format", inert: true, reads: " branch normalize allow-onelevel refspec-pattern"},
	{names: "version", reads: " build-options"},
	{names: "fsck", reads: " full strict unreachable dangling no-dangling no-reflogs no-progress connectivity-only"},
	{names: "hash-object", reads: "t: stdin no-filters"},
	{names: "symbolic-ref", operands: 1, reads: "q quiet short"},
	{names: "branch", operands: none, plain: true, lists: gitListing, risky: "-D -M -f --force",
		reads: "alrvi all list remotes verbose show-current abbrev no-abbrev" + gitRefFilters},
	{names: "tag", operands: none, plain: true, lists: gitListing, risky: "-f --force",
		reads: "lin:: list" + gitRefFilters},
	{names: "config", ordered: true, operands: 1, lists: "--get --get-all --get-regexp", check: checkGitConfig,
		reads: "lzf: list get get-all get-regexp global system local worktree file= show-origin show-scope name-only " +
			"null bool int path type= default="},
	{names: "remote", reads: "v verbose", subs: []entry{{names: "get-url", reads: " push all"}}},
	{names: "reflog", noGetopt: true, reads: gitLogFlags, subs: []entry{
		{names: "show", noGetopt: true, reads: gitLogFlags},
		{names: "expire delete drop", effect: Destroys},
	}},
	{names: "stash", effect: Writes, subs: []entry{
		{names: "list show", noGetopt: true, check: checkGitStash, reads: gitLogFlags},
		{names: "drop clear", effect: Destroys},
	}},
	{names: "worktree", effect: Writes, subs: []entry{{names: "list", reads: "vz porcelain verbose"}}},
	{names: "notes", effect: Writes, subs: []entry{{names: "list show"}}},

	{names: "add stage commit mv merge cherry-pick revert init apply am", effect: Writes, plain: true},
	{names: "checkout switch reset", effect: Writes, plain: true, risky: "-f --force --hard --discard-changes"},
	{names: "rm restore clean", effect: Destroys, plain: true},
	{names: "push", effect: Writes, plain: true, check: checkGitRefspecs, starts: gitTransport,
		risky: "-f -d --force --force-with-lease --delete --mirror --prune"},
	{names: "fetch pull ls-remote", effect: Writes, plain: true, check: checkGitRefspecs, starts: gitTransport},
	{names: "clone", effect: Writes, check: checkGitSettings, writes: "c:b:o: config= branch= origin=",
		starts: "-u " + gitTransport},
	{names: "archive fetch-pack send-pack", effect: Writes, starts: gitTransport},
	{names: "rebase", effect: Writes, plain: true, reads: "X:s:", starts: "-x --exec"},
	{names: "difftool", effect: Runs, starts: "-x --extcmd"},
	{names: "bisect", effect: Writes, subs: []entry{{names: "run", wraps: true, effect: Runs}}},
	{names: "submodule", effect: Writes, reads: "q quiet", subs: []entry{
		{names: "status", reads: " cached recursive"},
		{names: "foreach", check: checkShell},
	}},
	{names: "filter-branch", effect: Destroys, check: checkShell},
	{names: "for-each-repo merge-index remote-ext submodule--helper bisect--helper", check: checkAnything},
	{names: "bugreport bundle check-mailmap checkout-index column commit-graph commit-tree credential daemon " +
		"diagnose fast-export fast-import fmt-merge-msg format-patch gc help hook index-pack interpret-trailers lfs " +
		"mailinfo mailsplit maintenance merge-file merge-tree mergetool mktag mktree multi-pack-index pack-objects " +
		"pack-refs patch-id prune prune-packed read-tree repack replace request-pull rerere send-email show-branch " +
		"show-index sparse-checkout stripspace subtree unpack-file unpack-objects update-index update-ref " +
		"update-server-info var verify-commit verify-pack verify-tag write-tree", effect: Runs},
}

func checkGit(u *Use, p *parsed) {
	checkGitSettings(u, p)
	// Once a setting allows it, an address such as ext::program is a command.
	external := slices.ContainsFunc(p.args, func(a Arg) bool {
		key := strings.ToLower(a.Text)
		return strings.HasPrefix(key, "protocol.ext.") || strings.HasPrefix(key, "protocol.allow")
	})
	if external || p.has("--config-env") || p.unknown != "" && len(p.operands) > 0 {
		u.mayStartAnything()
	}
	if len(p.operands) > 0 && p.operands[0].Kind != Later && subcommand(gitSubcommands, p.operands[0]) == nil {
		u.Alias = true
	}
}

func checkGitSettings(u *Use, p *parsed) {
	for _, f := range p.flags {
		if f.in("-c --config") {
			key, value, _ := strings.Cut(f.value.Text, "=")
			gitSetting(u, key, Arg{Text: value, Kind: f.value.Kind})
		}
	}
}

func checkGitConfig(u *Use, p *parsed) {
	if p.open {
		u.mayStartAnything()
	}
	// Every key has a dot. A word without one is a subcommand, such as edit.
	isSubcommand := len(p.operands) == 1 && !p.has("--get-regexp") && !strings.Contains(p.operands[0].Text, ".")
	if isSubcommand && !p.operands[0].is("list") {
		u.raise(Writes, "it has side effects")
	}
	for i := 1; i < len(p.operands) && !p.has("--get --get-all --get-regexp"); i++ {
		gitSetting(u, p.operands[i-1].Text, p.operands[i])
	}
}

// checkGitStash finds flags after "--", which git stash drops before it hands the rest to git log.
func checkGitStash(u *Use, p *parsed) {
	if slices.ContainsFunc(p.operands, func(a Arg) bool { return mayBeFlag(a) || a.mayHideOption() }) {
		u.raise(Runs, "a word after -- may be read as a flag")
	}
}

// gitSetting records the command that a setting makes git start, now or later.
func gitSetting(u *Use, key string, value Arg) {
	const commands = "pager editor sshcommand fsmonitor askpass gitproxy external command textconv clean smudge " +
		"process driver cmd helper program uploadpack receivepack packobjectshook alternaterefscommand difffilter"
	key = strings.ToLower(key)
	dot := strings.LastIndexByte(key, '.')
	switch {
	case value.Unchecked():
		u.mayStartAnything()
	case strings.HasPrefix(value.Text, "!") && dot >= 0:
		u.startShell()
	case strings.HasPrefix(key, "alias."):
		u.startCommand(Arg{Text: "git " + value.Text, Kind: value.Kind})
	case strings.HasPrefix(key, "pager."), dot >= 0 && has(commands, key[dot+1:]):
		u.startCommand(value)
	}
}

// checkGitRefspecs adds to the shape the operands that act as flags: +ref forces, :ref deletes,
// and an address names a remote that nobody configured.
func checkGitRefspecs(u *Use, p *parsed) {
	for _, operand := range p.operands {
		if strings.ContainsAny(operand.Text, "+:") {
			u.Shape = append(u.Shape, operand.Text)
		}
		if strings.HasPrefix(operand.Text, "+") || strings.HasPrefix(operand.Text, ":") {
			u.raise(Destroys, "this refspec can lose data")
		}
	}
}
