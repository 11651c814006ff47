// Package metrics serves what followers report, for Prometheus. Every metric has the label flow.
package metrics

import (
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/scd2c/scd2c/internal/command/runner"
	"github.com/scd2c/scd2c/internal/core/diag"
)

// Server holds the metrics of a process's flows.
type Server struct {
	URL      string
	registry *prometheus.Registry
	http     *http.Server
}

// Serve listens on an address such as 127.0.0.1:9464, until Close.
func Serve(address string) (*Server, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, diag.Connection.Wrap(err)
	}
	registry, routes := prometheus.NewRegistry(), http.NewServeMux()
	registry.MustRegister(collectors.NewGoCollector())
	registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	routes.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	server := &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }() // it ends with Close
	return &Server{"http://" + listener.Addr().String() + "/metrics", registry, server}, nil
}

// Close stops serving.
func (s *Server) Close() { _ = s.http.Close() }

// Flow is the metrics of one flow. It implements runner.Monitor.
type Flow struct {
	up, lastBatch                      prometheus.Gauge
	batches, events, late, quarantined prometheus.Counter
	retries, refusals, failures        prometheus.Counter
	seconds                            prometheus.Histogram
	sinkLag, sinkFailing               *prometheus.GaugeVec
	logBehind, logHeld                 *prometheus.GaugeVec

	behindSince atomic.Pointer[time.Time] // nil while it has caught up
}

// Add starts the metrics of a flow, whose name must be new.
func (s *Server) Add(name string) *Flow {
	prefixed := prometheus.WrapRegistererWithPrefix("scd2c_", s.registry)
	add := promauto.With(prometheus.WrapRegistererWith(prometheus.Labels{"flow": name}, prefixed))
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return add.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return add.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
	}
	errors := counter("errors_total",
		"Failures that were retried, snapshots that were refused, and failures that stopped the flow.", "kind")
	f := &Flow{
		up:          gauge("flow_up", "0 from when the flow fails until it runs again.").With(nil),
		lastBatch:   gauge("last_batch_timestamp_seconds", "When this process last applied a batch, or 0.").With(nil),
		batches:     counter("batches_total", "Batches applied.").With(nil),
		events:      counter("events_total", "Events read in those batches.").With(nil),
		late:        counter("late_events_total", "Events that came after a later one of their key.").With(nil),
		quarantined: counter("quarantined_rows_total", "Bad rows that were set aside.").With(nil),
		retries:     errors.WithLabelValues("retried"),
		refusals:    errors.WithLabelValues("refused"),
		failures:    errors.WithLabelValues("fatal"),
		logBehind:   gauge("log_behind_bytes", "Bytes of a captured log that the flow has yet to read."),
		logHeld:     gauge("log_held_bytes", "Bytes of log that a captured source holds for the flow's slot."),
		sinkLag:     gauge("sink_lag_batches", "Batches that a sink has yet to receive.", "sink"),
		sinkFailing: gauge("sink_failing", "1 while a sink is behind because of a failure.", "sink"),
	}
	f.seconds = add.NewHistogram(prometheus.HistogramOpts{Name: "batch_duration_seconds",
		Help: "How long a batch took.", Buckets: prometheus.ExponentialBuckets(0.025, 4, 8)})
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: "lag_seconds",
		Help: "How long the flow has had input to apply without a break."}, f.lag)
	f.Started()
	return f
}

func (f *Flow) lag() float64 {
	if since := f.behindSince.Load(); since != nil {
		return time.Since(*since).Seconds()
	}
	return 0
}

// Report counts a batch, unless it was skipped.
func (f *Flow) Report(s runner.Summary) {
	if s.Outcome != runner.Applied || s.Batch == 0 {
		return
	}
	f.Started()
	f.batches.Inc()
	f.events.Add(float64(s.Events))
	f.late.Add(float64(s.Late))
	f.quarantined.Add(float64(s.Quarantined))
	f.seconds.Observe(s.Seconds)
	f.lastBatch.SetToCurrentTime()
}

// Started says that the flow runs. It does nothing on a nil Flow.
func (f *Flow) Started() {
	if f != nil {
		f.up.Set(1)
	}
}

// Stopped takes the error that the flow ended with, or nil.
func (f *Flow) Stopped(err error) {
	f.up.Set(0)
	if err != nil {
		f.failures.Inc()
	}
}

// Behind implements runner.Monitor.
func (f *Flow) Behind(behind bool) {
	if behind {
		f.behindSince.CompareAndSwap(nil, new(time.Now()))
	} else {
		f.behindSince.Store(nil)
	}
}

// Retrying implements runner.Monitor.
func (f *Flow) Retrying() { f.retries.Inc() }

// Refused implements runner.Monitor.
func (f *Flow) Refused() { f.refusals.Inc() }

// SourceLog implements runner.Monitor.
func (f *Flow) SourceLog(behind, held int64) {
	f.logHeld.With(nil).Set(float64(held))
	if behind >= 0 {
		f.logBehind.With(nil).Set(float64(behind))
	} else {
		f.logBehind.Reset()
	}
}

// SinkLag implements runner.Monitor.
func (f *Flow) SinkLag(sink string, batches int64, failing bool) {
	f.sinkLag.WithLabelValues(sink).Set(float64(batches))
	if gauge := f.sinkFailing.WithLabelValues(sink); failing {
		gauge.Set(1)
	} else {
		gauge.Set(0)
	}
}
