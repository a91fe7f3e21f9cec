package state

import (
	"fmt"
	"strings"
	"testing"

	"shortring/internal/format"
	"shortring/internal/mirror"
	"shortring/internal/table"
	"shortring/internal/testkit"
)

var badges = table.Declare(table.Table{
	ID: 0xe4, Name: "badges", Format: format.Tables, Mirrored: true, Validate: func(table.Row) error { return nil },
})

// addBadge applies a change that adds one row, and that takes the mirror to a revision.
func (s testState) addBadge(revision uint64, value string) {
	s.t.Helper()
	added := table.Row{Key: badges.Key(fmt.Sprint(revision)), Value: []byte(value)}
	s.apply(Commands{}.SetRow(added).SetMirrorVersion(mirror.Version{Revision: revision - 1}, mirror.Version{Revision: revision}))
}

func (s testState) wantUpdate(since mirror.Version, want string) {
	s.t.Helper()
	update, _, err := s.view().MirrorUpdate(since)
	testkit.Must(s.t, err)
	got := fmt.Sprintf("full %t, %d rows", update.Full, len(update.Rows))
	testkit.Equal(s.t, fmt.Sprintf("the update since %+v", since), got, want)
}

func TestHistoryOfTheMirrorIsBounded(t *testing.T) {
	s := openState(t, testkit.Dir(t), nil)
	for revision := range uint64(6) {
		s.addBadge(1+revision, strings.Repeat("x", maxMirrorHistoryBytes/4))
	}
	s.wantUpdate(mirror.Version{Revision: 3}, "full false, 3 rows")
	s.wantUpdate(mirror.Version{Revision: 2}, "full true, 6 rows")
}

func TestRouterWhoseVersionTheRootNeverHadGetsAllRowsOrNone(t *testing.T) {
	s := openState(t, testkit.Dir(t), nil)
	for revision := range uint64(3) {
		s.addBadge(1+revision, "text")
	}
	s.wantUpdate(mirror.Version{Revision: 2}, "full false, 1 rows")
	s.wantUpdate(mirror.Version{Revision: 2, Stamp: 1}, "full true, 3 rows")
	s.wantUpdate(mirror.Version{Revision: 3, Stamp: 1}, "full true, 3 rows")
	s.wantUpdate(mirror.Version{Revision: 4}, "full false, 0 rows")

	// A copy that the root takes from a router leaves a gap in the history.
	s.apply(Commands{}.SetMirrorVersion(mirror.Version{}, mirror.Version{Revision: 9}))
	s.addBadge(10, "text")
	s.wantUpdate(mirror.Version{Revision: 2}, "full true, 4 rows")
}
