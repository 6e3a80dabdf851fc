package conclave

import (
	"encoding/json"
	"encoding/pem"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"wardgate/conclave/sandbox/sandboxtest"
	"wardgate/internal/api"
	"wardgate/internal/wire"
)

const minimal = "server: ws://broker/conclaves/ws\nname: code\nkey: k\n"

func load(t *testing.T, text string) (Config, error) {
	return Load(tree(t, "c.yaml: "+text)+"/c.yaml", func(name string) (string, bool) { return map[string]string{"KEY": "from env\n"}[name], true })
}

func TestAConfigOfWardgateExecLoads(t *testing.T) {
	dir := tree(t)
	c, err := load(t, "\ufeff"+strings.ReplaceAll(minimal+"cwd: "+dir+"\nallowed_bins: [rg, /usr/bin/git]\nmax_input_bytes: 1048576\nmax_output_bytes: 10485760\n", "\n", "\r\n"))
	if err != nil || c.WorkingDir != dir || len(c.AllowedBins) != 2 || c.MaxOutputBytes != 10<<20 || len(c.Secrets) != 1 {
		t.Errorf("%+v, %v", c, err)
	}
}

func TestServersAndKeys(t *testing.T) {
	c := must(load(t, "server: [https://a, 'ws://b:1/prefix/conclaves/ws/']\nname: code\nkey_env: KEY\n"))
	targets := must(c.targets())
	if targets[0].URL != "wss://a/conclaves/ws" || targets[1].URL != "ws://b:1/prefix/conclaves/ws" || targets[1].Key != "from env" {
		t.Errorf("%+v", targets)
	}
}

func TestBadConfigsNameTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"name: code\nkey: k":                                            "server: required",
		"server: ws://b\nkey: k":                                        "name: required",
		"server: ws://b\nname: code":                                    "key: required",
		"server: ws://b\nname: code\nkey_env: UNSET":                    "c.yaml:3: key_env: the variable UNSET",
		"name: code\nkey: k\nserver: broker:8080":                       "c.yaml:3: server",
		"name: code\nkey: k\nserver:\n- ws://b\n- http://b":             "c.yaml:5: server[1]: ws://b/conclaves/ws is listed twice",
		minimal + "workdir: /":                                          `"working_dir"`,
		minimal + "working_dir: /no/such":                               "c.yaml:4: working_dir: /no/such is not a folder",
		minimal + "ca_file: /dev/null":                                  "c.yaml:4: ca_file",
		minimal + "timeout: -1s":                                        "c.yaml:4: timeout",
		minimal + "allowed_bins: [bin/ls]":                              "c.yaml:4: allowed_bins[0]",
		minimal + "sandbox:\n  backend: firecracker":                    "c.yaml:5: sandbox.backend: firecracker",
		minimal + "filesystem:\n  write_roots: ['']":                    "c.yaml:5: filesystem.write_roots[0]",
		minimal + "allowed_bins: [a]\nsandbox: {allowed_commands: [b]}": "keep one",
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestAKeyInsideARootStopsTheStart(t *testing.T) {
	sandboxtest.Need(t)
	dir := tree(t)
	config := must(Load(tree(t, "c.yaml: "+minimal+"state_dir: "+dir)+"/c.yaml", nil))
	config.WorkingDir = strings.TrimSuffix(config.Secrets[0], "c.yaml")
	if err := Run(t.Context(), config, slog.New(slog.DiscardHandler)); err == nil || !strings.Contains(err.Error(), "holds the daemon's key") {
		t.Errorf("got %v", err)
	}
}

