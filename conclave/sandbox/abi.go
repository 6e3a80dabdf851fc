package sandbox

import "fmt"

// The versions of Landlock's ABI that brought what the sandbox uses.
const (
	abiRename      = 2
	abiTruncate    = 3
	abiDevices     = 5
	abiSignals     = 6
	abiUnixSockets = 9
)

func noSandbox(cause string) error {
	return fmt.Errorf("cannot confine commands: %s; to run them with no sandbox, set sandbox.backend: host", cause)
}

// Enforcement says what the sandbox amounts to on this host.
type Enforcement struct {
	Backend string   `json:"backend"`
	ABI     int      `json:"abi,omitempty"`   // of Landlock
	Lacks   []string `json:"lacks,omitempty"` // what a newer kernel would do better
}

func (e Enforcement) String() string {
	if e.ABI == 0 {
		return e.Backend + " (no sandbox)"
	}
	return fmt.Sprintf("%s (ABI %d)", e.Backend, e.ABI)
}

func (p *Pool) stopsSignals() bool { return p.abi >= abiSignals || p.user != nil }

// Enforces goes by the kernel's version. [Pool.Doctor] tries each protection instead.
func (p *Pool) Enforces() Enforcement {
	if p.abi == 0 {
		return Enforcement{Backend: BackendHost, Lacks: []string{"commands can do all that their user can"}}
	}
	e := Enforcement{Backend: BackendLandlock, ABI: p.abi}
	lacks := func(missing bool, what string) {
		if missing {
			e.Lacks = append(e.Lacks, what)
		}
	}
	lacks(p.abi < abiRename, "a file cannot be renamed or linked into another folder")
	lacks(p.abi < abiTruncate, "truncate(2) and openat2(2) are refused, even inside the write roots")
	lacks(p.abi < abiDevices, "ioctl is not restricted on a device that lies inside a root")
	lacks(!p.stopsSignals(), "a command can signal the daemon and its user's other processes; set sandbox.user")
	lacks(!p.refers, "a command that may write can change the mode and times of every file of its user; set sandbox.user")
	lacks(p.abi < abiUnixSockets, "without the network, a command cannot make Unix sockets of its own, except stream pairs")
	return e
}
