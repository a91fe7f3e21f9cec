package access

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"shortring/internal/link"
	"shortring/internal/testkit"
)

func reasonOf(err error) Reason {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return refusal.Reason
	}
	return ""
}

// everyone has a user of each role, the user Public, and a user whose role a newer release has added.
var everyone = []User{
	{ID: "u1", Role: Admin}, {ID: "u1", Role: Editor}, {ID: "u1", Role: Author}, {ID: "u1", Role: Viewer},
	Public, {ID: "u1", Role: "newer"},
}

func TestCan(t *testing.T) {
	// Each row says whose things are allowed to an admin, an editor, an author, a viewer, Public and an unknown role.
	rows := map[Action]string{
		ReadLink:       "all all own all own -",
		CreateLink:     "own own own -   own -",
		EditLink:       "all all own -   -   -",
		ReadClicks:     "all all own all -   -",
		ExportPassword: "all all own -   -   -",
		TakeDownLink:   "all -   -   -   -   -",
		ImportAsIs:     "all -   -   -   -   -",
		UseDomain:      "all all all all all -",
		ManageDomains:  "all -   -   -   -   -",
		ReadUser:       "all own own own -   -",
		ManageUsers:    "all -   -   -   -   -",
		ManageTokens:   "all own own own -   -",
		ManageSessions: "all own own own -   -",
		ManageBlocks:   "all -   -   -   -   -",
		ManageLimits:   "all -   -   -   -   -",
		ReadAuditLog:   "all -   -   -   -   -",
		ManageCluster:  "all -   -   -   -   -",
		UseReserve:     "all -   -   -   -   -",
	}
	testkit.Equal(t, "the number of actions", len(permissions), len(rows))
	// reasons gives the refusals for the user's own thing, and for someone else's.
	reasons := map[string][2]Reason{"all": {}, "own": {"", OtherOwner}, "-": {RoleLacksAction, RoleLacksAction}}
	for action, row := range rows {
		for i, cell := range strings.Fields(row) {
			user := everyone[i]
			for _, other := range []Thing{OwnedBy("u2"), SomeoneElses, Shared} {
				got := [2]Reason{reasonOf(Can(user, action, OwnedBy(user.ID))), reasonOf(Can(user, action, other))}
				testkit.Equal(t, string(action)+" as "+user.ID+", "+string(user.Role), got, reasons[cell])
			}
		}
	}
}

func TestDomainsLimitEveryRole(t *testing.T) {
	for _, role := range Roles {
		user := User{ID: "u1", Role: role, Domains: []string{"brand"}}
		for label, want := range map[string]Reason{"brand": "", "other": OtherDomain, link.DefaultDomain: OtherDomain} {
			record := link.Record{Key: link.Stored("k", label), Owner: user.ID}
			testkit.Equal(t, "a link on "+label, reasonOf(Can(user, ReadLink, Link(&record))), want)
			testkit.Equal(t, "the domain "+label, reasonOf(Can(user, UseDomain, Domain(label))), want)
		}
	}
}

func TestAUserWithNoIDOwnsNothing(t *testing.T) {
	testkit.Equal(t, "allowed", May(User{Role: Author}, ReadLink, SomeoneElses), false)
}

func TestAListCoversExactlyTheLinksThatCanAllows(t *testing.T) {
	var records []link.Record
	for _, owner := range []string{"u1", "u2", Public.ID} {
		for _, label := range []string{link.DefaultDomain, "brand"} {
			records = append(records, link.Record{Key: link.Stored("k", label), State: link.Active, Owner: owner})
		}
	}
	users := slices.Clone(everyone)
	for _, user := range everyone {
		user.Domains = []string{"brand"}
		users = append(users, user)
	}
	for _, user := range users {
		scope, err := ReachOf(user, ReadLink)
		filter := link.Filter{Owner: scope.Owner, Domains: scope.Domains}
		allowsAll := true
		for _, record := range records {
			allowed := May(user, ReadLink, Link(&record))
			allowsAll = allowsAll && allowed
			listed := err == nil && filter.Matches(record)
			if listed != allowed {
				t.Errorf("for %+v, the link %s of %s is listed: %v, but allowed: %v", user, record.Key, record.Owner, listed, allowed)
			}
		}
		testkit.Equal(t, "CoversAll", CoversAll(user, ReadLink), allowsAll)
	}
}

func TestHighest(t *testing.T) {
	testkit.Equal(t, "of some", Highest([]Role{Viewer, Editor, Author}), Editor)
	testkit.Equal(t, "of none", Highest(nil), "")
}
