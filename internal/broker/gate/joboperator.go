package gate

import (
	"bytes"
	"context"
	"io"

	"wardgate/internal/api"
	"wardgate/internal/broker/hub"
	"wardgate/internal/scan"
	"wardgate/internal/wire"
)

// maxJobTail is how much of the end of each of a job's outputs an operator is shown.
const maxJobTail = 64 << 10

// JobTail returns, for an operator, the end of a job's stdout and then of its stderr, or else its screen.
// They pass the conclave's filter, and not the screen for planted instructions. It leaves no record.
func (g *Gate) JobTail(ctx context.Context, job hub.Job) (string, error) {
	conclave, _ := g.findConclave(ctx, g.Config(), job.Conclave)
	if conclave == nil {
		return "", api.NoSuch.Errorf("the job's conclave is gone from the config")
	}
	start := &wire.Start{Agent: job.Agent, Tool: api.ToolJobOutput, Daemon: job.Daemon, MaxOutput: maxJobTail}
	start.Args.Job, start.Args.Offsets = job.ID, api.Offsets{Stdout: -maxJobTail, Stderr: -maxJobTail}
	start.Lookback = scan.Lookback
	running, err := g.hub.Start(ctx, job.Conclave, start, nil, nil)
	if err != nil {
		return "", api.Unavailable.Errorf("%v", err)
	}
	var at wire.Position
	var raw api.Collector
	running.OnPosition = func(position wire.Position) { at = position }
	exit, err := running.Attach(raw.Stdout(), raw.Stderr())
	if err != nil {
		return "", api.Unavailable.Errorf("%v", err)
	}
	pass := conclave.Filter.Begin(scan.PassOptions{})
	var stdout, stderr bytes.Buffer
	rawOut, rawErr := raw.Bytes()
	_, _ = pass.Part(&stdout, at.From.Stdout, at.Show.Stdout, at.TTY).Write(rawOut) // a Buffer takes it all
	_, _ = pass.Part(&stderr, at.From.Stderr, at.Show.Stderr, false).Write(rawErr)
	finish := pass.Pause
	if exit.Job != nil && !exit.Job.Running() && !exit.More {
		finish = pass.End
	}
	if report := finish(); report.Blocked {
		return "", api.Refused.Errorf("the conclave's filter blocks this output")
	}
	if at.TTY {
		return g.Config().Scanner.Mask(drawScreen(stdout.Bytes())), nil
	}
	return stdout.String() + stderr.String(), nil
}

// Forward joins a connection of an operator's to a port on which one of an agent's jobs listens. It calls
// connected once the job has accepted, and reads from conn and writes to it only after that.
func (g *Gate) Forward(
	ctx context.Context, conclave, agent string, port int, conn io.ReadWriter, connected func(),
) error {
	g.hub.Expect(ctx, conclave)
	daemons := g.hub.Daemons(conclave)
	if len(daemons) == 0 {
		return api.Unavailable.Errorf("no daemon of %q is connected to this broker", conclave)
	}
	var exit wire.Exit
	for _, daemon := range daemons {
		start := &wire.Start{Agent: agent, Tool: wire.ToolForward, Daemon: daemon}
		start.Port = port
		running, err := g.hub.Start(ctx, conclave, start, nil, conn)
		if err != nil {
			return api.Unavailable.Errorf("%v", err)
		}
		running.OnPosition = func(wire.Position) { connected() }
		if exit, err = running.Attach(conn, io.Discard); err != nil || exit.Cause == "" {
			return err
		}
		if exit.Cause != api.NoSuch {
			break
		}
	}
	return exit.Cause.Errorf("%s", exit.Message)
}
