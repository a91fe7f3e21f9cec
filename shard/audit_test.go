package shard

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"shortring/fsstore"
	"shortring/internal/audit"
	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/table"
	"shortring/internal/testkit"
	"shortring/internal/wire"
	"shortring/ring"
	"shortring/shard/internal/state"
)

func withEvent(record link.Record) wire.Write {
	act := audit.Act{User: "w5o3uxdcho", Token: "k2m7qzr4ab", Kind: "link", Action: "create"}
	return wire.Write{Record: record, Audit: []audit.Event{{Act: act, Subjects: []string{record.Key}}}}
}

// auditLog returns all entries of some prefixes, read in small pages.
func auditLog(t *testing.T, s *replica, prefixes string) (entries []audit.Entry) {
	t.Helper()
	for query := (audit.Query{Limit: 37, Prefixes: prefixes}); ; {
		page, err := s.Audit(t.Context(), query)
		testkit.Must(t, err)
		entries = append(entries, page.Entries...)
		query.After = page.Next
		if page.Next == nil {
			return entries
		}
	}
}

func wantAudited(t *testing.T, s *replica, prefixes, want string) {
	t.Helper()
	var subjects []string
	for _, entry := range auditLog(t, s, prefixes) {
		subjects = append(subjects, entry.Subject)
	}
	testkit.Equal(t, "the audit log", strings.Join(subjects, " "), want)
}

func TestEventsAreStoredOnceThroughRetriesReplaysAndAPull(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 1, nil)
	m, first := g.members[0], withEvent(newRecord("k1", 1))
	g.putWrites(first, first, withEvent(newRecord("k2", 1)))
	rival := first
	rival.Title = "rival"
	_, err := wire.PutOne(t.Context(), m, rival)
	wantError(t, "a rival", err, wire.ErrConflict)
	m.crash()
	m.start()
	g.putWrites(first)
	g.putWrites(wire.Write{Record: newRecord("k3", 1), Audit: []audit.Event{{}}})
	m.stop()
	m.start()
	g.add(g.startSpare(), false)
	g.putWrites(withEvent(newRecord("k4", 1)))
	g.check()
	for _, m := range g.members {
		wantAudited(t, m.replica, "k", "k4 k2 k1")
	}
}

func TestEventsMoveWithAHandoverThatIsRepeated(t *testing.T) {
	t.Parallel()
	p := openPair(t)
	putWrite(t, p.root, withEvent(newRecord("b3", 1)))
	putWrite(t, p.root, withEvent(newRecord("c1", 1)))
	testkit.Must(t, p.root.jobs.DropHandedOver(t.Context(), p.root.catalog.Current()))
	testkit.Must(t, p.setJoin(t.Context(), "first"))
	_, err := p.node.jobs.CopyParked(t.Context(), p.root, "first")
	testkit.Must(t, errors.Join(err, p.takeOver(p.root)))
	p.node.catalog.Adopt(p.root.catalog.Current())
	testkit.Must(t, p.root.jobs.DropHandedOver(t.Context(), p.root.catalog.Current()))

	wantAudited(t, p.node, "b", "b3")
	wantAudited(t, p.root, "c", "c1")
	_, err = p.root.Audit(t.Context(), audit.Query{Limit: 10, Prefixes: "b"})
	wantError(t, "asking the old holder", err, wire.ErrMoved)
	testkit.Must(t, p.root.inView(func(view state.View) error {
		return view.Rows(table.Audit.Key(), table.After(table.Audit.Key()), func(row table.Row) error {
			testkit.Equal(t, "the prefix of a row that the root keeps", string(table.Audit.PrefixOf(row.Key)) == "b", false)
			return nil
		})
	}))
}

