package connections

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	evictedIdle, evictedStalled prometheus.Counter
}

func newMetrics(p *Pool) metrics {
	register := promauto.With(p.config.Metrics)
	gauge := func(state string, count func() int) {
		options := prometheus.GaugeOpts{
			Name: "shortring_connections", Help: "Open connections to the router, by whether they carry a request.",
			ConstLabels: prometheus.Labels{"state": state},
		}
		register.NewGaugeFunc(options, func() float64 {
			p.mu.Lock()
			defer p.mu.Unlock()
			return float64(count())
		})
	}
	gauge("active", func() int { return len(p.active) })
	gauge("idle", func() int { return p.open - len(p.active) })
	evicted := register.NewCounterVec(prometheus.CounterOpts{
		Name: "shortring_connections_evicted_total", Help: "Connections that the router closed to make room for others.",
	}, []string{"state"})
	return metrics{evictedIdle: evicted.WithLabelValues("idle"), evictedStalled: evicted.WithLabelValues("stalled")}
}
