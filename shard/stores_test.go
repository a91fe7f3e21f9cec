package shard

import (
	"context"
	"errors"
	"testing"

	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/testkit"
	"shortring/internal/wire"
	"shortring/shard/internal/state"
	"shortring/shard/internal/tallies"
)

// These are the names in a data folder. They are spelled out again here, since they may never change.
const (
	logDir      = "log"
	packDir     = "pack"
	metaDir     = "meta"
	clicksDir   = "clicks"
	asideSuffix = ".old"
)

// inView gives a view of the replica's stores to a function, and closes the view afterwards.
func (s *replica) inView(use func(state.View) error) error {
	_, view, err := s.state.LongView(context.Background())
	if err != nil {
		return err
	}
	defer view.Close()
	return use(view)
}

func (s *replica) readTallies(use func(*tallies.Reader) error) error {
	return s.inView(func(view state.View) error { return view.Tallies(use) })
}

// storedRecords returns the bytes under every key, just as the store has them. A record that fails its check has none.
func storedRecords(t *testing.T, s *replica) map[string][]byte {
	t.Helper()
	records := map[string][]byte{}
	for _, prefix := range []byte(cluster.AllPrefixes) {
		testkit.Must(t, s.inView(func(view state.View) error {
			return view.Records(prefix, func(key string, data []byte) error {
				records[key] = append([]byte(nil), data...)
				return nil
			})
		}))
	}
	return records
}

func purgesWaiting(t *testing.T, s *replica) (count int64) {
	t.Helper()
	testkit.Must(t, s.inView(func(view state.View) error {
		count = view.PurgesWaiting()
		return nil
	}))
	return count
}

// indexEntries counts the entries in the index that a filter uses, even the stale ones that a list passes over. A list
// whose context has ended looks at one entry for each page, so it counts pages. An empty index also gives one page.
func indexEntries(t *testing.T, s *replica, filter link.Filter) int {
	t.Helper()
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	query := wire.Query{Filter: filter, Limit: 1, Prefixes: cluster.AllPrefixes}
	for pages := 1; ; pages++ {
		page, err := s.List(ended, query)
		testkit.Must(t, err)
		if page.Next == nil {
			return pages
		}
		query.After = page.Next
	}
}

// checkFolder checks the folder of a stopped replica. Of the options, only Repair and Backup count.
func checkFolder(t *testing.T, dir string, options CheckOptions) (findings []Finding, err error) {
	t.Helper()
	folder, err := cluster.OpenShardFolder(dir)
	testkit.Must(t, err)
	options.Report = func(finding Finding) { findings = append(findings, finding) }
	options.Progress = func(int) {}
	options.Logger = testkit.Logger(t)
	_, err = Check(t.Context(), folder, options)
	return findings, errors.Join(err, folder.Close())
}

// runCheck checks a stopped member.
func (m *member) runCheck(repair bool) ([]Finding, error) {
	m.group.t.Helper()
	return checkFolder(m.group.t, m.dir, CheckOptions{Repair: repair})
}

// findings checks a stopped member, and returns the part that each finding is about.
func (m *member) findings() (parts []Part) {
	m.group.t.Helper()
	findings, err := m.runCheck(false)
	testkit.Must(m.group.t, err)
	for _, finding := range findings {
		parts = append(parts, finding.Part)
	}
	return parts
}
