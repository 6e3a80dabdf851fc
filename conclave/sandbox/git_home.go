package sandbox

// The files that the daemon gives to git: the stand-in hooks, and in each agent's HOME the
// preferences of the daemon's user, who is called the owner here.

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

//go:embed git_hook.sh
var gitHookScript []byte

const gitHookNames = `applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg
	commit-msg post-commit pre-rebase post-checkout post-merge pre-push pre-receive update proc-receive post-receive
	post-update reference-transaction post-rewrite sendemail-validate post-index-change`

func (h *homes) gitHooks() string { return h.dir + "/git-hooks" }

// installGitHooks makes the stand-in hooks, which every command can run and none can change.
func (h *homes) installGitHooks() error {
	dir := h.gitHooks()
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	script := dir + "/stand-in"
	if err := os.WriteFile(script, gitHookScript, 0o755); err != nil {
		return err
	}
	for name := range strings.FieldsSeq(gitHookNames) {
		if err := os.Symlink("stand-in", dir+"/"+name); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return errors.Join(os.Chmod(dir, 0o755), os.Chmod(script, 0o755)) // for sandbox.user, whatever the umask
}

// gitIdentity is the first .gitconfig of a HOME. A service's user has no name and address, and git would
// then refuse to commit. Under sandbox.user a repository has another owner, which git must be told to accept.
func gitIdentity() []byte {
	settings, _ := readOwnerGitSettings()
	name, _ := lookupGitSetting(settings, "user.name")
	email, _ := lookupGitSetting(settings, "user.email")
	return formatGitConfig([]gitSetting{
		{key: "safe.directory", value: "*"},
		{key: "user.name", value: cmp.Or(name.value, "Wardgate agent")},
		{key: "user.email", value: cmp.Or(email.value, "agent@wardgate.invalid")},
	})
}

// readOwnerGitSettings also returns the files that the settings came from. It runs git outside the
// sandbox, so it does not look on PATH, which may pass through a workspace.
func readOwnerGitSettings() (settings []gitSetting, files []string) {
	system := programs{Path: []string{"/usr/bin", "/usr/local/bin", "/run/current-system/sw/bin"}}
	path, err := system.find("git", "/")
	if err != nil {
		return nil, nil
	}
	git := exec.Command(path, "config", "--list", "--null", "--show-scope", "--show-origin")
	git.Dir = "/"
	text, _ := git.Output() // a config that git rejects has no settings for its owner either
	for fields := strings.Split(string(text), "\x00"); len(fields) >= 3; fields = fields[3:] {
		key, value, hasValue := strings.Cut(fields[2], "\n")
		if !hasValue {
			value = "true"
		}
		settings = append(settings, gitSetting{key: key, value: value, trusted: fields[0] == "system"})
		if file, found := strings.CutPrefix(fields[1], "file:"); found && !slices.Contains(files, file) {
			files = append(files, file)
		}
	}
	return settings, files
}

func formatGitConfig(settings []gitSetting) []byte {
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	var text []byte
	for _, s := range settings {
		section, name := splitGitKey(s.key)
		if subsection := s.key[len(section) : len(s.key)-len(name)-1]; subsection != "" {
			section += ` "` + quote.Replace(subsection[1:]) + `"`
		}
		text = fmt.Appendf(text, "[%s]\n\t%s = \"%s\"\n", section, name, quote.Replace(s.value))
	}
	return text
}

// gitPreference matches the keys that change what git stores or prints, and hold no secret, path or program.
var gitPreference = regexp.MustCompile(`^(` +
	`(am|apply|branch|checkout|clean|fetch|grep|log|pretty|pull|rebase|rerere|stash|status)\.[^.]+|` +
	`core\.(abbrev|autocrlf|commentchar|eol|filemode|ignorecase|precomposeunicode|quotepath|safecrlf|whitespace)|` +
	`diff\.(algorithm|context|ignoresubmodules|indentheuristic|mnemonicprefix|noprefix|renames|submodule)|` +
	`merge\.(autostash|conflictstyle|ff|log|renames|renormalize)|` +
	`push\.(autosetupremote|default|followtags|recursesubmodules)|` +
	`commit\.cleanup|filter\..+\.required|format\.pretty|init\.defaultbranch|submodule\.recurse|tag\.sort)$`)

// sharedGitSettings returns what an agent gets of the owner's settings.
func sharedGitSettings(owners []gitSetting) []gitSetting {
	var shared []gitSetting
	for _, s := range owners {
		section, name := splitGitKey(s.key)
		switch {
		case s.trusted: // the agent's git reads the system's config itself
		case gitPreference.MatchString(s.key), section == "filter" && lfsFilter.MatchString(s.value):
			shared = append(shared, s)
		case section == "filter" && name == "clean" && s.value != "":
			// Its command may hold a secret. Without it, git would store what the filter is there to remove.
			const why = " is in the global config of the daemon's user; set it in the repository"
			shared = append(shared,
				gitSetting{key: s.key, value: `echo "wardgate: ` + plainKey(s.key) + why + `" >&2; exit 1`},
				gitSetting{key: strings.TrimSuffix(s.key, name) + "required", value: "true"})
		}
	}
	return shared
}

// gitCopyAge is how far the copy may lag for a read-only command that does not name git.
const gitCopyAge = time.Second

// gitCopy is the state of the owner's git files in one agent's HOME.
type gitCopy struct {
	mu      sync.Mutex
	sources []string        // the owner's files that it was made from, missing ones included
	stamp   string          // their sizes and times then
	looked  time.Time       // when the stamp was last compared
	written map[string]bool // the names in ~/.config/git that have been copied
}

func stampOf(files []string) string {
	stamp := fmt.Sprintln(len(files))
	for _, file := range files {
		if info, err := os.Stat(file); err == nil {
			stamp += fmt.Sprintln(file, info.Size(), info.ModTime().UnixNano())
		}
	}
	return stamp
}

// copyOwnerGitFiles keeps the agent's ~/.config/git in step with the owner's global ignore file, attributes
// file and preferences. Git reads ~/.gitconfig later, so what the agent sets there wins. It does nothing if it
// has looked within maxAge.
func (p *Pool) copyOwnerGitFiles(rights Rights, maxAge time.Duration) {
	stored, known := p.homes.gitCopies.Load(rights.Agent)
	if !known {
		stored, _ = p.homes.gitCopies.LoadOrStore(rights.Agent, &gitCopy{written: map[string]bool{}})
	}
	c := stored.(*gitCopy)
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.looked) < maxAge {
		return
	}
	c.looked = time.Now()
	if c.stamp == stampOf(c.sources) {
		return
	}
	var contents map[string][]byte
	contents, c.sources = readOwnerGitFiles(slices.Concat(rights.Write, p.config.WriteRoots))
	c.stamp = stampOf(c.sources)
	home, _ := p.homes.of(rights.Agent)
	for name, text := range contents {
		if len(text) == 0 && !c.written[name] {
			continue
		}
		c.written[name] = true
		if p.homes.replaceGitFile(home, name, text) != nil {
			c.stamp = "" // to try again: the agent may have put something in the way, and needs a command to remove it
		}
	}
}

