package api

import "time"

// The tools for checkpoints.
const (
	ToolChanges = "changes"
	ToolUndo    = "undo"
)

// These name child actions in records and approvals. No agent calls them.
const (
	ToolProtected    = "protected_change"   // applies a change to protected files that was taken back
	ToolNoCheckpoint = "without_checkpoint" // lets its parent start although it cannot be undone
)

// UndoArgs are the [Args] of changes and undo.
type UndoArgs struct {
	ActionID string `json:"action_id,omitempty"`
	Diff     bool   `json:"diff,omitempty"`
	Since    bool   `json:"since,omitempty"`
}

func (a *UndoArgs) undoField(name string) any {
	switch name {
	case "action_id":
		return &a.ActionID
	case "diff":
		return &a.Diff
	case "since":
		return &a.Since
	}
	return nil
}

func undoTools() []Tool {
	id := Param{"action_id", "", "the id in the result of one of your actions", true}
	return []Tool{
		{Name: ToolChanges, Class: ClassRead, Command: "changes",
			Help:   "List the files that one of your actions added, modified or deleted.",
			Params: []Param{id, {"diff", "diff", "show the changed lines", false}}},
		{Name: ToolUndo, Class: ClassUndo, Command: "undo",
			Help: "Take back what one of your actions did to files. If one has changed since, nothing is changed. " +
				"An undo can itself be undone.",
			Params: []Param{id, {"since", "since", "take back all your later actions too", false}}},
	}
}

// Touched tells which paths an action changed. They are relative to the workspace, or absolute outside it, and in
// Go's quotes if they are not UTF-8.
type Touched struct {
	Changed     []string `json:"changed,omitempty"`
	ChangedMore int      `json:"changed_more,omitempty"` // how many did not fit
}

// The kinds of [Change].
const (
	Added    = "added"
	Modified = "modified"
	Deleted  = "deleted"
)

// Change is one path that an action changed.
type Change struct {
	Path string `json:"path"`
	Kind string `json:"kind"`
}

// Changes is what an operator is shown of one action.
type Changes struct {
	Changes []Change `json:"changes"`
	Diff    string   `json:"diff,omitempty"`
	Partial bool     `json:"partial,omitempty"` // there is more than this
}

// Checkpoint is an entry in the operator's list of changes.
type Checkpoint struct {
	ID       string    `json:"id"`
	Conclave string    `json:"conclave"`
	Agent    string    `json:"agent,omitempty"`
	Outside  bool      `json:"outside,omitempty"` // the changes belong to no action
	Held     bool      `json:"held,omitempty"`    // they took back a change to protected files, which an undo applies
	Time     time.Time `json:"time"`
	Touched
}
