package shards

import (
	"github.com/prometheus/client_golang/prometheus"

	"shortring/internal/cluster"
)

var (
	stateDesc = prometheus.NewDesc("shortring_prefix_state",
		"1 for the state that a prefix is in, and 0 for the others.", []string{"prefix", "state"}, nil)
	upDesc = prometheus.NewDesc("shortring_prefix_up",
		"1 while this router hears from a replica that can serve the prefix's links.", []string{"prefix"}, nil)
	leaderDesc = prometheus.NewDesc("shortring_prefix_has_leader",
		"1 while this router hears from a leader of the prefix.", []string{"prefix"}, nil)
	replicasDesc = prometheus.NewDesc("shortring_prefix_replicas",
		"The replicas that the prefix is to have, and those that this router hears have every write.", []string{"prefix", "state"}, nil)
	backupDesc = prometheus.NewDesc("shortring_last_backup_timestamp_seconds",
		"When the last whole backup began, or 0 if there has been none.", nil, nil)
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
	descs <- leaderDesc
	descs <- replicasDesc
	descs <- backupDesc
}

func (c collector) Collect(metrics chan<- prometheus.Metric) {
	routes := c.currentRoutes()
	catalog := routes.catalog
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
		seen := routes.byPrefix[owner].view.Load()
		name := string(owner)
		wanted := len(catalog.Prefix(owner).Replicas())
		metrics <- prometheus.MustNewConstMetric(upDesc, prometheus.GaugeValue, oneIf[seen.serving], name)
		metrics <- prometheus.MustNewConstMetric(leaderDesc, prometheus.GaugeValue, oneIf[seen.leader != nil], name)
		metrics <- prometheus.MustNewConstMetric(replicasDesc, prometheus.GaugeValue, float64(wanted), name, "wanted")
		metrics <- prometheus.MustNewConstMetric(replicasDesc, prometheus.GaugeValue, float64(seen.current), name, "current")
	}
	metrics <- prometheus.MustNewConstMetric(backupDesc, prometheus.GaugeValue, float64(max(0, catalog.LastBackup.Unix())))
}
