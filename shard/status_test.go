package shard

import (
	"errors"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"shortring/internal/disk"
	"shortring/internal/link"
	"shortring/internal/testkit"
	"shortring/internal/wire"
	"shortring/ring"
	"shortring/shard/internal/meta"
	"shortring/shard/internal/volume"
)

func TestDaysUntilFullGoByTheFirstTermToFill(t *testing.T) {
	now := time.Now()
	status := wire.Status{Capacity: 1000, Records: 400, LinksPerDay: 20}
	latest := volume.Reading{At: now, Disk: 0.5, Inodes: 0.5}
	days := func(oldest volume.Reading) string { return fmt.Sprintf("%.1f", *daysUntilFull(status, latest, oldest)) }
	testkit.Equal(t, "by records", days(volume.Reading{At: now.Add(-oneDay), Disk: 0.6, Inodes: 0.5}), "30.0")
	testkit.Equal(t, "by inodes", days(volume.Reading{At: now.Add(-oneDay / 2), Disk: 0.45, Inodes: 0.4}), "2.5")
	testkit.Equal(t, "with too short a history", days(volume.Reading{At: now.Add(-time.Minute)}), "30.0")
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
	testkit.Equal(t, "now", s.state.Figures().Totals.CreatedInDayTo(now), 24*2+1)
	testkit.Equal(t, "two days on", s.state.Figures().Totals.CreatedInDayTo(now.Add(2*oneDay)), 0)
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

func TestWrongCountsAreFoundByCheck(t *testing.T) {
	g := startGroup(t, 1, nil)
	g.write("k1", "k2")
	g.check()
	m := g.leader()
	m.stop()
	testkit.Equal(t, "findings", len(m.findings()), 0)

	options := disk.StoreOptions{Disk: &disk.Real{}, CacheBytes: 1 << 20, Logger: testkit.Logger(t)}
	db, err := meta.Open(filepath.Join(m.dir, metaDir), options)
	testkit.Must(t, err)
	totals := db.Totals()
	clear(totals.Rings[:])
	encoded, err := totals.Encode()
	testkit.Must(t, errors.Join(err, db.Adopt(encoded)))
	testkit.Equal(t, "links", db.Totals().Links, 2)
	testkit.Must(t, db.Close())
	testkit.Equal(t, "findings", fmt.Sprint(m.findings()), fmt.Sprint([]Part{PartCount}))
}
