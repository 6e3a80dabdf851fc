package policy

// Grant is a standing answer to an ask. It never beats a deny rule, a tier or a rate limit.
// Every field that is set must match.
type Grant struct {
	ID string `json:"id,omitempty"`

	Method      string `json:"method,omitempty"`
	Path        string `json:"path,omitempty"` // exact, or a prefix if it ends in *
	Command     string `json:"command,omitempty"`
	ArgsPattern string `json:"args_pattern,omitempty"`
	CwdPattern  string `json:"cwd_pattern,omitempty"`

	// Pin narrows Command to the use that was approved.
	Pin *Pin `json:"pin,omitempty"`
	// Folder makes this a folder grant, which covers no command or request.
	Folder *Folder `json:"folder,omitempty"`
}

// Pin is the shape of an approved command.
type Pin struct {
	Args  []string `json:"args,omitempty"`  // the subcommand and flags; with Exact, every argument
	Exact bool     `json:"exact,omitempty"` // no other operands are covered
	Env   []string `json:"env,omitempty"`   // NAME=value for each variable that is not harmless
	Dir   string   `json:"dir,omitempty"`
}

// Folder is a folder that an approver has opened, with everything below it.
type Folder struct {
	Path  string `json:"path"`
	Write bool   `json:"write,omitempty"`
}

// RequestGrant is the narrow grant for an approved request: that method on that path alone.
func RequestGrant(method, escapedPath string) Grant {
	return Grant{Method: method, Path: escapedPath, Pin: &Pin{Exact: true}}
}

func (g Grant) forCommands() bool {
	return g.Command != "" || g.ArgsPattern != "" || g.CwdPattern != ""
}
