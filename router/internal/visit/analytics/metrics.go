package analytics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	clicks, bots                 prometheus.Counter
	droppedDetail, droppedCounts prometheus.Counter
}

func newMetrics(registry prometheus.Registerer, senders *prefixSenders) metrics {
	with := promauto.With(registry)
	seen := with.NewCounterVec(prometheus.CounterOpts{
		Name: "shortring_clicks_total", Help: "Redirects that this router has classified, as a click or a bot.",
	}, []string{"kind"})
	dropped := with.NewCounterVec(prometheus.CounterOpts{
		Name: "shortring_clicks_dropped_total",
		Help: "Redirects whose detail, or whose count, was given up for want of time, memory or disk.",
	}, []string{"what"})
	with.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "shortring_clicks_waiting_bytes", Help: "Memory of the tallies that no shard has taken yet.",
	}, func() float64 { return float64(senders.bytes.Load()) })
	with.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "shortring_clicks_spool_damaged",
		Help: "1 if some of the clicks that this router had saved could not be read at its start.",
	}, func() float64 { return oneIf(senders.spool.trouble().Damaged) })
	with.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "shortring_clicks_spool_failing", Help: "1 while this router cannot save the clicks that wait for a shard.",
	}, func() float64 { return oneIf(senders.spool.trouble().Failing) })
	return metrics{
		clicks: seen.WithLabelValues("click"), bots: seen.WithLabelValues("bot"),
		droppedDetail: dropped.WithLabelValues("detail"), droppedCounts: dropped.WithLabelValues("count"),
	}
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
