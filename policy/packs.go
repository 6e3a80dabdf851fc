package policy

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"wardgate/internal/conffile"
)

// Packs lists the built-in packs of rules. None gives the network.
func Packs() []string { return []string{"coding", "git", "read-only"} }

// compiledPacks holds each pack once, for every conclave that uses it.
var compiledPacks = sync.OnceValues(func() (packs map[string][]*rule, err error) {
	packs = map[string][]*rule{}
	for name, rules := range map[string][]Rule{"coding": codingPack(), "git": gitPack(), "read-only": readOnlyPack()} {
		for i := range rules {
			rules[i].Name = fmt.Sprintf("rule %d of the pack %s", i+1, name)
		}
		if packs[name], err = compileCommandRules(rules); err != nil {
			return nil, err
		}
	}
	return packs, nil
})

// packRules returns the rules of the named packs. The coding pack brings the other two.
func packRules(names []string) (rules []*rule, err error) {
	var parts []string
	for i, name := range names {
		if !slices.Contains(Packs(), name) {
			return nil, conffile.At(conffile.Unknown("pack", name, Packs()), "use", i)
		}
		if name == "coding" {
			parts = appendNew(appendNew(parts, "read-only"), "git")
		}
		parts = appendNew(parts, name)
	}
	for _, part := range parts {
		packs, err := compiledPacks()
		if err != nil {
			return nil, err
		}
		rules = append(rules, packs[part]...)
	}
	return rules, nil
}

// each makes one rule for each of commands, which are separated by commas: a program and its leading arguments.
func each(action Verdict, commands string) (rules []Rule) {
	for command := range strings.SplitSeq(commands, ",") {
		words := strings.Fields(command)
		match := Match{Command: words[0], Args: append([]string(nil), words[1:]...)}
		rules = append(rules, Rule{Action: action, Match: match})
	}
	return rules
}

func readOnlyPack() []Rule { return []Rule{{Action: Allow, Match: Match{ReadOnly: new(true)}}} }

// gitPack allows what git can undo, and asks about the rest.
func gitPack() []Rule {
	return slices.Concat(
		[]Rule{{Action: Allow, Match: Match{Command: "git", ReadOnly: new(true)}}},
		each(Ask, "git stash drop, git stash clear, git switch -f, git switch -C, git switch --force, "+
			"git switch --force-create, git switch --discard-changes, git checkout -f, git checkout --force"),
		each(Allow, "git add, git commit, git mv, git switch, git checkout -b, git stash, git merge, "+
			"git cherry-pick, git revert, git init"),
		each(Ask, "git"),
	)
}

// codingPack allows editing files, and building and testing, which run the project's own code.
func codingPack() []Rule {
	return slices.Concat(
		each(Ask, "rm -r, rm -R, rm --recursive"),
		each(Allow, "mkdir, rmdir, touch, cp, mv, rm, tee, sed, patch, chmod +x, mktemp, make, "+
			"go build, go test, go vet, go fmt, go run, go list, go doc, go generate, go mod tidy, gofmt, golangci-lint, "+
			"cargo build, cargo check, cargo test, cargo clippy, cargo fmt, cargo run, "+
			"npm test, npm run, pnpm test, pnpm run, yarn test, yarn run, tsc, eslint, prettier, "+
			"pytest, python -m pytest, python3 -m pytest, python -m unittest, python3 -m unittest, ruff, mypy, black"),
	)
}
