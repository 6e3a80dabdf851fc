package telemetry

import (
	"context"
	"errors"
	"log/slog"
	"net/url"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"wardgate/internal/broker/gate"
	"wardgate/internal/version"
	"wardgate/internal/wire"
)

const flushTimeout = 5 * time.Second

// tracer exports the daemon's spans as well as the broker's, so that a conclave needs no way to the collector.
type tracer struct {
	batcher          sdk.SpanProcessor
	broker, conclave trace.Tracer
}

func newTracer(ctx context.Context, endpoint string, log *slog.Logger) (*tracer, error) {
	target, err := url.Parse(endpoint)
	if err != nil {
		return nil, err
	}
	if strings.Trim(target.Path, "/") == "" {
		target.Path = "/v1/traces"
	}
	exporter, err := otlptracehttp.New(ctx, otlptracehttp.WithEndpointURL(target.String()))
	if err != nil {
		return nil, err
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { log.Warn("cannot export traces", "error", err) }))
	batcher := sdk.NewBatchSpanProcessor(exporter)
	service := func(name string) trace.Tracer {
		about := resource.NewSchemaless(attribute.String("service.name", name),
			attribute.String("service.version", version.String()))
		// A caller's traceparent does not get to say that its action goes unsampled.
		return sdk.NewTracerProvider(sdk.WithSpanProcessor(batcher), sdk.WithResource(about),
			sdk.WithSampler(sdk.AlwaysSample())).Tracer("wardgate")
	}
	return &tracer{batcher, service("wardgate"), service("conclave")}, nil
}

func (t *tracer) export(o gate.Observation) {
	r := o.Record
	if len(o.Steps) == 0 {
		return
	}
	ctx := propagation.TraceContext{}.Extract(context.Background(), propagation.MapCarrier{"traceparent": o.TraceParent})
	ctx, root := t.broker.Start(ctx, "action", trace.WithTimestamp(o.Steps[0].Start),
		trace.WithSpanKind(trace.SpanKindServer), trace.WithAttributes(
			attribute.String("wardgate.action.id", r.ID), attribute.String("wardgate.agent", r.Agent),
			attribute.String("wardgate.scope", valid(string(r.Scope))),
			attribute.String("wardgate.tool", valid(r.Tool)), attribute.String("wardgate.verdict", r.Verdict)))
	if r.Failure != "" {
		root.SetStatus(codes.Error, r.Failure)
	}
	last := ctx
	for _, step := range o.Steps {
		last = emit(ctx, t.broker, step)
	}
	for _, span := range o.Conclave {
		emit(last, t.conclave, span)
	}
	root.End()
}

func emit(ctx context.Context, tracer trace.Tracer, timed wire.Span) context.Context {
	ctx, span := tracer.Start(ctx, valid(timed.Name), trace.WithTimestamp(timed.Start))
	span.End(trace.WithTimestamp(timed.Start.Add(timed.Duration)))
	return ctx
}

// valid keeps one bad string from spoiling a whole batch, which must be UTF-8.
func valid(s string) string { return strings.ToValidUTF8(s, "?") }

func (t *tracer) close() error {
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	if err := t.batcher.Shutdown(ctx); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return nil // a collector that is away fails no shutdown
}
