package table

import (
	"encoding/json"

	"shortring/internal/format"
)

// These tables hold the teams. Each value is a JSON object, and the package accounts has their Go types.
var (
	// Teams holds a row for each team, under the team's id.
	Teams = Declare(Table{
		ID: 'G', Name: "the teams", Format: format.Tables, Mirrored: true,
		Validate: validateAccountRow(1), Terms: termsOfTeam,
	})
	// Members holds a row for each user in each team, under the user's id and the team's id. So a caller's teams are
	// one range of rows.
	Members = Declare(Table{
		ID: 'M', Name: "the members of teams", Format: format.Tables, Mirrored: true,
		Validate: validateAccountRow(2), User: firstPart, Terms: termsOfMember,
	})
)

// These letters begin the extra names by which a router looks up teams and their members (see Table.Terms).
const (
	byDomain = "d"
	byGroup  = "g"
	byTeam   = "t"
)

// TeamsWithDomain returns the start of the terms of the teams that have the domain with this label.
func TeamsWithDomain(label string) string {
	return byDomain + label + separator
}

// TeamsWithGroup returns the start of the terms of the teams that a provider's group is mapped to.
func TeamsWithGroup(group string) string {
	return byGroup + group + separator
}

// AnyGroup is the start of the terms of all teams that groups are mapped to.
const AnyGroup = byGroup

// MembersOfTeam returns the start of the terms of a team's members.
func MembersOfTeam(teamID string) string {
	return byTeam + teamID + separator
}

func termsOfTeam(row Row) []string {
	var lists struct {
		Domains []string
		Groups  map[string]string
	}
	_ = json.Unmarshal(row.Value, &lists) // A list that cannot be read gives the team no terms.
	team := accountFieldsOf(row)
	terms := []string{ByAge + AgeOrder(team.Created, team.ID)}
	for _, label := range lists.Domains {
		terms = append(terms, TeamsWithDomain(label)+team.ID)
	}
	for group := range lists.Groups {
		terms = append(terms, TeamsWithGroup(group)+team.ID)
	}
	return terms
}

func termsOfMember(row Row) []string {
	parts := Parts(row.Key)
	return []string{MembersOfTeam(parts[1]) + parts[0]}
}
