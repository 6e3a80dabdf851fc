package wire

import (
	"strconv"
	"time"
	"unicode/utf8"

	"wardgate/internal/api"
)

// ToolCheckpoints asks for a JSON array of [api.Checkpoint] on stdout. Only the operator's routes send it.
const ToolCheckpoints = "checkpoints"

// History is what the broker knows of the action that changes or undo names.
type History struct {
	Began     time.Time `json:"began,omitzero"`      // by the broker's clock
	Unchanged bool      `json:"unchanged,omitempty"` // it has ended, and changed nothing, so it may have no checkpoint
	// Operator means that the caller is not Start.Agent, which only tells the roots and may be empty. The output of
	// changes is then a JSON [api.Changes].
	Operator bool `json:"operator,omitempty"`
}

// Protected is a change to protected files that the daemon has taken back, and will apply if it is allowed.
type Protected struct {
	Paths   []string `json:"paths"`
	Diff    string   `json:"diff"`
	Partial bool     `json:"partial,omitempty"` // Diff does not show it all
}

const (
	// MaxChangedBytes is the most that the paths in a result or a record take, as JSON.
	MaxChangedBytes = 64 << 10
	maxNotices      = 3
)

// ShownPath makes a path fit for JSON, which cannot hold bytes that are not UTF-8.
func ShownPath(path string) string {
	if utf8.ValidString(path) {
		return path
	}
	return strconv.Quote(path)
}

// FitChanged keeps as many of the paths as MaxChangedBytes allows, and counts the rest.
func FitChanged(t api.Touched) api.Touched { return fitChanged(t, MaxChangedBytes) }

// BriefChanged is [FitChanged] for what a [Job] may hold.
func BriefChanged(t api.Touched) api.Touched { return fitChanged(t, maxJobText) }

func fitChanged(t api.Touched, limit int) api.Touched {
	size := 0
	for i, path := range t.Changed {
		size += len(`"",`) + len(path)
		for _, r := range path {
			if r < ' ' || r > '~' || r == '"' || r == '\\' || r == '<' || r == '>' || r == '&' {
				size += len(`u0000`)
			}
		}
		if size > limit {
			return api.Touched{Changed: t.Changed[:i], ChangedMore: t.ChangedMore + len(t.Changed) - i}
		}
	}
	return t
}
