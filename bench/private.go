package main

import (
	"errors"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"syscall"

	"wardgate/internal/testkit/rig"
)

// inPrivateNetwork runs this program again, in a network namespace, for one table that needs those programs.
func (b *bench) inPrivateNetwork(t *table, programs ...string) error {
	skip := func(why error) error {
		cells := make([]string, len(t.columns))
		cells[0] = "skipped: " + strings.TrimSpace(why.Error())
		t.add(cells...)
		return nil
	}
	for _, program := range append(rig.NetworkTools(), programs...) {
		if _, missing := exec.LookPath(program); missing != nil {
			return skip(missing)
		}
	}
	cmd, err := rig.InPrivateNetwork(b.bin(), b.dir, egressHosts, "-only", b.only.String(), "-srt", b.runtime,
		"-codex", b.codex, "-time", b.budget.String(), "-shrink", strconv.Itoa(b.shrink), t.name)
	if errors.Is(err, errors.ErrUnsupported) {
		return skip(err)
	} else if err != nil {
		return err
	}
	var complaint strings.Builder
	cmd.Stdout, cmd.Stderr = b.out, &complaint
	if err := cmd.Start(); err != nil {
		return err
	}
	b.later(func() { _ = cmd.Process.Signal(syscall.SIGTERM) }) // it has usually ended
	if err := cmd.Wait(); err != nil {
		return fmt.Errorf("%w: %s", err, &complaint)
	}
	b.rows++
	return nil
}

// inside prints the table for which inPrivateNetwork has started this program.
func (b *bench) inside() error {
	if b.privateTable == sandboxesName {
		return b.sandboxesInside()
	}
	return b.egressInside()
}
