package main

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"shortring/internal/api"
	"shortring/internal/link"
)

type teamCommand struct {
	clientFlags

	Add          teamAdd          `cmd:"" aliases:"create" help:"Add a team. Then give it members: shortring team add-member TEAM USER"`
	List         teamList         `cmd:"" help:"List the teams that you may see."`
	Edit         teamEdit         `cmd:"" help:"Rename a team, or set its domains or its groups."`
	Remove       teamRemove       `cmd:"" help:"Remove a team that has no links."`
	Members      teamMembers      `cmd:"" help:"List a team's members."`
	AddMember    teamAddMember    `cmd:"" help:"Put a user in a team, or change their role there."`
	RemoveMember teamRemoveMember `cmd:"" help:"Take a user out of a team. It keeps the links that they made in it."`
	PassOn       teamPassOn       `cmd:"" help:"Give all links of a user or of a team to another user or team."`
}

type teamArgument struct {
	Team string `arg:"" help:"The team's name or id."`
}

// teamFlags holds the settings that a new team and an edit share.
type teamFlags struct {
	Domain []string `placeholder:"HOST" help:"A domain of the team's, or default. Repeat it for more, or give \"\" for any."`
	// The name of a group from a directory such as LDAP has commas, so commas do not separate groups.
	Group []string `sep:"none" placeholder:"GROUP=ROLE" help:"A group of the OpenID Connect provider, and the role that it brings. Repeat it for more, or give \"\" for none."`
}

func (f teamFlags) fields(name string) api.TeamFields {
	return api.TeamFields{
		Name: name, Domains: limitTo(f.Domain),
		Groups: api.Optional[map[string]string]{Given: f.Group != nil, Value: api.ParseGroups(f.Group)},
	}
}

type teamAdd struct {
	Name string `arg:"" help:"The team's name."`
	teamFlags
}

func (c *teamAdd) Run(ctx context.Context, client *api.Client, out *output) error {
	team, err := client.Teams().Add(ctx, c.fields(c.Name))
	if err != nil {
		return err
	}
	return show(out, team, teamRows(team)...)
}

type teamList struct{}

func (teamList) Run(ctx context.Context, client *api.Client, out *output) error {
	teams, err := client.Teams().List(ctx)
	if err != nil {
		return err
	}
	return show(out, teams, teamRows(teams.Items...)...)
}

type teamEdit struct {
	teamArgument
	Name string `help:"A new name."`
	teamFlags
}

func (c *teamEdit) Run(ctx context.Context, client *api.Client, out *output) error {
	if c.Name == "" && c.Domain == nil && c.Group == nil {
		return errors.New("nothing to change: pass --name, --domain or --group")
	}
	team, err := client.Teams().Edit(ctx, c.Team, c.fields(c.Name))
	if err != nil {
		return err
	}
	return show(out, team, teamRows(team)...)
}

type teamRemove struct{ teamArgument }

func (c *teamRemove) Run(ctx context.Context, client *api.Client, out *output) error {
	if err := client.Teams().Remove(ctx, c.Team); err != nil {
		return err
	}
	return out.done("removed", c.Team)
}

type teamMembers struct{ teamArgument }

func (c *teamMembers) Run(ctx context.Context, client *api.Client, out *output) error {
	members, err := client.Teams().Members(ctx, c.Team)
	if err != nil {
		return err
	}
	return show(out, members, memberRows(members.Items...)...)
}

type teamAddMember struct {
	teamArgument
	User string `arg:"" help:"The user's name or id."`
	Role string `default:"member" suggest:"manager,member,reader" help:"member (reads and changes the team's links), reader (only reads them) or manager (also manages the members)."`
}

func (c *teamAddMember) Run(ctx context.Context, client *api.Client, out *output) error {
	member, err := client.Teams().SetMember(ctx, c.Team, c.User, api.MemberFields{Role: c.Role})
	if err != nil {
		return err
	}
	return show(out, member, memberRows(member)...)
}

type teamRemoveMember struct {
	teamArgument
	User string `arg:"" help:"The user's name or id."`
}

func (c *teamRemoveMember) Run(ctx context.Context, client *api.Client, out *output) error {
	if err := client.Teams().RemoveMember(ctx, c.Team, c.User); err != nil {
		return err
	}
	return out.done("removed", c.User)
}

func teamRows(teams ...api.Team) [][]string {
	rows := [][]string{row("ID", "NAME", "YOUR ROLE", "DOMAINS", "GROUPS")}
	for _, team := range teams {
		domains := cmp.Or(strings.Join(link.DisplayHosts(team.Domains), ","), "any")
		groups := cmp.Or(strings.Join(api.FormatGroups(team.Groups), " "), "-")
		rows = append(rows, row(team.ID, team.Name, cmp.Or(team.Role, "-"), domains, groups))
	}
	return rows
}

func memberRows(members ...api.Member) [][]string {
	rows := [][]string{row("ID", "NAME", "ROLE")}
	for _, member := range members {
		role := member.Role
		if member.ByGroup {
			role += " (by group)"
		}
		rows = append(rows, row(member.UserID, member.UserName, role))
	}
	return rows
}
