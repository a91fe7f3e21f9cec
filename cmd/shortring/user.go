package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"shortring/internal/api"
	"shortring/internal/link"
)

type userCommand struct {
	clientFlags

	Add      userAdd      `cmd:"" aliases:"create" help:"Add a user. Then invite them, or give them a token: shortring token create --user NAME"`
	Invite   userInvite   `cmd:"" help:"Print a one-time link at which a person sets or resets their password. A new name is added as a user."`
	Password userPassword `cmd:"" help:"Change your own password. It asks for the current one and the new one, or reads them as two lines."`
	List     userList     `cmd:"" help:"List users."`
	Edit     userEdit     `cmd:"" help:"Rename a user, or give them another role."`
	Remove   userRemove   `cmd:"" help:"Remove a user, with their password, tokens and sessions. Their links go on working, and can be passed on."`
	Erase    userErase    `cmd:"" help:"Remove a user, and erase their name, links and clicks for good. Their teams keep the links that they made there, and the keys stay taken."`
}

type userAdd struct {
	Name   string   `arg:"" help:"The user's name."`
	Role   string   `default:"author" help:"admin (everything), editor (all links), contributor (reads all links, changes their own), author (their own links) or viewer (reads all links)."`
	Domain []string `placeholder:"HOST" help:"A domain to limit them to, or default. Repeat it for more."`
}

func (c *userAdd) Run(ctx context.Context, client *api.Client, out *output) error {
	user, err := client.AddUser(ctx, api.UserFields{Name: c.Name, Role: c.Role, Domains: limitTo(c.Domain)})
	if err != nil {
		return err
	}
	return show(out, user, userRows(user)...)
}

type userList struct{}

func (userList) Run(ctx context.Context, client *api.Client, out *output) error {
	users, err := client.Users(ctx)
	if err != nil {
		return err
	}
	return show(out, users, userRows(users.Items...)...)
}

type userEdit struct {
	User   string   `arg:"" help:"The user's name or id."`
	Name   string   `help:"A new name."`
	Role   string   `help:"A new role: admin, editor, contributor, author or viewer."`
	Domain []string `placeholder:"HOST" help:"The only domains that they have, in place of the old, or \"\" for all."`
}

func (c *userEdit) Run(ctx context.Context, client *api.Client, out *output) error {
	if c.Name == "" && c.Role == "" && c.Domain == nil {
		return errors.New("nothing to change: pass --name, --role or --domain")
	}
	user, err := client.EditUser(ctx, c.User, api.UserFields{Name: c.Name, Role: c.Role, Domains: limitTo(c.Domain)})
	if err != nil {
		return err
	}
	return show(out, user, userRows(user)...)
}

type userRemove struct {
	User       string `arg:"" help:"The user's name or id."`
	PassTo     string `placeholder:"USER" help:"First give their links to this user."`
	PassToTeam string `placeholder:"TEAM" help:"First give this team those of their links that are in no team."`
}

func (c *userRemove) Run(ctx context.Context, client *api.Client, out *output) error {
	user, err := client.User(ctx, c.User)
	if err != nil {
		return err
	}
	passesOn := c.PassTo != "" || c.PassToTeam != ""
	if passesOn {
		// The count goes to stderr, so that stdout has one result.
		notes := &output{stdout: out.stderr, stderr: out.stderr, json: out.json}
		if err := passOnLinks(ctx, client, notes, user.ID, api.PassOn{Owner: c.PassTo, Team: c.PassToTeam}); err != nil {
			return err
		}
	}
	var kept string
	if !passesOn && !out.json {
		kept = countLinksOf(ctx, client, user.ID)
	}
	if err := client.RemoveUser(ctx, user.ID); err != nil {
		return err
	}
	if kept != "" {
		out.note("%s theirs. To give them to someone: shortring team pass-on --user %s --to-user USER", kept, user.ID)
	}
	return out.done("removed", c.User)
}

// countLinksOf says how many links stay a user's, as the start of a sentence. It returns "" if they have none.
func countLinksOf(ctx context.Context, client *api.Client, userID string) string {
	page, err := client.Links(ctx, api.LinkQuery{Filter: api.LinkFilter{Owner: userID}, Limit: 1})
	switch {
	case err != nil || page.Total == nil:
		// A prefix that is down must not keep a user from being removed.
		return "Any links that they made stay"
	case *page.Total == 0:
		return ""
	case page.TotalOver:
		return fmt.Sprintf("Over %d links stay", *page.Total)
	case *page.Total == 1:
		return "1 link stays"
	}
	return fmt.Sprintf("%d links stay", *page.Total)
}

type userErase struct {
	User string `arg:"" help:"The user's name or id, or the id of a user who was removed."`
}

func (c *userErase) Run(ctx context.Context, client *api.Client, out *output) error {
	return inSteps(out, "erased", func(cursor string) (api.Progress, error) { return client.EraseUser(ctx, c.User, cursor) })
}

func limitTo(domains []string) api.Optional[[]string] {
	return api.Optional[[]string]{Given: domains != nil, Value: slices.DeleteFunc(domains, func(name string) bool { return strings.TrimSpace(name) == "" })}
}

func userRows(users ...api.User) [][]string {
	rows := [][]string{row("ID", "NAME", "ROLE", "CREATED", "DOMAINS")}
	for _, user := range users {
		domains := cmp.Or(strings.Join(link.DisplayHosts(user.Domains), ","), "all")
		rows = append(rows, row(user.ID, user.Name, user.Role, formatTime(user.CreatedAt), domains))
	}
	return rows
}
