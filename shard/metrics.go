package shard

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"shortring/internal/cluster"
	"shortring/internal/wire"
)

// collector reports a shard's status as metrics.
type collector struct {
	*replica
	started time.Time
}

// Describe describes nothing, since which metrics there are depends on the catalog.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(metrics chan<- prometheus.Metric) {
	// A node that waits to be added, or that came back with an empty disk, must not report figures for its prefix.
	if catalog := c.catalog.Current(); catalog == nil || catalog.PrefixOn(c.node) == 0 {
		return
	}
	gauge := func(name, help string, value float64, term ...string) {
		desc := prometheus.NewDesc(name, help, []string{"term"}[:len(term)], prometheus.Labels{"prefix": string(c.prefix)})
		metrics <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, term...)
	}
	oneIf := map[bool]float64{true: 1}

	status, err := c.Status(context.Background())
	if err != nil {
		c.logger.Warn("the fill ratio cannot be measured", "cause", err)
	}
	gauge("shortring_links", "Links stored that are not deleted or erased.", float64(status.Links))
	gauge("shortring_records", "Keys that are taken, by links and by tombstones.", float64(status.Records))
	gauge("shortring_fill_ratio", "The largest of the prefix's fill terms.", status.Fill().Ratio)
	for _, term := range status.Terms() {
		gauge("shortring_fill_term_ratio", "Records over capacity, disk used, and inodes used.", term.Ratio, term.Name)
	}
	gauge("shortring_below_reserve", "1 while new links are refused for want of disk.", oneIf[status.BelowReserve])
	gauge("shortring_shard_writable", "1 while the replica takes part in its group's log.", oneIf[status.Trouble == ""])
	gauge("shortring_replica_leader", "1 while the replica leads its group.", oneIf[status.Role == wire.Leader])
	gauge("shortring_replica_applied_index",
		"The last entry of the group's log that the replica has applied.", float64(status.Applied))
	gauge("shortring_replica_lag_seconds", "How long the replica has been behind its leader, or without one.", c.lagSeconds(status))
	gauge("shortring_replica_copied_ratio",
		"How much of the prefix the replica has copied: 1 once it is whole.", copiedRatio(status))
	damaged := float64(status.Damaged) + oneIf[status.PackDamaged] + oneIf[status.TalliesPartial]
	gauge("shortring_damaged", "Records and stores that are known to be damaged, and are not repaired yet.", damaged)
	gauge("shortring_clicks_lost",
		"1 while the replica has lost clicks, until it has copied them or the loss is accepted.", oneIf[status.TalliesPartial])
	gauge("shortring_clock_doubted",
		"1 while the system's clock is more than a day from the replica's trusted time.", oneIf[status.ClockDoubted])
	c.collectStorage(metrics)
	if c.prefix == cluster.Root {
		gauge("shortring_open_next_at_ratio", "The fill ratio at which the root opens the next prefix.", status.OpenNextAt)
	}
}

// lagSeconds returns how far the replica is behind. For one that has never caught up, it counts from the start.
func (c collector) lagSeconds(status wire.Status) float64 {
	if status.Lag == nil {
		return time.Since(c.started).Seconds()
	}
	return status.Lag.Seconds()
}

func copiedRatio(status wire.Status) float64 {
	switch {
	case status.Whole:
		return 1
	case status.ToCopy == 0:
		return 0
	}
	return min(0.99, float64(status.Copied)/float64(status.ToCopy))
}
