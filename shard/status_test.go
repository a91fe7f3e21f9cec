package shard

import (
	"errors"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"shortring/internal/disk"
	"shortring/internal/link"
	"shortring/internal/testkit"
	"shortring/internal/wire"
	"shortring/ring"
	"shortring/shard/internal/meta"
)

func TestVolumeReadings(t *testing.T) {
	const blocksPerGiB = 1 << 30 / 4096
	for want, c := range map[string]struct {
		stat    unix.Statfs_t
		reserve int64
	}{
		// What is held back for root counts as neither used nor free.
		"0.50 0.25 45.00": {stat: unix.Statfs_t{Blocks: 100 * blocksPerGiB, Bfree: 55 * blocksPerGiB, Bavail: 45 * blocksPerGiB, Files: 4e6, Ffree: 3e6}},
		"0.96 0.00 0.80":  {stat: unix.Statfs_t{Blocks: 1000, Bfree: 40, Bavail: 40}},
		"0.10 0.99 0.20":  {stat: unix.Statfs_t{Blocks: 1000, Bfree: 900, Bavail: 900, Files: 1000, Ffree: 10}},
		"0.10 0.00 0.50":  {stat: unix.Statfs_t{Blocks: 1000, Bfree: 900, Bavail: 900}, reserve: 1800 * 4096},
		"0.00 0.00 20.00": {},
	} {
		c.stat.Bsize = 4096
		r := (&volume{reserveBytes: c.reserve}).readingOf(&c.stat, time.Now())
		testkit.Equal(t, "disk, inodes and headroom", fmt.Sprintf("%.2f %.2f %.2f", r.disk, r.inodes, r.headroom), want)
	}
}

func TestDaysUntilFullGoByTheFirstTermToFill(t *testing.T) {
	now := time.Now()
	status := wire.Status{Capacity: 1000, Records: 400, LinksPerDay: 20}
	latest := reading{at: now, disk: 0.5, inodes: 0.5}
	days := func(oldest reading) string { return fmt.Sprintf("%.1f", *daysUntilFull(status, latest, oldest)) }
	testkit.Equal(t, "by records", days(reading{at: now.Add(-day), disk: 0.6, inodes: 0.5}), "30.0")
	testkit.Equal(t, "by inodes", days(reading{at: now.Add(-day / 2), disk: 0.45, inodes: 0.4}), "2.5")
	testkit.Equal(t, "with too short a history", days(reading{at: now.Add(-time.Minute)}), "30.0")
	status.LinksPerDay = 0
	testkit.Equal(t, "when nothing grows", daysUntilFull(status, latest, latest), nil)
}

func TestLinksPerDayCountsTheLastDay(t *testing.T) {
	s, _ := open(t, testkit.Dir(t))
	now := time.Date(2030, 6, 1, 12, 30, 0, 0, time.UTC)
	for hoursAgo := range 60 {
		for n := range 2 {
			record := newRecord(fmt.Sprint("k", hoursAgo, "-", n), 1)
			record.Created = now.Add(-time.Duration(hoursAgo) * time.Hour)
			put(t, s, record)
		}
	}
	edited := newRecord("k0-0", 2)
	edited.Created = now
	put(t, s, edited)
	testkit.Equal(t, "now", s.meta.Totals().CreatedInDayTo(now), 24*2+1)
	testkit.Equal(t, "two days on", s.meta.Totals().CreatedInDayTo(now.Add(2*day)), 0)
}

func wantRings(t *testing.T, s *replica, links ...link.Record) {
	t.Helper()
	want := make([]int64, ring.Count)
	for _, record := range links {
		want[ring.Of(record.Key)]++
	}
	status, err := s.Status(t.Context())
	testkit.Must(t, err)
	testkit.Equal(t, "links by ring", fmt.Sprint(status.Rings), fmt.Sprint(want))
}

func TestCountsFromBeforeRingsShowNoSpreadAndAreFoundByCheck(t *testing.T) {
	g := startGroup(t, 1, nil)
	g.write("k1", "k2")
	g.check()
	m := g.leader()
	on := m.disk
	m.stop()
	testkit.Equal(t, "findings", len(m.findings()), 0)

	db, err := meta.Open(filepath.Join(m.dir, metaDir), disk.StoreOptions{Disk: on, CacheBytes: 1 << 20, Logger: testkit.Logger(t)})
	testkit.Must(t, err)
	encoded, err := db.Totals().Encode()
	testkit.Must(t, errors.Join(err, db.Adopt(encoded[:len(encoded)-8*ring.Count])))
	testkit.Equal(t, "links", db.Totals().Links, 2)
	testkit.Equal(t, "rings that are shown", len(db.Totals().Spread()), 0)
	testkit.Must(t, db.Close())
	testkit.Equal(t, "findings", fmt.Sprint(m.findings()), fmt.Sprint([]Part{PartCount}))
}
