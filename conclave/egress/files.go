package egress

import (
	"cmp"
	"crypto/sha256"
	_ "embed"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
)

var (
	//go:embed fetch.cjs
	fetchScript []byte
	//go:embed ssh.sh
	sshScript []byte
	//go:embed ssh_config
	sshConfig []byte
)

// systemBundles are where Linux distributions keep the CAs that they trust.
var systemBundles = []string{
	"/etc/ssl/certs/ca-certificates.crt",
	"/etc/pki/tls/certs/ca-bundle.crt",
	"/etc/ssl/ca-bundle.pem",
	"/etc/ssl/cert.pem",
}

// bundleVariables name a file that replaces a program's list of CAs. Node's adds to its list.
var bundleVariables = []string{
	"SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE", "PIP_CERT", "CARGO_HTTP_CAINFO",
	"AWS_CA_BUNDLE", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "DENO_CERT", "npm_config_cafile",
}

const nodeCAVariable = "NODE_EXTRA_CA_CERTS"

const systemSSHConfig = "/etc/ssh/ssh_config"

// sshPrograms take -F.
var sshPrograms = []string{"ssh", "scp", "sftp"}

// Sandbox is what the proxy needs to know of the place in which commands run.
type Sandbox struct {
	// Publish stores a file that every command can read and run, and none can write.
	Publish func(name string, data []byte) (path string, err error)
	// Listen listens on the agent's own 127.0.0.1.
	Listen func(agent string, port int) (net.Listener, error)
	UID    int               // whom commands run as
	Self   string            // the path by which a command can start this program
	Env    map[string]string // what the operator sets for all commands
}

// files makes what programs need on disk, each part when it is first wanted.
type files struct {
	Sandbox
	authority func() (*authority, error)

	mu      sync.Mutex
	helpers *helpers
	trust   []string
}

// helpers take programs to the proxy that do not read its variables.
type helpers struct {
	fetch     string // for Node's --require
	bin       string // holds a script for each of sshPrograms
	sshConfig string
}

func newFiles(sandbox Sandbox) *files {
	return &files{Sandbox: sandbox, authority: sync.OnceValues(newAuthority)}
}

// publisher keeps the first error of several calls to Publish.
type publisher struct {
	Sandbox
	err error
}

func (p *publisher) publish(name string, parts ...[]byte) string {
	path, err := p.Publish(name, slices.Concat(parts...))
	p.err = cmp.Or(p.err, err)
	return path
}

func (f *files) publishHelpers() (*helpers, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.helpers != nil {
		return f.helpers, nil
	}
	p := &publisher{Sandbox: f.Sandbox}
	include := "Include ~/.ssh/config"
	// ssh refuses to include another user's file, which root's is in a user namespace that lacks root.
	if info, err := os.Stat(systemSSHConfig); err == nil && int(info.Sys().(*syscall.Stat_t).Uid) == f.UID {
		include += " " + systemSSHConfig
	}
	made := &helpers{
		fetch:     p.publish("fetch.cjs", fetchScript),
		sshConfig: p.publish("ssh_config", []byte(include+"\n"), sshConfig),
	}
	for _, program := range sshPrograms {
		made.bin = filepath.Dir(p.publish("bin/"+program, sshScript))
	}
	if p.err == nil {
		f.helpers = made
	}
	return made, p.err
}

// publishTrust returns the variables that make programs trust the authority, beside the CAs that they trusted.
func (f *files) publishTrust() ([]string, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.trust != nil {
		return f.trust, nil
	}
	authority, err := f.authority()
	if err != nil {
		return nil, err
	}
	value := func(variable string) string { return cmp.Or(f.Env[variable], os.Getenv(variable)) }
	named := []string{systemBundle(), value(nodeCAVariable), value("NPM_CONFIG_CAFILE")}
	for _, variable := range bundleVariables {
		named = append(named, value(variable))
	}
	slices.Sort(named)
	own := authority.pem()
	// Two daemons may share the folder, and each has an authority of its own.
	name := fmt.Sprintf("ca-%.6x", sha256.Sum256(own))
	p := &publisher{Sandbox: f.Sandbox}
	bundle := p.publish(name+"-all.pem", own, readCertificates(slices.Compact(named)...))
	trust := []string{nodeCAVariable + "=" + p.publish(name+".pem", own, readCertificates(value(nodeCAVariable)))}
	for _, variable := range bundleVariables {
		trust = append(trust, variable+"="+bundle)
	}
	if p.err == nil {
		f.trust = trust
	}
	return trust, p.err
}

func systemBundle() string {
	for _, path := range systemBundles {
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	return ""
}

// readBundle gives nothing for a file that cannot be read, which gave no trust before either. The file
// may lie in a workspace, where a command could have put a FIFO in its place.
func readBundle(path string) []byte {
	const longest = 8 << 20
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	text, _ := io.ReadAll(io.LimitReader(file, longest))
	return text
}

// readCertificates returns the certificates in some files, and nothing else that they hold.
func readCertificates(paths ...string) (all []byte) {
	for _, path := range paths {
		for rest := readBundle(path); ; {
			var block *pem.Block
			if block, rest = pem.Decode(rest); block == nil {
				break
			}
			if block.Type == "CERTIFICATE" {
				all = append(all, pem.EncodeToMemory(block)...)
			}
		}
	}
	return all
}
