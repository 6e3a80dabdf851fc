package gate

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"io"
	"strings"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/scan"
)

// taintRenewal is how often flagged output that keeps coming marks the agent again.
const taintRenewal = time.Minute

// scanned is an action's output on its way through the filter and the screen.
type scanned struct {
	*scan.Pass
	task   *task
	digest hash.Hash         // of stdout, as the caller gets it
	errors hash.Hash         // of stderr, once there is any
	keep   func(n int) error // set if the output gathers in memory: waits for room for n more bytes
	taint  func()            // marks the agent if the output has been flagged
}

func (t *task) scan(ctx context.Context, options scan.PassOptions) *scanned {
	s := &scanned{Pass: t.filter.Begin(options), task: t, digest: sha256.New()}
	var tainted time.Time
	s.taint = func() {
		if passage, flagged := s.Flagged(); flagged && t.agent.Taint && t.gate.opts.Now().Sub(tainted) >= taintRenewal {
			tainted = t.gate.opts.Now()
			t.gate.taint(ctx, t.caller.Agent, t.mask(passage))
		}
	}
	if t.gathers() || s.Holds() {
		s.keep = t.gathering(ctx)
	}
	return s
}

// stdout returns the writer that scans into w, and digests what gets there.
func (s *scanned) stdout(w io.Writer) io.Writer {
	return s.bounded(s.Writer(s.counted(&s.task.tails.stdout, s.digested(w))))
}

// stderr is like stdout, with a digest of its own.
func (s *scanned) stderr(w io.Writer) io.Writer {
	return s.bounded(s.Writer(s.counted(&s.task.tails.stderr, s.digestedErrors(w))))
}

func (s *scanned) digested(w io.Writer) io.Writer { return io.MultiWriter(w, s.digest) }

func (s *scanned) digestedErrors(w io.Writer) io.Writer {
	return api.WriterFunc(func(p []byte) (int, error) {
		if s.errors == nil {
			s.errors = sha256.New()
		}
		s.errors.Write(p)
		return w.Write(p)
	})
}

// counted returns the writer for what the scan lets through.
func (s *scanned) counted(end *tail, w io.Writer) io.Writer {
	return api.WriterFunc(func(p []byte) (int, error) {
		s.taint() // first, since the agent can act on what it reads while the action still runs
		s.task.record.OutputBytes += int64(len(p))
		end.add(p)
		return w.Write(p)
	})
}

// bounded returns the writer for what goes into a scan, which waits for room if that gathers in memory.
func (s *scanned) bounded(scanner io.Writer) io.Writer {
	if s.keep == nil {
		return scanner
	}
	return within(s.keep, scanner)
}

// end finishes the scan, and tells the record, the caller and the store what it found.
func (s *scanned) end(ctx context.Context) scan.Report {
	report := s.End()
	s.sum()
	s.task.noteFindings(ctx, report)
	return report
}

func (t *task) noteFindings(ctx context.Context, report scan.Report) {
	t.record.Redactions = report.Redactions
	t.record.Score, t.record.Flagged = report.Score, report.Flagged
	for name := range report.Findings {
		t.record.Marks = append(t.record.Marks, "found:"+name)
	}
	t.result.Notices = append(t.result.Notices, report.Notices()...)
	if report.Flagged {
		t.result.Screen = &api.Screen{Score: report.Score, Flagged: true, Withheld: report.Withheld}
	}
	if report.Flagged && t.agent.Taint {
		t.gate.taint(ctx, t.caller.Agent, t.mask(report.Passage))
	}
}

func (s *scanned) sum() {
	s.task.record.OutputDigest = hex.EncodeToString(s.digest.Sum(nil))
	if s.errors != nil {
		s.task.record.StderrDigest = hex.EncodeToString(s.errors.Sum(nil))
	}
}

// stopped returns the refusal, if the scan kept the output from the caller.
func (s *scanned) stopped(report scan.Report) error { return s.task.stopped(report) }

func (t *task) stopped(report scan.Report) error {
	if !report.Blocked && !report.Withheld {
		return report.Err
	}
	notices := t.result.Notices
	t.result.Notices = nil
	return api.Refused.Errorf("the action ran; %s", strings.Join(notices, "; "))
}

// corrupted returns the failure, if the scan changed output that is not text.
func corrupted(report scan.Report) error {
	if !report.Corrupted {
		return nil
	}
	return api.Corrupted.Errorf("%s", report.Corruption())
}
