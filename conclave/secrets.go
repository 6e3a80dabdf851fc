package conclave

import (
	"io"
	"slices"

	"wardgate/internal/scan"
)

// findSecrets learns what the secret files within the action's reach hold, if the broker asks for masking.
// It runs before the command does, which may move or delete such a file.
func (a *action) findSecrets(p *place) {
	if !a.start.MaskValues {
		return
	}
	roots := p.read
	// A root that holds the workspace may be too large to search whole.
	if !slices.Contains(roots, p.workspace) {
		roots = append([]string{p.workspace}, roots...)
	}
	a.secrets.Store(a.secretFiles.Open(roots))
}

func (a *action) secretValues() *scan.Values {
	if view := a.secrets.Load(); view != nil {
		return view.Values()
	}
	return nil
}

// masked returns the writer that keeps the values of secret files from reaching w. It must be closed.
func (a *action) masked(w io.Writer) io.WriteCloser {
	return &scan.Masker{To: w, Values: a.secretValues, Final: a.start.Preview, Terminal: a.start.Args.TTY}
}
