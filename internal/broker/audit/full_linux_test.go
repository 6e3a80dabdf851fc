package audit

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"wardgate/internal/broker/store"
	"wardgate/internal/broker/store/storetest"
	"wardgate/internal/testkit"
)

func TestAppendResumesWhenTheDiskHasRoom(t *testing.T) {
	o := storetest.SQLite(t)
	if err := syscall.Mount("tmpfs", o.Dir, "tmpfs", 0, "size=2m"); err != nil {
		testkit.Skip(t, "needs to mount a tmpfs: "+err.Error())
	}
	t.Cleanup(func() { check(t, syscall.Unmount(o.Dir, syscall.MNT_DETACH)) })
	b := newBroker(t, o)
	ballast := filepath.Join(o.Dir, "ballast")
	if err := os.WriteFile(ballast, make([]byte, 2<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling the disk: %v", err)
	}
	var written int64
	for ; ; written++ {
		if _, err := b.Append(t.Context(), new(command(Start, fmt.Sprint(written)))); errors.Is(err, store.ErrFull) {
			break
		} else if err != nil {
			t.Fatal(err)
		}
	}
	b.verifies(written) // reading needs no room
	check(t, os.Remove(ballast))
	b.verifies(written+1, b.write(command(Start, fmt.Sprint(written))))
}
