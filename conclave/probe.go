package conclave

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"wardgate/conclave/sandbox"
)

// maxProbeOutput is how much of a tool's answer is searched for its version.
const maxProbeOutput = 8 << 10

// prober runs the CLI registry's probes.
type prober struct{ pool *sandbox.Pool }

// rights have no roots, no network, and a HOME that is no agent's, so no agent can shape what all are told.
func (prober) rights() sandbox.Rights { return sandbox.Rights{Agent: "\x00clis", ReadOnly: true} }

func (p prober) Find(program string) (path string, allowed bool) {
	path, err := p.pool.LookPath(program, p.rights())
	return path, !errors.Is(err, sandbox.ErrNotAllowed)
}

func (p prober) Output(ctx context.Context, argv []string) ([]byte, error) {
	worker, err := p.pool.Lease(ctx, p.rights())
	if err != nil {
		return nil, err
	}
	defer worker.Release()
	source, sink, err := pipe(readEnd)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	defer context.AfterFunc(ctx, func() { source.Close() })()
	process, err := worker.Start(sandbox.Cmd{Argv: argv, Dir: "/", Files: []*os.File{nil, sink, sink}})
	sink.Close()
	if err != nil {
		return nil, err
	}
	exited := make(chan int, 1)
	go func() {
		exited <- process.Wait()
		worker.Release() // ends any child that holds the pipe open
	}()
	output, _ := io.ReadAll(io.LimitReader(source, maxProbeOutput))
	_, _ = io.Copy(io.Discard, source) // the exit code tells whether it went well
	if code := <-exited; code != 0 {
		return nil, fmt.Errorf("%s exited with %d", argv[0], code)
	}
	return output, nil
}
