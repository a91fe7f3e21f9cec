package shard

import (
	"fmt"
	"maps"
	"testing"

	"shortring/internal/mirror"
	"shortring/internal/table"
	"shortring/internal/testkit"
	"shortring/internal/wire"
	"shortring/shard/internal/state"
)

func mirrorVersion(t *testing.T, s *replica) (version mirror.Version) {
	t.Helper()
	testkit.Must(t, s.inView(func(view state.View) (err error) {
		version, err = view.MirrorVersion()
		return err
	}))
	return version
}

// fetchMirror brings a router's copy up to date from a member, over the network, and returns the update.
func fetchMirror(t *testing.T, m *member, router *mirror.Copy) mirror.Update {
	t.Helper()
	update, err := m.remote().Mirror(t.Context(), wire.MirrorRequest{Since: router.Current().Version, Node: m.id})
	testkit.Must(t, err)
	router.Apply(update)
	return update
}

// wantMirrored wants a router's copy to hold the badges among the rows, and nothing else.
func wantMirrored(t *testing.T, router *mirror.Copy, rows map[string]string) {
	t.Helper()
	want := maps.Clone(rows)
	maps.DeleteFunc(want, func(key, _ string) bool { return table.Of(key) != badges })
	if got := mapOfRows(router.Current().AsUpdate().Rows...); !maps.Equal(got, want) {
		t.Errorf("the router has %q, want %q", got, want)
	}
}

func TestRouterGetsOnlyTheChangesThatItLacks(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 2, nil)
	g.write("k")
	for _, name := range numbered("", 5) {
		g.writeRows(rowInEachTable("k", name, "first")...)
	}
	var router mirror.Copy
	wantUpdate := func(from *member, want string) {
		t.Helper()
		g.awaitInSync()
		update := fetchMirror(t, from, &router)
		testkit.Equal(t, "the update", fmt.Sprintf("full %t, %d rows, erases %t", update.Full, len(update.Rows), update.Erases), want)
		wantMirrored(t, &router, g.rows)
	}
	wantUpdate(g.leader(), "full true, 5 rows, erases false")
	wantUpdate(g.leader(), "full false, 0 rows, erases false")
	g.writeRows(rowInEachTable("k", "0", "second")...)
	wantUpdate(g.leader(), "full false, 1 rows, erases false")
	g.writeRows(row(badges.Key("u1", "1"), ""), row(badges.Key("u2", "1"), "first"))
	wantUpdate(g.follower(), "full false, 2 rows, erases false")
	g.changeRows(table.Change{EraseUser: "u2"})
	g.writeRows(row(badges.Key("u1", "2"), "second"))
	wantUpdate(g.leader(), "full false, 2 rows, erases true")

	// A replica remembers no update from before its last checkpoint and start.
	g.writeRows(row(badges.Key("u1", "3"), "second"))
	g.awaitInSync()
	m := g.follower()
	m.stop()
	m.start()
	wantUpdate(m, "full true, 4 rows, erases false")
}

func TestRestoredRootTakesARoutersNewerCopyAndRefusesChangesUntilThen(t *testing.T) {
	t.Parallel()
	var router mirror.Copy
	g := startGroup(t, 1, func(_ *member, config *Config) { config.Nodes.Mirror = &router })
	g.writeRows(row(badges.Key("u1", "kept"), "old"), row(badges.Key("u1", "revoked"), "old"), row(badges.Key("u1", "edited"), "old"))
	old := g.backUp()
	backedUp := maps.Clone(g.rows)
	g.writeRows(row(badges.Key("u1", "revoked"), ""), row(badges.Key("u1", "edited"), "new"), row(badges.Key("u1", "added"), "new"))
	fetchMirror(t, g.leader(), &router)
	seen := router.Current().Version

	root := g.restore(old)
	change := wire.RowChange{Change: table.Change{Write: []table.Row{row(badges.Key("u2", "later"), "new")}}, Seen: seen}
	wantError(t, "a change from the router", root.ChangeRows(t.Context(), change), errMirrorBehind)
	wantRows(t, root.replica, backedUp)

	fetchMirror(t, root, &router)
	wantMirrored(t, &router, g.rows)
	wantRows(t, root.replica, g.rows)
	testkit.Equal(t, "the root's version", mirrorVersion(t, root.replica), seen)

	testkit.Must(t, root.ChangeRows(t.Context(), change))
	rememberRows(g.rows, change.Write)
	update := fetchMirror(t, root, &router)
	wantMirrored(t, &router, g.rows)
	testkit.Equal(t, "rows in the next update", len(update.Rows), 1)
	testkit.Equal(t, "it outranks all that the old root may have written", update.To.Epoch > seen.Epoch, true)
}
