package main

import (
	"cmp"
	"context"
	"errors"
	"math"
	"strings"
	"time"

	"shortring/internal/api"
)

type tokenCommand struct {
	clientFlags

	Create tokenCreate `cmd:"" aliases:"add" help:"Make a token and print it. It cannot be shown again."`
	List   tokenList   `cmd:"" help:"List your tokens, or as an admin everyone's."`
	Rotate tokenRotate `cmd:"" help:"Make a token in place of another, which goes on working for an overlap."`
	Revoke tokenRevoke `cmd:"" help:"End a token at once, and the sessions that were begun with it."`
}

type tokenCreate struct {
	User    string   `help:"Whose token it is, by name or id. By default your own."`
	Name    string   `help:"A note of what the token is for."`
	Scope   []string `placeholder:"SCOPE" sep:"," aliases:"scopes" help:"What it may do: read, create, write, stats, backup or admin. Repeat it for more. By default all that your own token may."`
	Expires string   `placeholder:"TIME" help:"When it ends: 2030-06-01 (that day's end, in UTC) or 2030-06-01T12:00:00+02:00. By default when your own token does."`
}

func (c *tokenCreate) Run(ctx context.Context, client *api.Client, out *output) error {
	if c.Scope != nil && len(c.Scope) == 0 {
		return errors.New("--scope is empty; leave it out for all the scopes that you have")
	}
	token, err := client.CreateToken(ctx, api.NewToken{User: c.User, Name: c.Name, Scopes: c.Scope, ExpiresAt: c.Expires})
	if err != nil {
		return err
	}
	return showSecret(out, token)
}

type tokenRotate struct {
	ID             string        `arg:"" optional:"" help:"The token's id, as \"token list\" shows it. By default the token that --token gives."`
	Overlap        time.Duration `default:"24h" help:"How long the old token goes on working, up to 720h. With 0 it ends at once."`
	Expires        string        `placeholder:"TIME" help:"When the new token ends. By default when the old one would have."`
	IdempotencyKey string        `placeholder:"TEXT" help:"Makes the command safe to repeat during the overlap: the same text gives the same token. Keep it as secret as a token."`
}

func (c *tokenRotate) Run(ctx context.Context, flags *tokenCommand, client *api.Client, out *output) error {
	if c.ID == "" && flags.Token == "" {
		// The file would go on holding the old token, so every command that reads it would fail after the overlap.
		return errors.New("name the token to rotate, by its id or with --token; to replace the one in admin-token, see: shortring init --help")
	}
	if c.ID == "" {
		me, err := client.Me(ctx)
		if err != nil {
			return err
		}
		c.ID = me.TokenID
	}
	rotation := api.Rotation{OverlapSeconds: new(int64(math.Ceil(c.Overlap.Seconds()))), ExpiresAt: c.Expires}
	token, err := client.RotateToken(ctx, c.ID, rotation, c.IdempotencyKey)
	if err != nil {
		return err
	}
	if !out.json {
		out.note("The old token, %s, ends by %s.", c.ID, formatTime(token.CreatedAt.Add(c.Overlap)))
	}
	return showSecret(out, token)
}

// showSecret prints a new token. Only its secret goes to stdout, so that a script can capture that.
func showSecret(out *output, token api.Token) error {
	if !out.json {
		out.note("This is token %s of %s. Keep it now: it cannot be shown again.", token.ID, token.UserName)
		if !token.ExpiresAt.IsZero() {
			out.note("It expires at %s.", formatTime(token.ExpiresAt))
		}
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
	rows := [][]string{row("ID", "USER", "CREATED", "NAME", "EXPIRES", "SCOPES", "LAST USED")}
	for _, token := range tokens.Items {
		expires := "never"
		if !token.ExpiresAt.IsZero() {
			expires = formatTime(token.ExpiresAt)
		}
		lastUsed := "-"
		if !token.LastUsedAt.IsZero() {
			lastUsed = formatTime(token.LastUsedAt)
		}
		scopes := cmp.Or(strings.Join(token.Scopes, ","), "all")
		rows = append(rows, row(token.ID, token.UserName, formatTime(token.CreatedAt), token.Name, expires, scopes, lastUsed))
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
