// Package telemetry turns finished actions into log lines, Prometheus metrics and OpenTelemetry
// traces. A [Telemetry] is the gate's observer. It may lose data under load or in a crash: the
// audit log is the record.
package telemetry

import (
	"context"
	"log/slog"

	"wardgate/internal/broker/gate"
	"wardgate/internal/term"
)

// Telemetry observes actions.
type Telemetry struct {
	log *slog.Logger
	*metrics
	tracer *tracer // nil without a collector
}

// New returns a Telemetry, which must be closed. Traces go to the OTLP/HTTP collector at
// otlpEndpoint, unless that is empty.
func New(ctx context.Context, otlpEndpoint string, log *slog.Logger) (t *Telemetry, err error) {
	t = &Telemetry{log: log, metrics: newMetrics()}
	if otlpEndpoint != "" {
		t.tracer, err = newTracer(ctx, otlpEndpoint, log)
	}
	return t, err
}

// Tracing implements gate.Observer.
func (t *Telemetry) Tracing() bool { return t.tracer != nil }

// Observe implements gate.Observer.
func (t *Telemetry) Observe(o gate.Observation) {
	r := o.Record
	t.count(r)
	if t.tracer != nil {
		t.tracer.export(o)
	}
	outcome := slog.Int("status", r.Status)
	if r.ExitCode != nil {
		outcome = slog.Int("exit_code", *r.ExitCode)
	}
	t.log.LogAttrs(context.Background(), slog.LevelInfo, "action", slog.String("id", r.ID), text("agent", r.Agent),
		text("scope", string(r.Scope)),
		text("tool", r.Tool), text("action", r.Action()), slog.String("decision", r.Verdict),
		slog.String("cause", r.Failure), outcome, slog.Int64("response_bytes", r.OutputBytes),
		slog.Int64("duration_ms", r.Duration.Milliseconds()),
		slog.String("source_ip", r.SourceIP), text("request_id", r.RequestID))
}

// text logs the start of what an agent wrote, so that it shows as it is.
func text(key, value string) slog.Attr {
	const maxLogged = 512
	return slog.String(key, term.Short(value, maxLogged))
}

// Close sends the traces that are left.
func (t *Telemetry) Close() error {
	if t.tracer == nil {
		return nil
	}
	return t.tracer.close()
}
