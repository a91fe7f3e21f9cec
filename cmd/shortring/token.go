package main

import (
	"context"

	"shortring/internal/api"
)

type tokenCommand struct {
	clientFlags

	Create tokenCreate `cmd:"" aliases:"add" help:"Make a token and print it. It cannot be shown again."`
	List   tokenList   `cmd:"" help:"List your tokens, or as an admin everyone's."`
	Revoke tokenRevoke `cmd:"" help:"End a token at once, and the sessions that were begun with it."`
}

type tokenCreate struct {
	User string `help:"Whose token it is, by name or id. By default your own."`
	Name string `help:"A note of what the token is for."`
}

func (c *tokenCreate) Run(ctx context.Context, client *api.Client, out *output) error {
	token, err := client.CreateToken(ctx, api.NewToken{User: c.User, Name: c.Name})
	if err != nil {
		return err
	}
	if !out.json {
		out.note("This is token %s of %s. Keep it now: it cannot be shown again.", token.ID, token.UserName)
	}
	return show(out, token, row(token.Secret))
}

type tokenList struct {
	User string `help:"Only the tokens of this user, by name or id."`
}

func (c *tokenList) Run(ctx context.Context, client *api.Client, out *output) error {
	tokens, err := client.TokensOf(ctx, c.User)
	if err != nil {
		return err
	}
	rows := [][]string{row("ID", "USER", "CREATED", "NAME", "EXPIRES")}
	for _, token := range tokens.Items {
		expires := "never"
		if !token.ExpiresAt.IsZero() {
			expires = formatTime(token.ExpiresAt)
		}
		rows = append(rows, row(token.ID, token.UserName, formatTime(token.CreatedAt), token.Name, expires))
	}
	return show(out, tokens, rows...)
}

type tokenRevoke struct {
	ID string `arg:"" help:"The token's id, as \"token list\" shows it."`
}

func (c *tokenRevoke) Run(ctx context.Context, client *api.Client, out *output) error {
	if err := client.RevokeToken(ctx, c.ID); err != nil {
		return err
	}
	return out.done("revoked", c.ID)
}