func TestEventsPastTheRetentionAreTrimmed(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 1, func(_ *member, config *Config) { config.AuditRetention = oneDay })
	g.putWrites(withEvent(newRecord("k1", 1)))
	g.putWrites(withEvent(newRecord("k2", 1)))
	g.click("k1", 2)
	s := g.leader().replica
	testkit.Must(t, s.jobs.Age(t.Context(), time.Now()))
	wantAudited(t, s, "k", "k2 k1")
	testkit.Must(t, s.jobs.Age(t.Context(), auditLog(t, s, "k")[0].At.ID.Time().Add(oneDay)))
	wantAudited(t, s, "k", "k2")
	g.check()
}

// Each prefix stands for a shard of its own.
func TestAuditPagesOfSeveralShardsLoseAndRepeatNothing(t *testing.T) {
	t.Parallel()
	const prefixes = "bcd"
	s, _ := open(t, testkit.Dir(t))
	random := rand.New(rand.NewPCG(7, 8))
	// written holds the subjects by action, and all of them under the empty action.
	written := map[string][]string{}
	for keys := numbered("-", 300); len(keys) > 0; {
		records := make([]wire.Write, min(len(keys), 1+random.IntN(25)))
		for i := range records {
			key := string(prefixes[random.IntN(3)]) + keys[i]
			action := []string{"create", "create", "edit"}[random.IntN(3)]
			records[i] = withEvent(newRecord(key, 1))
			records[i].Bulk = true
			records[i].Audit[0].Action = action
			written[""] = append(written[""], key)
			written[action] = append(written[action], key)
		}
		_, err := s.Put(t.Context(), records)
		testkit.Must(t, err)
		keys = keys[len(records):]
	}
	// With a context that has ended, a page ends after each event.
	late, cancel := context.WithCancel(t.Context())
	cancel()
	for range 30 {
		var entries []audit.Entry
		query := audit.Query{Action: []string{"", "create", "edit"}[random.IntN(3)]}
		for more := true; more; {
			var pages []audit.Page
			query.Limit = 1 + random.IntN(20)
			for i := range prefixes {
				query.Prefixes = prefixes[i : i+1]
				page, err := s.Audit([]context.Context{t.Context(), late}[random.IntN(2)], query)
				testkit.Must(t, err)
				pages = append(pages, page)
			}
			page := audit.Merge(pages, query.Limit)
			testkit.Equal(t, "a page is within its limit", len(page.Entries) <= query.Limit, true)
			entries = append(entries, page.Entries...)
			query.After = page.Next
			more = page.Next != nil
		}
		testkit.Equal(t, "newest first", slices.IsSortedFunc(entries, func(a, b audit.Entry) int { return a.At.Compare(b.At) }), true)
		var subjects []string
		for _, entry := range entries {
			subjects = append(subjects, entry.Subject)
		}
		slices.Sort(subjects)
		testkit.Equal(t, "subjects", strings.Join(subjects, " "), strings.Join(slices.Sorted(slices.Values(written[query.Action])), " "))
	}
}

// BenchmarkAuditBytes gives the size on disk of the entry of a create. Links come 10 ms apart.
func BenchmarkAuditBytes(b *testing.B) {
	const links = 50_000
	for name, perCall := range map[string]int{"single": 1, "bulk": 1000} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				random := rand.New(rand.NewPCG(1, 2))
				store, err := fsstore.Open(testkit.Dir(b), fsstore.Options{Logger: testkit.Logger(b)})
				testkit.Must(b, err)
				micros := time.Now().UnixMicro()
				for range links / perCall {
					var events eventList
					for range perCall {
						key := []byte{cluster.Root}
						for range 6 {
							key = append(key, ring.Alphabet[random.IntN(len(ring.Alphabet))])
						}
						events.add(cluster.Root, withEvent(link.Record{Key: string(key)}).Audit)
						micros += 1 + random.Int64N(20_000)
					}
					row := fsstore.Row{Key: table.AuditKey(audit.NewID(micros, cluster.Root)), Value: events[0].Encode()}
					testkit.Must(b, store.WriteRows([]fsstore.Row{row}))
				}
				testkit.Must(b, store.Sync())
				b.ReportMetric(float64(store.Stats().PackBytes)/links, "bytes/link")
				testkit.Must(b, store.Close())
			}
		})
	}
}
