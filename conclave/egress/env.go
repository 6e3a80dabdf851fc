package egress

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"wardgate/policy"
)

// Placeholder is what a command holds in the place of an endpoint's credential.
const Placeholder = "wardgate-placeholder"

const (
	// The variables that Connect and the helpers read, which a line has no reason to change.
	proxyVariable = "WARDGATE_PROXY"
	selfVariable  = "WARDGATE_SELF"

	// noProxy keeps the agent's own servers on its own loopback.
	noProxy = "localhost,.localhost,127.0.0.1,::1,0.0.0.0"
)

// Env returns the variables, as NAME=value, that take a program to the proxy. They go below the line's own.
func (pass *Pass) Env(egress *policy.Egress) ([]string, error) {
	address := "wardgate:" + pass.secret + "@" + pass.listener.Addr().String()
	env := []string{
		"NO_PROXY=" + noProxy,
		"no_proxy=" + noProxy,
		"ALL_PROXY=socks5h://" + address,
		"GIT_HTTP_PROXY_AUTHMETHOD=basic", // spares git a refused first try
		selfVariable + "=" + pass.proxy.files.Self,
	}
	// Python reads all_proxy before ALL_PROXY, and its httpx does not start where that names SOCKS.
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy", "all_proxy", proxyVariable} {
		env = append(env, name+"=http://"+address)
	}
	if len(egress.Endpoints) == 0 {
		return env, nil
	}
	for _, name := range egress.Placeholders {
		env = append(env, name+"="+Placeholder)
	}
	trust, err := pass.proxy.files.publishTrust()
	if err != nil {
		return nil, fmt.Errorf("publishing the proxy's CA: %w", err)
	}
	return append(env, trust...), nil
}

// Extend returns PATH and NODE_OPTIONS with the helpers added. lookup gives what the program would have had.
func (pass *Pass) Extend(lookup func(name string) string) ([]string, error) {
	helpers, err := pass.proxy.files.publishHelpers()
	if err != nil {
		return nil, fmt.Errorf("publishing the proxy's helpers: %w", err)
	}
	env := []string{"NODE_OPTIONS=" + strings.TrimSpace("--require "+strconv.Quote(helpers.fetch)+" "+lookup("NODE_OPTIONS"))}
	if path := lookup("PATH"); path != "" && !slices.Contains(strings.Split(path, ":"), helpers.bin) {
		env = append(env, "PATH="+helpers.bin+":"+path)
	}
	return env, nil
}
