package gate

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/charmbracelet/x/vt"

	"wardgate/internal/api"
	"wardgate/internal/scan"
	"wardgate/internal/wire"
)

const (
	// MaxJobPage is how much of each of a job's outputs a reply holds, if it is not streamed.
	MaxJobPage = 1 << 20
	// MaxScreenSource is how much of the end of a terminal's output its screen is drawn from.
	MaxScreenSource = 128 << 10
)

// read passes a job's output through the scan to the caller.
func (w *jobWork) read(ctx context.Context, t *task) error {
	start := w.request(t)
	start.Lookback, start.Seen = scan.Lookback, w.req.Offsets
	if w.req.Screen {
		return w.readScreen(ctx, t, start)
	}
	if t.buffers() {
		start.MaxOutput = MaxJobPage
	}
	for deadline := time.Now().Add(time.Duration(w.req.Wait)); ; {
		err := w.readOnce(ctx, t, start)
		// All that was new may have been held back, as the possible start of a secret.
		start.Args.Wait = api.Duration(time.Until(deadline))
		if err != nil || start.Args.Wait <= 0 || t.record.OutputBytes > 0 || t.result.Job.ExitCode != nil {
			return err
		}
		start.Args.Offsets = *t.result.Next
	}
}

// readOnce makes one call of the daemon. It leaves in start.Seen how far the daemon's output went.
func (w *jobWork) readOnce(ctx context.Context, t *task, start *wire.Start) error {
	options := t.agent.Scan
	options.Live, options.Plain = w.req.Follow, true
	output := &parts{scanned: t.scan(ctx, options)}
	seen := &start.Seen
	begin := func(at wire.Position) {
		output.begin(at)
		*seen = at.From
		if at.Lost > 0 {
			t.result.Notices = append(t.result.Notices, fmt.Sprintf("%d bytes of the job's output were dropped "+
				"before this, at the limit of what a conclave keeps of it", at.Lost))
		}
	}
	stdout, stderr := output.writers()
	exit, err := w.call(ctx, t, start, begin, tally(stdout, &seen.Stdout), tally(stderr, &seen.Stderr))
	if output.out == nil {
		return cmp.Or(err, error(api.Failed.Errorf("the conclave did not say where the job's output begins")))
	}
	finish := output.Pause
	if err == nil && !exit.More && !exit.Job.Running() {
		finish = output.End
	}
	report := finish()
	output.sum()
	t.noteFindings(ctx, report)
	t.result.Next = &api.Offsets{Stdout: output.out.Reached(), Stderr: output.err.Reached()}
	if err := cmp.Or(t.stopped(report), err, corrupted(report)); err != nil {
		return err
	}
	t.result.More = exit.More
	return nil
}

// tally returns a writer that adds to total what it writes to w.
func tally(w io.Writer, total *int64) io.Writer {
	return api.WriterFunc(func(p []byte) (int, error) {
		*total += int64(len(p))
		return w.Write(p)
	})
}

// readScreen gives the caller a terminal's screen. The filter sees the output before it is drawn, since
// a secret may wrap round the edge, and the screen after, since escape codes may lie within one.
func (w *jobWork) readScreen(ctx context.Context, t *task, start *wire.Start) error {
	start.Args.Offsets = api.Offsets{Stdout: -MaxScreenSource, Stderr: -1}
	start.MaxOutput = MaxScreenSource
	options := t.agent.Scan
	options.Screen = false
	pass := t.filter.Begin(options)
	var source bytes.Buffer
	part := pass.Part(&source, 0, 0, true)
	var next api.Offsets
	begin := func(at wire.Position) {
		part = pass.Part(&source, at.From.Stdout, at.Show.Stdout, true)
		next = at.From
	}
	stdout := api.WriterFunc(func(p []byte) (int, error) {
		if source.Len() > api.MaxBuffered {
			return 0, io.ErrShortBuffer // no daemon that keeps to MaxOutput sends that much
		}
		return part.Write(p)
	})
	exit, err := w.call(ctx, t, start, begin, tally(stdout, &next.Stdout), tally(io.Discard, &next.Stderr))
	if err != nil {
		return err
	}
	if !exit.Job.TTY {
		return api.Usage.Errorf("only a job that was started with --tty has a screen")
	}
	finish := pass.Pause
	if !exit.Job.Running() && !exit.More {
		finish = pass.End
	}
	drawn := finish()
	t.noteFindings(ctx, drawn)
	if err := t.stopped(drawn); err != nil {
		return err
	}
	var screen string
	if err := t.inTurn(ctx, func() error {
		screen = drawScreen(source.Bytes())
		return nil
	}); err != nil {
		return err
	}
	output := t.scan(ctx, t.agent.Scan)
	_, err = io.WriteString(output.stdout(t.out.Stdout()), screen)
	report := output.end(ctx)
	if len(report.Redactions) == 0 {
		t.record.Redactions = drawn.Redactions
	}
	t.result.Next = &next
	return cmp.Or(output.stopped(report), err)
}

// drawScreen returns, as lines of plain text, what a terminal shows after this output.
func drawScreen(output []byte) string {
	terminal := vt.NewEmulator(wire.TerminalColumns, wire.TerminalRows)
	terminal.SetScrollbackSize(1)
	if answers, ok := terminal.InputPipe().(io.Closer); ok {
		answers.Close() // or its answer to a query would wait for a reader
	}
	_, _ = terminal.Write(output) // fails only once it is closed
	text := strings.TrimRight(terminal.String(), "\n")
	if text == "" {
		return ""
	}
	return text + "\n"
}
