package shard

import (
	"bytes"
	"fmt"
	"runtime"
	"sync"
	"testing"

	"shortring/internal/cluster"
	"shortring/internal/format"
	"shortring/internal/link"
	"shortring/internal/table"
	"shortring/internal/testkit"
	"shortring/internal/wire"
	"shortring/shard/internal/state"
)

// remote returns a client that calls the member over the network.
func (m *member) remote() wire.Shard {
	return wire.NewClient(m, m.id)
}

func TestChangeIsMadeOnlyIfItsConditionsHold(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 1, nil)
	root := g.leader().remote()
	first, second, ofOther := profiles.Key("u1", "1"), profiles.Key("u1", "2"), profiles.Key("u11", "1")
	g.writeRows(row(first, "stored"), row(second, "stored"), row(ofOther, "stored"))
	atMost := func(rows int) []table.Count { return []table.Count{{Start: profiles.Under("u1"), Rows: rows}} }
	for name, c := range map[string]struct {
		change table.Change
		want   error
	}{
		"the stored value":          {table.Change{Expect: []table.Row{row(first, "stored")}}, nil},
		"another value":             {table.Change{Expect: []table.Row{row(first, "stored"), row(second, "other")}}, wire.ErrConflict},
		"absence, of an absent row": {table.Change{Expect: []table.Row{{Key: profiles.Key("u1", "3")}}}, nil},
		"absence, of a stored row":  {table.Change{Expect: []table.Row{{Key: first}}}, wire.ErrConflict},
		"a value, of an absent row": {table.Change{Expect: []table.Row{row(profiles.Key("u1", "3"), "stored")}}, wire.ErrConflict},
		"as many rows as there are": {table.Change{AtMost: atMost(2)}, nil},
		"fewer rows than there are": {table.Change{AtMost: atMost(1)}, wire.ErrConflict},
	} {
		c.change.Write = []table.Row{row(profiles.Key("u2", name), "new"), row(badges.Key("u2", name), "new")}
		c.change.Audit = eventAbout("u2")
		wantError(t, "expecting "+name, root.ChangeRows(t.Context(), wire.RowChange{Change: c.change}), c.want)
		if c.want == nil {
			rememberRows(g.rows, c.change.Write)
		}
		g.check()
	}
	wantAudited(t, g.leader().replica, "a", "u2 u2 u2")
}

func TestClearRemovesARangeExceptForWhatIsWritten(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 1, nil)
	same, other := row(badges.Key("u1", "same"), "old"), row(badges.Key("u11", "1"), "old")
	g.writeRows(same, other, row(badges.Key("u1", "cleared"), "old"), row(badges.Key("u1", "edited"), "old"))
	edited := row(badges.Key("u1", "edited"), "new")
	g.changeRows(table.Change{Clear: []string{badges.Under("u1")}, Write: []table.Row{same, edited}})
	wantRows(t, g.leader().replica, mapOfRows(same, other, edited))
}

// A router that gets no answer sends the change again, by when its conditions no longer hold.
func TestRepeatedChangeIsHarmless(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 1, nil)
	m := g.leader()
	g.writeRows(row(badges.Key("u1", "old"), "old"), row(badges.Key("leaver", "1"), "old"))
	added := row(badges.Key("u1", "new"), "new")
	change := wire.RowChange{Change: table.Change{
		Expect: []table.Row{{Key: added.Key}}, AtMost: []table.Count{{Start: added.Key, Rows: 0}},
		Clear: []string{badges.Under("u1")}, Write: []table.Row{added}, Audit: eventAbout("u1"),
	}}
	testkit.Must(t, m.ChangeRows(t.Context(), change))
	applied := m.state.Applied()
	testkit.Must(t, m.ChangeRows(t.Context(), change))
	testkit.Equal(t, "the last log entry", m.state.Applied(), applied)

	erasure := wire.RowChange{Change: table.Change{EraseUser: "leaver", Audit: eventAbout("leaver")}}
	for range 2 {
		testkit.Must(t, m.ChangeRows(t.Context(), erasure))
	}
	wantRows(t, m.replica, mapOfRows(added))
	wantAudited(t, m.replica, "a", "leaver u1")
}

