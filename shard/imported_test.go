package shard

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"testing"

	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/testkit"
	"shortring/internal/wire"
	"shortring/shard/internal/state"
	"shortring/shard/internal/tallies"
)

func imported(key string, revision uint64, to link.State, clicks int64) link.Record {
	record := inState(key, revision, to)
	record.Clicks = clicks
	return record
}

// wantRanks reads the rank rows themselves, since a list would pass over a stale one.
func wantRanks(t *testing.T, s *replica, want string) {
	t.Helper()
	testkit.Must(t, s.inView(func(view state.View) error { return view.SettleTallies(t.Context()) }))
	var got []string
	testkit.Must(t, s.readTallies(func(r *tallies.Reader) error {
		return r.Ranked(nil, false, func(at link.Position) bool {
			got = append(got, fmt.Sprint(at.Key, "=", at.Clicks))
			return true
		})
	}))
	testkit.Equal(t, "ranks", fmt.Sprint(got), want)
}

func TestImportedClicksRankThroughALinksLife(t *testing.T) {
	t.Parallel()
	s, _ := open(t, testkit.Dir(t))
	_, err := s.Put(t.Context(), wire.Writes(imported("k", 1, link.Active, 1), imported("idle", 1, link.Deleted, 4), imported("k", 2, link.Active, 3)))
	testkit.Must(t, err)
	wantRanks(t, s, "[idle=4 k=3]")
	testkit.Must(t, tally(t.Context(), s, newBatch(1, 1, "k", thisHour, 2)))
	wantRanks(t, s, "[k=5 idle=4]")
	wantClicks(t, s, "k", 2)

	put(t, s, imported("idle", 2, link.Active, 4))
	deleted := imported("idle", 3, link.Deleted, 4)
	deleted.Updated = thisHour.Start()
	put(t, s, deleted)
	testkit.Must(t, s.jobs.Age(t.Context(), (thisHour+10_000).Start()))
	put(t, s, imported("idle", 4, link.Active, 6))
	wantRanks(t, s, "[idle=6 k=5]")
	put(t, s, inState("k", 3, link.Erased))
	wantRanks(t, s, "[idle=6]")
}

func TestImportedClicksRankAfterAHandover(t *testing.T) {
	t.Parallel()
	p := openPair(t)
	put(t, p.root, imported("bk", 1, link.Active, 10))
	testkit.Must(t, errors.Join(tally(t.Context(), p.root, newBatch(1, 1, "bk", thisHour, 3)), p.setJoin(t.Context(), "first")))
	_, err := p.node.jobs.CopyParked(t.Context(), p.root, "first")
	testkit.Must(t, errors.Join(err, p.takeOver(p.root), p.root.jobs.DropHandedOver(t.Context(), p.root.catalog.Current())))
	wantRanks(t, p.node, "[bk=13]")
	wantRanks(t, p.root, "[]")
}

func TestImportedClicksRankAfterAPullAndARestore(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 1, nil)
	put(t, g.leader().replica, imported("ak", 1, link.Active, 10))
	g.click("ak", 3)
	var dump bytes.Buffer
	testkit.Must(t, g.leader().Dump(t.Context(), wire.DumpRequest{}, &dump))
	spare := g.startSpare()
	g.add(spare, false)
	g.awaitInSync()
	wantRanks(t, spare.replica, "[ak=13]")

	dir := testkit.Dir(t)
	_, err := cluster.FillFolder(dir, cluster.Identity{Cluster: cluster.NewID(), Prefix: "a"}, nil, func(folder *cluster.Folder) error {
		return Restore(t.Context(), Config{Folder: folder, Logger: testkit.Logger(t)}, func(sink wire.DumpSink) error {
			_, err := wire.ReadDump(bufio.NewReader(&dump), sink)
			// A dump's records may be newer than its tallies.
			late, encodeErr := imported("alate", 1, link.Active, 7).Encode()
			return errors.Join(err, encodeErr, sink.Add("alate", late))
		})
	})
	testkit.Must(t, err)
	restored, _ := open(t, dir)
	wantRanks(t, restored, "[ak=13 alate=7]")
}
