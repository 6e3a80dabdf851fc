package api

// CLI is one entry in the answer of list_clis: a command-line tool, and its state on a conclave.
type CLI struct {
	Name        string `json:"name"`
	Program     string `json:"program"` // what to type; for most tools, Name
	Category    string `json:"category"`
	Description string `json:"description"`
	Install     string `json:"install"` // how to get it

	Installed bool   `json:"installed"`
	Path      string `json:"path,omitempty"`
	Version   string `json:"version,omitempty"`

	// Excluded is set by the daemon when its allowed_bins leaves the program out.
	Excluded bool `json:"excluded,omitempty"`
	// Policy is set by the broker: allow, ask or deny, for the agent that asked.
	Policy string `json:"policy,omitempty"`
}
