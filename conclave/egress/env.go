package egress

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"wardgate/conclave/sandbox"
	"wardgate/policy"
)

// Placeholder is what a command holds in the place of an endpoint's credential.
const Placeholder = "wardgate-placeholder"

const (
	// The variables that Connect and the helpers read, which a line has no reason to change.
	proxyVariable = "WARDGATE_PROXY"
	selfVariable  = "WARDGATE_SELF"

	gitVariable = "GIT_CONFIG_PARAMETERS"

	// noProxy keeps the agent's own servers on its own loopback.
	noProxy = "localhost,.localhost,127.0.0.1,::1,0.0.0.0"
)

// httpVariables name the proxy as one for HTTP. Python reads all_proxy before ALL_PROXY, and its httpx
// does not start where that names SOCKS.
var httpVariables = []string{"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy", "all_proxy", proxyVariable}

// Sets reports whether a pass may set a variable that a line has reason to read.
func Sets(egress *policy.Egress, name string) bool {
	return strings.HasSuffix(strings.ToUpper(name), "_PROXY") || len(egress.Endpoints) > 0 &&
		(slices.Contains(egress.Placeholders, name) || slices.Contains(bundleVariables, name) || name == nodeCAVariable)
}

// variables returns those, as NAME=value, that take a program to the proxy.
func (pass *Pass) variables() ([]string, error) {
	files := pass.door.proxy.files
	address := "wardgate:" + pass.secret + "@" + pass.door.listener.Addr().String()
	env := []string{
		"NO_PROXY=" + noProxy,
		"no_proxy=" + noProxy,
		"ALL_PROXY=socks5h://" + address,
		"GIT_HTTP_PROXY_AUTHMETHOD=basic", // spares git a refused first try
		// These programs would look for a newer version of themselves, and so ask about a host that nobody wants.
		"npm_config_update_notifier=false",
		"PIP_DISABLE_PIP_VERSION_CHECK=1",
		"GH_NO_UPDATE_NOTIFIER=1",
		selfVariable + "=" + files.Self,
	}
	for _, name := range httpVariables {
		env = append(env, name+"=http://"+address)
	}
	if len(pass.egress.Endpoints) == 0 {
		return env, nil
	}
	for _, name := range pass.egress.Placeholders {
		env = append(env, name+"="+Placeholder)
	}
	trust, err := files.publishTrust()
	if err != nil {
		return nil, fmt.Errorf("publishing the proxy's CA: %w", err)
	}
	return append(env, trust...), nil
}

// gitSettings is the value of gitVariable. A host's name has no quote.
func gitSettings(egress *policy.Egress) string {
	settings := "'lfs.activitytimeout=0'" // or git-lfs gives an approver 30 seconds
	for _, host := range egress.GitHosts {
		for _, remote := range []string{"git@" + host + ":", "ssh://git@" + host + "/"} {
			settings += fmt.Sprintf(" 'url.https://%s/.insteadOf=%s'", host, remote)
		}
	}
	return settings
}

// Lookup returns one of the variables that a program is given.
func (pass *Pass) Lookup(name string) (value string, set bool) { return lookup(pass.env, name) }

// lookup returns the last value of a name.
func lookup(env []string, name string) (value string, set bool) {
	for _, variable := range slices.Backward(env) {
		if value, set := strings.CutPrefix(variable, name+"="); set {
			return value, true
		}
	}
	return "", false
}

// Equip makes a command use the proxy. Its own variables win, and base has those that it gets otherwise.
func (pass *Pass) Equip(cmd *sandbox.Cmd, base []string) error {
	helpers, err := pass.door.proxy.files.publishHelpers()
	if err != nil {
		return fmt.Errorf("publishing the proxy's helpers: %w", err)
	}
	given := slices.DeleteFunc(slices.Clone(pass.env), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(cmd.Unset, name)
	})
	value := func(name string) string {
		own, set := lookup(cmd.Env, name)
		if !set && !slices.Contains(cmd.Unset, name) {
			own, _ = lookup(base, name)
		}
		return own
	}
	require := "--require " + strconv.Quote(helpers.fetch)
	extended := []string{"NODE_OPTIONS=" + strings.TrimSpace(require+" "+value("NODE_OPTIONS"))}
	if path := value("PATH"); path != "" {
		extended = append(extended, "PATH="+helpers.bin+":"+path)
	}
	if len(pass.egress.Endpoints) > 0 {
		extended = append(extended, gitVariable+"="+strings.TrimSpace(gitSettings(pass.egress)+" "+value(gitVariable)))
	}
	cmd.Env = slices.Concat(given, cmd.Env, extended)
	if slices.Contains(sshPrograms, filepath.Base(cmd.Argv[0])) { // the worker finds it without that PATH
		cmd.Argv = slices.Concat(cmd.Argv[:1], []string{"-F", helpers.sshConfig}, cmd.Argv[1:])
	}
	return nil
}
