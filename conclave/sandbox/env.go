package sandbox

import (
	"maps"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"
)

// fixedEnv tells programs that there is no terminal, pager or editor.
const fixedEnv = `TERM=dumb PAGER=cat GIT_PAGER=cat EDITOR=false GIT_EDITOR=false GIT_TERMINAL_PROMPT=0`

// baseEnv is the environment that all agents share.
func baseEnv(config Config) []string {
	inherited := []string{"LANG=C.UTF-8"}
	if config.EnvRestrict != nil && !*config.EnvRestrict {
		inherited = slices.DeleteFunc(os.Environ(), func(variable string) bool {
			return slices.ContainsFunc(config.SecretValues, func(secret string) bool {
				return secret != "" && strings.Contains(variable, secret)
			})
		})
	}
	return append(inherited, strings.Fields(fixedEnv)...)
}

func (p *Pool) userEnv() []string {
	uid := os.Geteuid()
	if p.user != nil {
		uid = int(p.user.Uid)
	}
	account, err := user.LookupId(strconv.Itoa(uid))
	if err != nil {
		return nil
	}
	return []string{"USER=" + account.Username, "LOGNAME=" + account.Username}
}

// Environ returns the base environment of a command with these rights, as NAME=value.
func (p *Pool) Environ(rights Rights) []string {
	home, _ := p.homes.of(rights.Agent)
	tmp := tmpDir
	if !p.usesTmp(rights) {
		tmp = p.homes.shortTemp(rights.Agent)
	}
	own := []string{"HOME=" + home, "TMPDIR=" + tmp, "PATH=" + strings.Join(p.searchPath(rights), ":")}
	if p.Isolation() != IsolationNamespaces && p.config.Backend != BackendHost {
		own = append(own, javaEnv(home, tmp)...)
	}
	for _, name := range slices.Sorted(maps.Keys(p.config.Env)) {
		own = append(own, name+"="+p.config.Env[name])
	}
	return mergeEnv(p.env, own)
}

func lookupEnv(env []string, name string) (string, bool) {
	for _, variable := range env {
		if value, found := strings.CutPrefix(variable, name+"="); found {
			return value, true
		}
	}
	return "", false
}

// mergeEnv joins lists of NAME=value. The last value of a name wins.
func mergeEnv(lists ...[]string) []string {
	all := slices.Concat(lists...)
	merged, at := all[:0], make(map[string]int, len(all))
	for _, variable := range all {
		name, _, _ := strings.Cut(variable, "=")
		if i, seen := at[name]; seen {
			merged[i] = variable
		} else {
			at[name] = len(merged)
			merged = append(merged, variable)
		}
	}
	return merged
}
