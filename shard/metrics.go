package shard

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"

	"shortring/internal/cluster"
)

// collector reports a shard's status as metrics.
type collector struct{ *Shard }

// Describe describes nothing, since which metrics there are depends on the catalog.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(metrics chan<- prometheus.Metric) {
	// A node that waits to be added, or that came back with an empty disk, does not speak for its prefix.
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
	gauge("shortring_shard_writable", "1 while the shard's log takes writes.", oneIf[status.Writable])
	c.collectStorage(metrics)
	if c.prefix == cluster.Root {
		gauge("shortring_open_next_at_ratio", "The fill ratio at which the root opens the next prefix.", status.OpenNextAt)
	}
}
