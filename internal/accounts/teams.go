package accounts

import (
	"iter"
	"slices"
	"strings"

	"shortring/internal/access"
	"shortring/internal/audit"
	"shortring/internal/link"
	"shortring/internal/table"
)

// TeamKind is how the audit log and the table of names spell the kind of a team.
const TeamKind = "team"

// Membership says that a user is in a team.
type Membership struct {
	User string          `json:"user"`
	Team string          `json:"team"`
	Role access.TeamRole `json:"role"`
	// ByGroup says that a group of the user's provider brought the membership, so each sign-in renews or ends it.
	ByGroup bool `json:"by_group,omitempty"`
}

func (m Membership) key() string {
	return table.Members.Key(m.User, m.Team)
}

func teamClaimKey(name string) string {
	return claimKey("team " + link.Fold(name))
}

// Team returns the team with this id.
func (v View) Team(id string) (access.Team, bool) {
	return decode[access.Team](v.snapshot.Get(table.Teams.Key(id)))
}

// FindTeam returns the team with this id, or else the team with this name in any letter case.
func (v View) FindTeam(idOrName string) (access.Team, bool) {
	if team, found := v.Team(idOrName); found {
		return team, true
	}
	held, _ := decode[claim](v.snapshot.Get(teamClaimKey(idOrName)))
	return v.Team(held.Team)
}

// Teams yields the teams that come after a place, oldest first.
func (v View) Teams(after Place) iter.Seq[access.Team] {
	return byAge[access.Team](v, table.Teams, after)
}

// TeamsWithDomain yields the teams that have the domain with this label.
func (v View) TeamsWithDomain(label string) iter.Seq[access.Team] {
	return decodeAll[access.Team](v.snapshot.ByTerm(table.Teams, table.TeamsWithDomain(label), ""))
}

// TeamsWithGroup yields the teams that a provider's group is mapped to.
func (v View) TeamsWithGroup(group string) iter.Seq[access.Team] {
	return decodeAll[access.Team](v.snapshot.ByTerm(table.Teams, table.TeamsWithGroup(group), ""))
}

// TeamsHaveGroups reports whether any team has a provider's group mapped to it.
func (v View) TeamsHaveGroups() bool {
	for range v.snapshot.ByTerm(table.Teams, table.AnyGroup, "") {
		return true
	}
	return false
}

// Membership returns a user's membership of a team.
func (v View) Membership(userID, teamID string) (Membership, bool) {
	return decode[Membership](v.snapshot.Get(table.Members.Key(userID, teamID)))
}

// MembershipsOf returns the memberships of one user.
func (v View) MembershipsOf(userID string) []Membership {
	return slices.Collect(decodeAll[Membership](v.snapshot.Rows(table.Members.Under(userID))))
}

// MembersOf yields the memberships of one team.
func (v View) MembersOf(teamID string) iter.Seq[Membership] {
	return decodeAll[Membership](v.snapshot.ByTerm(table.Members, table.MembersOfTeam(teamID), ""))
}

// CountMembers returns how many members a team has.
func (v View) CountMembers(teamID string) int {
	return countRows(v.snapshot.ByTerm(table.Members, table.MembersOfTeam(teamID), ""))
}

// CountTeamsOf returns in how many teams a user is.
func (v View) CountTeamsOf(userID string) int {
	return countRows(v.snapshot.Rows(table.Members.Under(userID)))
}

func countRows(rows iter.Seq[table.Row]) (count int) {
	for range rows {
		count++
	}
	return count
}

// AsCaller returns a user with their roles in their teams filled in, which decisions on permissions need.
func (v View) AsCaller(user access.User) access.User {
	user.Teams = nil
	for _, membership := range v.MembershipsOf(user.ID) {
		if user.Teams == nil {
			user.Teams = map[string]access.TeamRole{}
		}
		user.Teams[membership.Team] = membership.Role
	}
	return user
}

func teamNameRow(team access.Team) table.Row {
	return newRow(NameKey(TeamKind, team.ID), Name{Name: team.Name})
}

// AddTeam adds a team, provided that its id and its name are free.
func (p *Plan) AddTeam(team access.Team) {
	p.write(newRow(table.Teams.Key(team.ID), team))
	p.claimTeamName(team)
	p.writeFirstName(teamNameRow(team))
	p.record(TeamKind, "create", team.ID)
}

func (p *Plan) claimTeamName(team access.Team) {
	key := teamClaimKey(team.Name)
	p.change.Expect = append(p.change.Expect, table.Row{Key: key})
	p.write(newRow(key, claim{Team: team.ID}))
}

// EditTeam replaces a team that the view has, provided that a new name is free.
func (p *Plan) EditTeam(team access.Team) {
	row := p.expect(table.Teams.Key(team.ID))
	before, _ := decode[access.Team](row)
	p.write(rewrite(row, team), teamNameRow(team))
	if teamClaimKey(before.Name) != teamClaimKey(team.Name) {
		p.write(table.Row{Key: teamClaimKey(before.Name)})
		p.claimTeamName(team)
	}
	if changed := audit.Changed(before, team); len(changed) > 0 {
		p.record(TeamKind, "edit", team.ID, changed...)
	}
}

// RemoveTeam removes a team, and the memberships that the view has for it. The table of names keeps the team's name.
func (p *Plan) RemoveTeam(team access.Team) {
	p.expect(table.Teams.Key(team.ID))
	p.write(table.Row{Key: table.Teams.Key(team.ID)}, table.Row{Key: teamClaimKey(team.Name)}, teamNameRow(team))
	for membership := range p.MembersOf(team.ID) {
		p.write(table.Row{Key: membership.key()})
	}
	p.record(TeamKind, "delete", team.ID)
}

// SetMembership puts a user in a team or changes their role there, provided that both still exist or are added by this
// plan.
func (p *Plan) SetMembership(membership Membership) {
	p.expect(table.Users.Key(membership.User))
	p.expect(table.Teams.Key(membership.Team))
	p.write(rewrite(p.expect(membership.key()), membership))
	p.recordMembership("add-member", membership, string(membership.Role))
}

// EndMembership takes a user out of a team.
func (p *Plan) EndMembership(membership Membership) {
	p.write(table.Row{Key: membership.key()})
	p.recordMembership("remove-member", membership)
}

// ExpectMembership makes the change depend on a user's role in a team being as the view shows it. With this condition,
// a manager who has been removed cannot use the moment before a router hears of that to add themselves again.
func (p *Plan) ExpectMembership(userID, teamID string) {
	p.expect(table.Members.Key(userID, teamID))
}

// memberMark begins the first field of an audit event about a team's member. It is followed by the member's id.
const memberMark = "user="

// MemberIn returns the id of the member whom an audit event is about, given the event's stored fields, and the other
// fields. The id is empty for an event about anything else.
func MemberIn(fields string) (userID, rest string) {
	marked, found := strings.CutPrefix(fields, memberMark)
	if !found {
		return "", fields
	}
	userID, rest, _ = strings.Cut(marked, ",")
	return userID, rest
}

// recordMembership adds an audit event about a team's member.
func (p *Plan) recordMembership(action string, membership Membership, fields ...string) {
	p.record(TeamKind, action, membership.Team, append([]string{memberMark + membership.User}, fields...)...)
}
