package shard

import (
	"context"
	"testing"
	"time"

	"shortring/internal/audit"
	"shortring/internal/link"
	"shortring/internal/testkit"
	"shortring/internal/wire"
	"shortring/shard/internal/leader"
	"shortring/shard/internal/state"
)

const (
	oneDay      = 24 * time.Hour
	keptExpired = 30 * oneDay
)

func expiredFor(key string, age time.Duration) link.Record {
	record := newRecord(key, 1)
	record.Expires = link.Stamp(time.Now().Add(-age))
	record.Editor = "u2"
	record.Tags = []string{"tag0"}
	return record
}

func TestEachLeaderSweepsWhatExpiredLongAgo(t *testing.T) {
	t.Parallel()
	var keep time.Duration
	g := startGroup(t, 3, func(_ *member, config *Config) { config.KeepExpired = keep })
	var due []link.Record
	// A sweep deletes 100 links in each log entry, so these take three.
	for _, key := range numbered("old", 201) {
		due = append(due, expiredFor(key, 31*oneDay))
	}
	due[0].State = link.Disabled
	restored := expiredFor("restored", 90*oneDay)
	restored.Updated = link.Stamp(time.Now().Add(-oneDay))
	g.putWrites(inBulk(due...)...)
	g.put(restored, expiredFor("lately", 29*oneDay), expiredFor("later", -oneDay), newRecord("never", 1))
	g.check() // with the sweep off

	keep = keptExpired
	for _, m := range g.members {
		m.stop()
	}
	for _, m := range g.members {
		m.start()
	}
	testkit.Eventually(t, "they are swept", func() bool { return g.leader().state.Figures().Totals.Links == 4 })
	g.awaitInSync()
	for _, before := range due {
		got, err := peek(t, g.leader().replica, before.Key)
		testkit.Must(t, err)
		if got.State != link.Deleted || got.StateBefore != before.State || !got.Swept || got.Revision != 2 || got.Editor != "" ||
			got.Updated.IsZero() || got.URL != before.URL || !got.Expires.Equal(before.Expires) {
			t.Fatalf("swept as %+v", got)
		}
		g.want[got.Key] = got
	}
	g.check() // it counts the entries of each index
	for _, m := range g.members {
		testkit.Must(t, m.inView(func(view state.View) error {
			// With a fourth entry, even a stale one, there would be an entry to go on after.
			left, goOnAfter, err := view.Expired(time.Now().Add(2*oneDay), nil, 4)
			testkit.Equal(t, "links in the expiry index", len(left), 3)
			testkit.Equal(t, "it has other entries", goOnAfter != nil, false)
			return err
		}))
		loose, err := m.Loose(t.Context(), "old1")
		testkit.Must(t, err)
		testkit.Equal(t, "a swept link is a file", loose, false)
		entries := auditLog(t, m.replica, "o")
		testkit.Equal(t, "entries of the audit log", len(entries), len(due))
		testkit.Equal(t, "their act", entries[0].Act, audit.Act{Kind: "link", Action: "delete"})
	}
	_, err := wire.Put(t.Context(), g.leader(), newRecord("old1", 1))
	wantError(t, "taking a swept key", err, wire.ErrConflict)
}

// beforePut is a replica on which something happens after a job has chosen its writes, and before they are made.
type beforePut struct {
	leader.Replica
	do func([]wire.Write)
}

func (b beforePut) Put(ctx context.Context, writes []wire.Write) ([]wire.Result, error) {
	b.do(writes)
	return b.Replica.Put(ctx, writes)
}

func TestSweepYieldsToAnEditAndToAHandover(t *testing.T) {
	t.Parallel()
	p := openPair(t)
	for _, key := range []string{"b-frozen", "edited", "plain"} {
		put(t, p.root, expiredFor(key, oneDay))
	}
	p.root.jobs.KeepExpired = time.Hour
	p.root.jobs.Replica = beforePut{Replica: p.root, do: func(writes []wire.Write) {
		testkit.Equal(t, "links that are due", len(writes), 3)
		put(t, p.root, newRecord("edited", 2))
		testkit.Must(t, p.setJoin(t.Context(), "first"))
	}}
	swept, err := p.root.jobs.Sweep(t.Context())
	testkit.Must(t, err)
	testkit.Equal(t, "links swept", swept, 1)
	for key, want := range map[string]link.State{"b-frozen": link.Active, "edited": link.Active, "plain": link.Deleted} {
		got, err := peek(t, p.root, key)
		testkit.Must(t, err)
		testkit.Equal(t, key, got.State, want)
	}
}
