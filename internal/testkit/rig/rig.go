// Package rig runs the real programs on loopback. It is the one fixture of the end-to-end tests
// and the benchmarks: [Build] them once, then make a [New] rig for each config.
package rig

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Build puts the three programs into dir. Its wardgate-cli reads cli.yaml in its working directory.
func Build(dir string, flags ...string) error {
	build := exec.Command("go", append(append([]string{"build", "-o", dir + "/", "-ldflags",
		"-s -w -X main.configPath=cli.yaml"}, flags...), "wardgate/cmd/...")...)
	if len(flags) == 0 {
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
	}
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("go build: %w\n%s", err, output)
	}
	return nil
}

// Rig is a folder with the configs of a broker, its daemons and an agent, and the processes started there.
type Rig struct {
	Bin, Dir  string
	Workspace string // $WORKSPACE in a config
	Addr      string // $ADDR in a config
	URL       string
	Keys      map[string]string // by variable

	Broker    *Process
	Daemon    *Process // the one started last
	processes []*Process
}

// New lays out a rig in dir, with wardgate-cli set to the key in AGENT_KEY.
func New(bin, dir string) (*Rig, error) {
	addr, err := FreeAddr()
	if err != nil {
		return nil, err
	}
	r := &Rig{
		Bin:       bin,
		Dir:       dir,
		Workspace: filepath.Join(dir, "workspace"),
		Addr:      addr,
		URL:       "http://" + addr,
		Keys:      map[string]string{},
	}
	return r, errors.Join(os.MkdirAll(r.Workspace, 0o755), r.Write("cli.yaml", "server: $URL\nkey_env: AGENT_KEY\n"))
}

// FreeAddr finds a loopback port below the range of outgoing connections, so that it is still
// free when a broker restarts, and above 10080, the highest that browsers refuse.
func FreeAddr() (addr string, err error) {
	for range 100 {
		var listener net.Listener
		if listener, err = net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", 11000+mathrand.IntN(21000))); err == nil {
			return listener.Addr().String(), listener.Close()
		}
	}
	return "", err
}

// Key returns the key that a variable holds in this rig, and makes it on first use.
func (r *Rig) Key(variable string) string {
	if r.Keys[variable] == "" {
		r.Keys[variable] = strings.ToLower(rand.Text())
	}
	return r.Keys[variable]
}

// Write writes a file in the rig's folder, with $WORKSPACE, $DIR, $ADDR and $URL filled in.
func (r *Rig) Write(name, text string) error {
	text = strings.NewReplacer("$WORKSPACE", r.Workspace, "$DIR", r.Dir, "$ADDR", r.Addr, "$URL", r.URL).Replace(text)
	return os.WriteFile(filepath.Join(r.Dir, name), []byte(text), 0o600)
}

// Configure writes the broker's config, and a .env with a key for each variable that it names.
// A config with no server block gets one.
func (r *Rig) Configure(config string) error {
	if !regexp.MustCompile(`(?m)^server:`).MatchString(config) {
		config += "\nserver: {listen: \"$ADDR\", admin_key_env: ADMIN_KEY}\n"
	}
	for _, match := range regexp.MustCompile(`(?:key|credential|secret|token)_env: *(\w+)`).FindAllStringSubmatch(
		config, -1) {
		r.Key(match[1])
	}
	var env strings.Builder
	for variable, key := range r.Keys {
		fmt.Fprintf(&env, "%s='%s'\n", variable, key)
	}
	return errors.Join(r.Write("config.yaml", config), r.Write(".env", env.String()))
}

// Command is one of the three programs, to be run in the rig's folder.
func (r *Rig) Command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(r.Bin, program), args...)
	cmd.Dir = r.Dir
	return cmd
}

// CLI is wardgate-cli, as the agent whose key is in AGENT_KEY.
func (r *Rig) CLI(args ...string) *exec.Cmd { return r.CLIAs("AGENT_KEY", args...) }

// CLIAs is wardgate-cli, as the agent whose key is in that variable.
func (r *Rig) CLIAs(variable string, args ...string) *exec.Cmd {
	cmd := r.Command("wardgate-cli", args...)
	cmd.Env = append(os.Environ(), "AGENT_KEY="+r.Keys[variable])
	return cmd
}

// StartBroker starts the broker, and waits until it listens.
func (r *Rig) StartBroker(flags ...string) (err error) {
	if r.Broker, err = r.Start("broker", r.Command("wardgate", flags...)); err != nil {
		return err
	}
	return r.Broker.AwaitLog("listening")
}

// StartDaemon starts a daemon of that conclave, whose key is in NAME_KEY, and waits until the
// conclave is connected. settings are added to the daemon's config.
func (r *Rig) StartDaemon(name, settings string) (err error) {
	if !strings.Contains(settings, "server:") {
		settings += "\nserver: ws://$ADDR/conclaves/ws"
	}
	config := fmt.Sprintf("%s\nname: %s\nkey: %s\nstate_dir: $DIR/%[2]s-state\n", settings, name,
		r.Key(strings.ToUpper(name)+"_KEY"))
	if err := r.Write(name+".yaml", config); err != nil {
		return err
	}
	if r.Daemon, err = r.Start(name, r.Command("conclave", "-config", name+".yaml")); err != nil {
		return err
	}
	return r.Daemon.Await(func() bool {
		return strings.Contains(strings.ToLower(r.Daemon.log()), "connected") && r.Connected(name)
	})
}

// Connected reports whether wardgate-cli sees the conclave as connected.
func (r *Rig) Connected(name string) bool {
	output, _ := r.CLI("conclaves").Output()
	var listing struct {
		Conclaves []struct{ Name, Status string }
	}
	_ = json.Unmarshal(output, &listing) // no listing, no connection
	return slices.Contains(listing.Conclaves, struct{ Name, Status string }{name, "connected"})
}

// Request calls the broker with the key in that variable, and returns the status and the body.
func (r *Rig) Request(variable, method, path, body string) (int, string, error) {
	req, err := http.NewRequest(method, r.URL+path, strings.NewReader(body))
	if err != nil {
		return 0, "", err
	}
	req.Header.Set("Authorization", "Bearer "+r.Keys[variable])
	req.Close = true // brokers come and go
	resp, err := (&http.Client{Timeout: time.Minute}).Do(req)
	if err != nil {
		return 0, "", err
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	return resp.StatusCode, string(data), err
}

// Close ends the rig's processes, and returns what they logged.
func (r *Rig) Close() string {
	var logs strings.Builder
	for _, p := range slices.Backward(r.processes) {
		p.Kill()
		fmt.Fprintf(&logs, "--- %s\n%s", filepath.Base(p.LogFile), p.log())
	}
	return logs.String()
}
