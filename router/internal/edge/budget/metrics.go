package budget

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"shortring/internal/api"
)

type metrics struct {
	busy, tooLarge, cutOff prometheus.Counter
}

func newMetrics(b *Budget, registry prometheus.Registerer) metrics {
	with := promauto.With(registry)
	locked := func(read func() int) func() float64 {
		return func() float64 {
			b.mu.Lock()
			defer b.mu.Unlock()
			return float64(read())
		}
	}
	pool := func(name string, limit int, held func() int) {
		labels := prometheus.Labels{"pool": name}
		with.NewGauge(prometheus.GaugeOpts{
			Name: "shortring_budget_limit_bytes", Help: "Memory that requests may hold.", ConstLabels: labels,
		}).Set(float64(limit))
		with.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "shortring_budget_used_bytes", Help: "Memory that requests are charged with.", ConstLabels: labels,
		}, locked(held))
	}
	pool("anonymous", anonymousBytes, func() int { return b.anonymous.held })
	pool("users", usersBytes, func() int { return b.usersHeld })
	with.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "shortring_budget_waiting_requests", Help: "Requests that wait for memory or for a turn.",
	}, locked(b.waiting))

	refusals := with.NewCounterVec(prometheus.CounterOpts{
		Name: "shortring_budget_refusals_total",
		Help: "Requests that were refused or cut off for want of memory or a turn.",
	}, []string{"reason"})
	return metrics{
		busy:     refusals.WithLabelValues("busy"),
		tooLarge: refusals.WithLabelValues("too_large"),
		cutOff:   refusals.WithLabelValues("stalled"),
	}
}

func (b *Budget) waiting() (count int) {
	for _, lane := range b.lanes {
		count += lane.waiting
	}
	return count
}

// refuse counts a refusal in the metrics, and returns the refusal as an error.
func (b *Budget) refuse(refusal *api.Problem) error {
	if refusal == ErrTooLarge {
		b.metrics.tooLarge.Inc()
	} else {
		b.metrics.busy.Inc()
	}
	return refusal
}
