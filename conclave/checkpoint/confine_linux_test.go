package checkpoint

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func TestATreeReachesOnlyItsRoot(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "echo secret > ../outside; ln -s ../outside link")
	for range 2 {
		check(t, w.with(context.Background(), []string{w.root}, nil, func(trees []*tree) error {
			return trees[0].confined(func() error {
				link := filepath.Join(w.root, "link")
				_, read := os.ReadFile(link)
				if written := os.WriteFile(link, nil, 0o600); !errors.Is(read, fs.ErrPermission) || written == nil {
					t.Errorf("through a link, reading gave %v and writing %v", read, written)
				}
				return os.WriteFile(filepath.Join(w.root, "inside"), nil, 0o600)
			})
		}))
		w.sh("cd ..; rm -r root; mkdir root; ln -s ../outside root/link")
	}
}
