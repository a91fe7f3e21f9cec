package main

import (
	"context"
	"errors"

	"shortring/internal/api"
)

// teamPassOn gives all links of a user or of a team to someone else.
type teamPassOn struct {
	User   string `xor:"from" placeholder:"USER" help:"Pass on the links of this user, or of the removed user who had this id."`
	Team   string `xor:"from" placeholder:"TEAM" help:"Pass on the links of this team. Without --to-team they leave it for their owners."`
	ToUser string `placeholder:"USER" help:"Their new owner."`
	ToTeam string `placeholder:"TEAM" help:"Their new team. A user's links that are in a team already stay in it."`
}

func (c *teamPassOn) Validate() error {
	switch {
	case c.User == "" && c.Team == "":
		return errors.New("say whose links to pass on, with --user or --team")
	case c.User != "" && c.ToUser == "" && c.ToTeam == "":
		return errors.New("say who gets the links, with --to-user or --to-team")
	}
	return nil
}

func (c *teamPassOn) Run(ctx context.Context, client *api.Client, out *output) error {
	to := api.PassOn{Owner: c.ToUser, Team: c.ToTeam}
	if c.User != "" {
		return passOnLinks(ctx, client, out, c.User, to)
	}
	return inSteps(out, "passed on", func(cursor string) (api.Progress, error) {
		to.Cursor = cursor
		return client.Teams().PassOnLinks(ctx, c.Team, to)
	})
}

// passOnLinks gives all links of a user to another user or to a team, and prints how many there were.
func passOnLinks(ctx context.Context, client *api.Client, out *output, user string, to api.PassOn) error {
	return inSteps(out, "passed on", func(cursor string) (api.Progress, error) {
		to.Cursor = cursor
		return client.PassOnUsersLinks(ctx, user, to)
	})
}
