package rig

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// In a private network, every address of these blocks leads to its loopback, and none is an interface's own.
const (
	PublicBlock  = "203.0.113.0/24"
	PrivateBlock = "10.9.8.0/24"
	// OwnAddress is a public address that an interface has.
	OwnAddress = "198.51.100.1"
)

// privateNetworkVariable holds, in a private network, the folder of the built programs.
const privateNetworkVariable = "WARDGATE_RIG_BIN"

// setUpNetwork runs in the new namespaces. It drops the capabilities that a user other than root got with them.
const setUpNetwork = `
ip link set lo up
ip route add local ` + PublicBlock + ` dev lo
ip route add local ` + PrivateBlock + ` dev lo
ip address add ` + OwnAddress + `/32 dev lo
echo 0 > /proc/sys/net/ipv4/ip_unprivileged_port_start
mount --bind "$0/hosts" /etc/hosts
mount --bind "$0/resolv.conf" /etc/resolv.conf
exec setpriv --inh-caps=-all --ambient-caps=-all "$@"
`

// NetworkTools are the programs that [InPrivateNetwork] needs.
func NetworkTools() []string { return []string{"unshare", "setpriv", "mount", "ip"} }

// PrivateNetworkBin returns the folder of the built programs if this process is in a private network, or else "".
func PrivateNetworkBin() string { return os.Getenv(privateNetworkVariable) }

// InPrivateNetwork is this program again, with args, in a network namespace that reaches nothing outside it.
// There, hosts is /etc/hosts, and the name server is 127.0.0.1. dir is a folder for those files.
func InPrivateNetwork(bin, dir, hosts string, args ...string) (*exec.Cmd, error) {
	const resolver = "nameserver 127.0.0.1\noptions timeout:1 attempts:1\n"
	self, err := os.Executable()
	if err := errors.Join(err,
		os.WriteFile(filepath.Join(dir, "hosts"), []byte("127.0.0.1 localhost\n"+hosts), 0o644),
		os.WriteFile(filepath.Join(dir, "resolv.conf"), []byte(resolver), 0o644),
	); err != nil {
		return nil, err
	}
	flags := []string{"--net", "--mount"}
	if os.Geteuid() != 0 {
		flags = append(flags, "--map-current-user", "--keep-caps")
	}
	if output, err := exec.Command("unshare", append(flags, "true")...).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%w: %s", errors.ErrUnsupported, output)
	}
	cmd := exec.Command("unshare", append(append(flags, "sh", "-ec", setUpNetwork, dir, self), args...)...)
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); !strings.HasSuffix(strings.ToUpper(name), "_PROXY") {
			cmd.Env = append(cmd.Env, variable)
		}
	}
	cmd.Env = append(cmd.Env, privateNetworkVariable+"="+bin)
	return cmd, nil
}