// readOwnerGitFiles returns the contents for ~/.config/git by name, and the files that they depend on. It
// follows nothing that a command could have written, which might lead to the daemon's key.
func readOwnerGitFiles(writeRoots []string) (contents map[string][]byte, sources []string) {
	writable := func(file string) bool {
		return slices.ContainsFunc(Way(file), func(step string) bool { return slices.Contains(writeRoots, step) })
	}
	home, _ := os.UserHomeDir() // without one, the files below are missing
	folder := cmp.Or(os.Getenv("XDG_CONFIG_HOME"), home+"/.config") + "/git/"
	settings, sources := readOwnerGitSettings()
	steered := slices.ContainsFunc(sources, writable)
	sources = append(sources, home+"/.gitconfig", folder+"config")
	shared := sharedGitSettings(settings)
	contents = map[string][]byte{}
	for _, kind := range [][2]string{{"ignore", "core.excludesfile"}, {"attributes", "core.attributesfile"}} {
		name, key := kind[0], kind[1]
		file := folder + name
		if s, found := lookupGitSetting(settings, key); found {
			file = s.value
		}
		if below, found := strings.CutPrefix(file, "~/"); found {
			file = home + "/" + below
		}
		contents[name] = nil
		if steered || !filepath.IsAbs(file) || writable(file) {
			shared = append(shared, gitSetting{key: key, value: file}) // git reads it with the command's rights
			continue
		}
		contents[name], _ = os.ReadFile(file) // git too goes on without one that it cannot read
		sources = append(sources, file)
	}
	contents["config"] = formatGitConfig(shared)
	return contents, sources
}

// replaceGitFile writes a file in ~/.config/git. It follows no link out of HOME, and opens no existing file.
func (h *homes) replaceGitFile(home, name string, text []byte) error {
	const folder = ".config/git"
	root, err := os.OpenRoot(home)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	draft := folder + "/." + name + ".new"
	_ = root.Remove(draft) // there is seldom one, and the open reports one that stays
	file, err := root.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(text)
	if h.owner != nil {
		uid, gid := int(h.owner.Uid), int(h.owner.Gid)
		err = errors.Join(err, file.Chown(uid, gid), root.Lchown(".config", uid, gid), root.Lchown(folder, uid, gid))
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return root.Rename(draft, folder+"/"+name)
}
