package conclave

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"wardgate/conclave/sandbox"
)

// maxProbeOutput is how much of a tool's answer is searched for its version.
const maxProbeOutput = 8 << 10

// prober runs the CLI registry's probes.
type prober struct{ *daemon }

// rights have no roots, no network and a HOME of their own, since every agent sees the probes' results.
func (prober) rights() sandbox.Rights { return sandbox.Rights{Agent: "\x00clis", ReadOnly: true} }

func (p prober) Find(program string) (path string, allowed bool) {
	path, err := p.pool.LookPath(program, p.rights())
	return path, !errors.Is(err, sandbox.ErrNotAllowed)
}

func (p prober) Output(ctx context.Context, argv []string) ([]byte, error) {
	var out, errOut head
	stdout, stderr := &pump{to: &out, memory: &p.memory}, &pump{to: &errOut, memory: &p.memory}
	err := cmp.Or(stdout.start(), stderr.start())
	if err == nil {
		err = p.run(ctx, sandbox.Cmd{Argv: argv, Dir: "/", Files: []*os.File{nil, stdout.command, stderr.command}})
	}
	stdout.finish()
	stderr.finish()
	if err != nil {
		return nil, err
	}
	return slices.Concat(out, []byte("\n"), errOut), nil
}

func (p prober) run(ctx context.Context, cmd sandbox.Cmd) error {
	worker, err := p.pool.Lease(ctx, p.rights())
	if err != nil {
		return err
	}
	defer worker.Release()
	code, err := worker.Start(cmd).Wait()
	if err == nil && code != 0 {
		return fmt.Errorf("%s exited with %d", cmd.Argv[0], code)
	}
	return err
}

// head keeps the first maxProbeOutput bytes that are written to it.
type head []byte

func (h *head) Write(p []byte) (int, error) {
	*h = append(*h, p[:min(len(p), maxProbeOutput-len(*h))]...)
	return len(p), nil
}
