package access

import (
	"cmp"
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
	{ID: "u1", Role: Admin}, {ID: "u1", Role: Editor}, {ID: "u1", Role: Contributor}, {ID: "u1", Role: Author},
	{ID: "u1", Role: Viewer}, Public, {ID: "u1", Role: "newer"},
}

func TestCan(t *testing.T) {
	// Each row says whose things are allowed to each of everyone, in that order.
	rows := map[Action]string{
		ReadLink:       "all all all own all own -",
		CreateLink:     "all all own own -   own -",
		EditLink:       "all all own own -   -   -",
		PassLinkOn:     "all all own own -   -   -",
		ReadClicks:     "all all all own all -   -",
		ExportPassword: "all all own own -   -   -",
		TakeDownLink:   "all -   -   -   -   -   -",
		ReclaimKey:     "all -   -   -   -   -   -",
		ImportAsIs:     "all -   -   -   -   -   -",
		SeeTeam:        "all all all own all -   -",
		ReadMembers:    "all -   -   -   -   -   -",
		ManageMembers:  "all -   -   -   -   -   -",
		ManageTeams:    "all -   -   -   -   -   -",
		UseDomain:      "all all all all all all -",
		ManageDomains:  "all -   -   -   -   -   -",
		ReadUser:       "all own own own own -   -",
		ManageUsers:    "all -   -   -   -   -   -",
		ManageTokens:   "all own own own own -   -",
		ManageSessions: "all own own own own -   -",
		SetPassword:    "own own own own own -   -",
		ManageBlocks:   "all -   -   -   -   -   -",
		ManageLimits:   "all -   -   -   -   -   -",
		ReadAuditLog:   "all -   -   -   -   -   -",
		ManageCluster:  "all -   -   -   -   -   -",
		TakeBackup:     "all -   -   -   -   -   -",
		UseReserve:     "all -   -   -   -   -   -",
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

func TestATeamGovernsItsLinks(t *testing.T) {
	// Each row says which of the team's links are allowed to an author who is its manager, a member, a reader, and who
	// has left it. No other action is allowed to any of them.
	rows := map[Action]string{
		ReadLink:       "all all all -",
		CreateLink:     "all all -   -",
		EditLink:       "all all -   -",
		PassLinkOn:     "all own -   -",
		ReadClicks:     "all all all -",
		ExportPassword: "all all -   -",
		SeeTeam:        "all all all -",
		ReadMembers:    "all all all -",
		ManageMembers:  "all -   -   -",
		UseDomain:      "all all all all",
	}
	for action := range permissions {
		for i, cell := range strings.Fields(cmp.Or(rows[action], "- - - -")) {
			user := User{ID: "u1", Role: Author, Teams: map[string]TeamRole{"other": Manager}}
			if i < len(TeamRoles) {
				user.Teams["t1"] = TeamRoles[i]
			}
			got := [2]bool{
				May(user, action, Link(&link.Record{Owner: "u1", Team: "t1"})), May(user, action, Link(&link.Record{Owner: "u2", Team: "t1"})),
			}
			testkit.Equal(t, string(action)+" as "+string(user.Teams["t1"]), got, [2]bool{cell != "-", cell == "all"})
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
			for _, team := range []string{"", "t1", "t2", "t3"} {
				records = append(records, link.Record{Key: link.Stored("k", label), State: link.Active, Owner: owner, Team: team})
			}
		}
	}
	users := slices.Clone(everyone)
	for _, user := range everyone {
		user.Teams = map[string]TeamRole{"t1": Member, "t2": Reader}
		users = append(users, user)
		user.Domains = []string{"brand"}
		users = append(users, user)
	}
	for _, user := range users {
		for _, action := range []Action{ReadLink, EditLink, ReadClicks} {
			reach, err := ReachOf(user, action)
			filter := link.Filter{Domains: reach.Domains}
			if !reach.Everyones {
				filter.Within = &link.Holders{User: reach.Owner, Teams: reach.Teams}
			}
			allowsAll := true
			for _, record := range records {
				allowed := May(user, action, Link(&record))
				allowsAll = allowsAll && allowed
				listed := err == nil && filter.Matches(record)
				if listed != allowed {
					t.Errorf("for %+v to %s, %+v is listed: %v, but allowed: %v", user, action, record, listed, allowed)
				}
			}
			testkit.Equal(t, "CoversAll", CoversAll(user, action), allowsAll)
		}
	}
}

func TestHighest(t *testing.T) {
	testkit.Equal(t, "of some", Highest([]Role{Viewer, Editor, Author}), Editor)
	testkit.Equal(t, "of none", Highest(nil), "")
}