func TestCommandsCannotShapeTheNextStart(t *testing.T) {
	sandboxtest.Need(t)
	dir := tree(t, "ws/clis/", "ws/v1/", "out/", "ws/config -> ../out/c.yaml", "ws/vendor -> ../out", "ws/current -> v1", "chain -> ws/config")
	ws, program := "working_dir: "+dir+"/ws\n", filepath.Dir(must(os.Executable()))
	for _, c := range []struct{ path, settings, want string }{
		{"/out/c.yaml", ws, ""},
		{"/ws/c.yaml", ws, "/ws/c.yaml, which the daemon trusts"},
		{"/ws/c.yaml", ws + "filesystem: {allow_write: false}", ""},
		{"/ws/c.yaml", "filesystem: {read_roots: [" + dir + "/ws]}", ""},
		{"/ws/config", ws, "/ws/config, which the daemon trusts"},
		{"/chain", ws, "/chain, which the daemon trusts"},
		{"/out/c.yaml", ws + "clis_dir: " + dir + "/ws/clis", "/ws/clis, which the daemon trusts"},
		{"/out/c.yaml", "working_dir: " + program, "which the daemon trusts"},
		{"/out/c.yaml", ws + "filesystem: {read_roots: [" + dir + "/ws/vendor]}", "a symlink that commands can change"},
		{"/out/c.yaml", ws + "filesystem: {read_roots: [" + dir + "/ws/current]}", ""},
	} {
		text := "server: ws://broker\nname: code\nkey_env: KEY\nstate_dir: " + dir + "/state\n" + c.settings
		if err := os.WriteFile(dir+c.path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		config, err := Load(dir+c.path, func(string) (string, bool) { return "k", true })
		if err == nil {
			var d *daemon
			if d, err = newDaemon(config, nil); err == nil {
				d.pool.Close()
			}
		}
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestTheDefaultStateFolderIsTheDaemonsOwn(t *testing.T) {
	state := tree(t)
	t.Setenv("XDG_STATE_HOME", state)
	if dir, err := makeStateDir(Config{Name: "../code"}, nil); dir != state+"/wardgate-conclave/..%2Fcode" {
		t.Errorf("got %q, %v", dir, err)
	}
	if _, err := makeStateDir(Config{Name: "code"}, []string{"/"}); err == nil {
		t.Error("the state was put inside a root")
	}
	if err := makeOwnDir(tree(t, "link -> .") + "/link"); err == nil {
		t.Error("a planted link was accepted")
	}
}

func TestPair(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body struct{ Code string }
		if json.NewDecoder(r.Body).Decode(&body) != nil || r.URL.Path != "/pairing/redeem" || body.Code == "wrong" {
			http.Error(w, "no such code", http.StatusForbidden)
			return
		}
		_ = json.NewEncoder(w).Encode(api.Paired{Kind: body.Code, Name: "yes: #1", Key: "0123"})
	}))
	defer server.Close()
	dir := tree(t, "ca.pem: "+string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	pair := func(code string) error {
		_, err := Pair(t.Context(), Pairing{Server: server.URL, CAFile: dir + "/ca.pem", Code: code, Config: dir + "/etc/c.yaml"})
		return err
	}
	for code, want := range map[string]string{"wrong": "no such code", "agent": "ask for a new conclave code"} {
		if err := pair(code); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", code, err)
		}
	}
	if err := pair("conclave"); err != nil {
		t.Fatal(err)
	}
	if err := pair("conclave"); err == nil || !strings.Contains(err.Error(), "exists already") {
		t.Errorf("pairing again: %v", err)
	}
	c := must(Load(dir+"/etc/c.yaml", nil))
	if c.Name != "yes: #1" || c.Key != "0123" || c.CAFile == "" || c.Server[0] != "wss"+strings.TrimPrefix(server.URL, "https")+wire.Path {
		t.Errorf("%+v", c)
	}
	if mode := must(os.Stat(dir + "/etc/c.yaml")).Mode().Perm(); mode != 0o600 {
		t.Errorf("mode %o", mode)
	}
}

func TestDoctorFailsOnlyOnWhatIsBroken(t *testing.T) {
	sandboxtest.Need(t)
	b := newBroker(t, "127.0.0.1:0")
	config := Config{Server: []string{"ws://" + b.addr}, Name: "code", Key: testKey, StateDir: t.TempDir()}
	var out strings.Builder
	if err := Doctor(t.Context(), config, &out); err != nil || !strings.Contains(out.String(), "ok    no TCP") || !strings.Contains(out.String(), "accepts the key") {
		t.Errorf("%v:\n%s", err, &out)
	}
	config.Key = "wrong"
	if err := Doctor(t.Context(), config, io.Discard); err == nil {
		t.Error("a refused key passed")
	}
	b.stop()
	config.Sandbox.Backend = "host"
	if err := Doctor(t.Context(), config, &out); err != nil || !strings.Contains(out.String(), "warn  not enforced: no TCP") {
		t.Errorf("%v:\n%s", err, &out)
	}
}
