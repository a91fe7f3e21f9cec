package main

import (
	"cmp"
	"context"

	"shortring/internal/api"
)

type sessionCommand struct {
	clientFlags

	List sessionList `cmd:"" help:"List your sign-ins to the console, or as an admin everyone's."`
	End  sessionEnd  `cmd:"" help:"Sign a browser out at once. The token that it signed in with goes on working."`
}

type sessionList struct {
	User string `help:"Only the sessions of this user, by name or id."`
}

func (c *sessionList) Run(ctx context.Context, client *api.Client, out *output) error {
	sessions, err := client.Sessions(ctx, c.User)
	if err != nil {
		return err
	}
	rows := [][]string{row("ID", "USER", "BEGAN", "ENDS", "BEGUN WITH", "BROWSER")}
	for _, session := range sessions.Items {
		begunWith := "single sign-on"
		switch session.Method {
		case api.TokenSignIn:
			begunWith = "token " + session.TokenID
		case api.PasswordSignIn:
			begunWith = "password"
		}
		began, ends := formatTime(session.CreatedAt), formatTime(session.ExpiresAt)
		rows = append(rows, row(session.ID, session.UserName, began, ends, begunWith, cmp.Or(session.Browser, "unknown")))
	}
	return show(out, sessions, rows...)
}

type sessionEnd struct {
	ID string `arg:"" help:"The session's id, as \"session list\" shows it."`
}

func (c *sessionEnd) Run(ctx context.Context, client *api.Client, out *output) error {
	if err := client.EndSession(ctx, c.ID); err != nil {
		return err
	}
	return out.done("ended", c.ID)
}
