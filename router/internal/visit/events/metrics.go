package events

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	sent, dropped, failures prometheus.Counter
	waiting                 prometheus.Gauge
}

func newMetrics(registry prometheus.Registerer, sink string) metrics {
	with := promauto.With(registry)
	labels := prometheus.Labels{"sink": sink}
	counter := func(name, help string) prometheus.Counter {
		return with.NewCounter(prometheus.CounterOpts{Name: name, Help: help, ConstLabels: labels})
	}
	return metrics{
		sent: counter("shortring_events_sent_total", "Events that the sink has taken."),
		dropped: counter("shortring_events_dropped_total",
			"Events that were given up, since the sink's queue was full or the router stopped."),
		failures: counter("shortring_events_failures_total", "Tries to send a batch that failed."),
		waiting: with.NewGauge(prometheus.GaugeOpts{
			Name:        "shortring_events_waiting_bytes",
			Help:        "Memory of the events that the sink has not taken yet.",
			ConstLabels: labels,
		}),
	}
}