func TestRowThatNothingWouldEraseOrCopyIsRefused(t *testing.T) {
	t.Parallel()
	s, _ := open(t, testkit.Dir(t))
	put(t, s, inState("erased", 1, link.Erased))
	for name, c := range map[string]struct {
		row  table.Row
		want error
	}{
		"of an absent link":   {row(comments.Key("absent", "1"), "text"), wire.ErrAbsent},
		"of an erased link":   {row(comments.Key("erased", "1"), "text"), wire.ErrAbsent},
		"of no prefix":        {row(deliveries.Key(farFuture, "1", "!"), "text"), table.ErrMalformed},
		"that is malformed":   {row(profiles.Key("u1", "1"), "malformed"), table.ErrMalformed},
		"of an unknown table": {row("\xefkey", "text"), format.ErrTooNew},
	} {
		change := wire.RowChange{Change: table.Change{Write: []table.Row{c.row}}}
		wantError(t, "a row "+name, s.ChangeRows(t.Context(), change), c.want)
	}
	testkit.Equal(t, "rows", len(storedRows(t, s)), 0)
}

func TestRowsAreReadByKeyAndInPages(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 1, nil)
	root := g.leader().remote()
	for _, name := range numbered("", 5) {
		g.writeRows(row(deliveries.Key(farFuture, name, "k"), name), row(deliveries.Key(farFuture, name, "z"), "of z"))
	}
	keys := []string{deliveries.Key(farFuture, "absent", "k"), deliveries.Key(farFuture, "3", "k")}
	found, err := root.ReadRows(t.Context(), wire.RowQuery{Prefix: 'k', Keys: keys})
	testkit.Must(t, err)
	testkit.Equal(t, "by key", fmt.Sprint(found), fmt.Sprint([]table.Row{row(keys[1], "3")}))

	query := wire.RowQuery{Prefix: 'k', Start: deliveries.Key(), Limit: 2}
	for _, want := range []string{"01", "23", "4", ""} {
		page, err := root.ReadRows(t.Context(), query)
		testkit.Must(t, err)
		values := ""
		for _, row := range page {
			values += string(row.Value)
			query.After = row.Key
		}
		testkit.Equal(t, "a page", values, want)
	}
}

func TestRowsAreRefusedWhileTheClusterHasFormat1(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 1, nil)
	m := g.leader()
	_, err := wire.ChangeCatalog(t.Context(), m, func(catalog *cluster.Catalog) error {
		catalog.Format = 0
		return nil
	})
	testkit.Must(t, err)
	g.putWrites(withEvent(newRecord("k", 1)))
	for _, write := range rowInEachTable("k", "1", "text") {
		err := m.remote().ChangeRows(t.Context(), wire.RowChange{Change: table.Change{Write: []table.Row{write}}})
		wantError(t, "a change to "+table.Of(write.Key).Name, err, wire.ErrUpgrading)
		testkit.Equal(t, "it is known not to be stored", wire.Refused(err), true)
	}
	g.check()
	wantAudited(t, m.replica, "k", "k")

	// Once its only node says that it reads the latest format, the cluster moves there by itself.
	m.stop()
	g.configure = func(_ *member, config *Config) { config.Nodes.Self.Reads = format.Latest }
	m.start()
	g.writeRows(rowInEachTable("k", "1", "text")...)
	g.check()
}

// blockedIn counts the goroutines that are waiting somewhere inside a function.
func blockedIn(function string) (count int) {
	stacks := make([]byte, 4<<20)
	for stack := range bytes.SplitSeq(stacks[:runtime.Stack(stacks, true)], []byte("\n\n")) {
		if bytes.Contains(stack, []byte("[select")) && bytes.Contains(stack, []byte(function)) {
			count++
		}
	}
	return count
}

// It is not parallel, since it counts the goroutines of the whole process.
func TestChangesToTheRootsTablesAreMadeInTheOrderInWhichTheyCame(t *testing.T) {
	s, _ := open(t, testkit.Dir(t))
	counter := func(value int) []table.Row { return []table.Row{row(profiles.Key("u1", "counter"), fmt.Sprint(value))} }
	writeRows(t, s, counter(0)...)
	var changes sync.WaitGroup
	defer changes.Wait()
	// All changes wait while this holds the key that they lock.
	testkit.Must(t, s.Commit(t.Context(), []string{wire.MirrorKey}, func(state.View) (state.Commands, error) {
		for i := range 20 {
			changes.Go(func() {
				change := wire.RowChange{Change: table.Change{Expect: counter(i), Write: counter(i + 1)}}
				wantError(t, fmt.Sprint("change ", i), s.ChangeRows(t.Context(), change), nil)
			})
			testkit.Eventually(t, "the change waits", func() bool { return blockedIn("(*replica).ChangeRows") == i+1 })
		}
		return nil, nil
	}))
}
