package shards

import (
	"github.com/prometheus/client_golang/prometheus"

	"shortring/internal/cluster"
)

var (
	stateDesc = prometheus.NewDesc("shortring_prefix_state", "1 for the state that a prefix is in, and 0 for the others.", []string{"prefix", "state"}, nil)
	upDesc    = prometheus.NewDesc("shortring_prefix_up", "1 while this router hears the prefix's change stream.", []string{"prefix"}, nil)
)

func (s *Set) registerMetrics(metrics prometheus.Registerer) {
	s.seconds = prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "shortring_shard_request_duration_seconds", Help: "Time that this router waited for a shard.",
		Buckets: []float64{.0005, .001, .0025, .005, .01, .025, .1, .25, 1},
	}, []string{"prefix", "call"})
	metrics.MustRegister(s.seconds, collector{s})
}

// collector reports the prefixes as this router sees them.
type collector struct{ *Set }

func (collector) Describe(descs chan<- *prometheus.Desc) {
	descs <- stateDesc
	descs <- upDesc
}

func (c collector) Collect(metrics chan<- prometheus.Metric) {
	catalog := c.catalog.Current()
	if catalog == nil {
		return
	}
	oneIf := map[bool]float64{true: 1}
	for name, prefix := range catalog.Prefixes {
		for _, state := range []cluster.PrefixState{cluster.Joining, cluster.Standby, cluster.Open, cluster.Sealed} {
			metrics <- prometheus.MustNewConstMetric(stateDesc, prometheus.GaugeValue, oneIf[prefix.State == state], name, string(state))
		}
	}
	for _, owner := range catalog.Owners() {
		metrics <- prometheus.MustNewConstMetric(upDesc, prometheus.GaugeValue, oneIf[c.Epoch(owner) != 0], string(owner))
	}
}
