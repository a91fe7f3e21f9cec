package shard

import (
	"github.com/prometheus/client_golang/prometheus"
)

func (c collector) collectStorage(metrics chan<- prometheus.Metric) {
	send := func(kind prometheus.ValueType, name, help string, value int64, part ...string) {
		desc := prometheus.NewDesc(name, help, []string{"part"}[:len(part)], prometheus.Labels{"prefix": string(c.prefix)})
		metrics <- prometheus.MustNewConstMetric(desc, kind, float64(value), part...)
	}
	figures := c.state.Figures()
	stats := figures.Store
	var (
		purgesWaiting int64
		indexing      bool
	)
	if view, err := c.state.View(); err == nil {
		purgesWaiting = view.PurgesWaiting()
		indexing = view.Indexing()
		view.Close()
	}
	oneIf := map[bool]int64{true: 1}
	send(prometheus.CounterValue, "shortring_damage_found_total",
		"Damaged records and stores that reads and the scrub have found.", figures.DamageFound)
	send(prometheus.GaugeValue, "shortring_loose_links", "Records that are files.", stats.Loose)
	send(prometheus.GaugeValue, "shortring_loose_limit",
		"The files past which the packer works, or -1 if it never does.", figures.LooseLimit)
	send(prometheus.CounterValue, "shortring_packer_links_total", "Files that the packer has moved to the pack.", stats.Moved)
	send(prometheus.GaugeValue, "shortring_packer_active", "1 while the packer works.", oneIf[stats.Packing])
	send(prometheus.GaugeValue, "shortring_purge_pending",
		"Erased links whose bytes may still be in the stores' files, counted up to 10,000.", purgesWaiting)
	send(prometheus.GaugeValue, "shortring_shard_indexing",
		"1 while reports are slower than they will be once the work in the background has caught up.", oneIf[indexing])
	for part, bytes := range c.state.DiskBytes() {
		send(prometheus.GaugeValue, "shortring_disk_bytes", "Space taken on disk. The tree's is an estimate, for ext4.", bytes, part)
	}
}
