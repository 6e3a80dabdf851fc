package telemetry

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"wardgate/internal/api"
	"wardgate/internal/broker/audit"
)

// metrics has no label that an agent can give new values to.
type metrics struct {
	registry   *prometheus.Registry
	factory    promauto.Factory
	actions    *prometheus.CounterVec
	duration   *prometheus.HistogramVec
	output     prometheus.Counter
	redactions *prometheus.CounterVec
	flagged    prometheus.Counter
}

func newMetrics() *metrics {
	m := &metrics{registry: prometheus.NewRegistry()}
	prefixed := prometheus.WrapRegistererWithPrefix("wardgate_", m.registry)
	prefixed.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	m.factory = promauto.With(prefixed)
	m.actions = m.factory.NewCounterVec(prometheus.CounterOpts{
		Name: "actions_total",
		Help: "Actions that are over.",
	}, []string{"tool", "verdict", "cause"})
	m.duration = m.factory.NewHistogramVec(prometheus.HistogramOpts{
		Name:    "action_duration_seconds",
		Help:    "How long actions ran.",
		Buckets: prometheus.ExponentialBuckets(0.001, 4, 11),
	}, []string{"tool"})
	m.output = m.factory.NewCounter(prometheus.CounterOpts{
		Name: "output_bytes_total",
		Help: "Bytes of output sent to agents.",
	})
	m.redactions = m.factory.NewCounterVec(prometheus.CounterOpts{
		Name: "redactions_total",
		Help: "Findings that were redacted.",
	}, []string{"pattern"})
	m.flagged = m.factory.NewCounter(prometheus.CounterOpts{
		Name: "flagged_total",
		Help: "Outputs that the screen flagged.",
	})
	return m
}

func (m *metrics) count(r *audit.Record) {
	tool := r.Tool
	if api.ClassOf(tool) == 0 {
		tool = "unknown"
	}
	m.actions.WithLabelValues(tool, r.Verdict, r.Failure).Inc()
	if r.Phase == audit.End {
		m.duration.WithLabelValues(tool).Observe(r.Duration.Seconds())
	}
	m.output.Add(float64(r.OutputBytes))
	for pattern, count := range r.Redactions {
		m.redactions.WithLabelValues(pattern).Add(float64(count))
	}
	if r.Flagged {
		m.flagged.Inc()
	}
}

// Gauge adds a metric that is read at each scrape.
func (m *metrics) Gauge(name, help string, read func() float64) {
	m.factory.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, read)
}

// ServeMetrics answers a scrape.
func (m *metrics) ServeMetrics(w http.ResponseWriter, r *http.Request) error {
	promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{}).ServeHTTP(w, r)
	return nil
}
