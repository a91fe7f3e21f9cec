package shard

import (
	"github.com/prometheus/client_golang/prometheus"

	"shortring/internal/cluster"
)

func (s *Shard) registerMetrics(registry prometheus.Registerer) {
	gauge := func(name, help string, read func() float64) {
		labels := prometheus.Labels{"prefix": string(cluster.Root)}
		registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help, ConstLabels: labels}, read))
	}
	gauge("shortring_links", "Links stored that are not deleted or erased.", func() float64 {
		return float64(s.meta.Totals().Links)
	})
	gauge("shortring_records", "Keys that are taken, by links and by tombstones.", func() float64 {
		return float64(s.meta.Totals().Records)
	})
	gauge("shortring_shard_writable", "1 while the shard takes writes.", func() float64 {
		if _, err := s.journal.Lead(); err != nil {
			return 0
		}
		return 1
	})
}
