package main

import (
	"context"
	"errors"

	"shortring/internal/api"
)

type linkAdd struct {
	URL            string   `arg:"" optional:"" help:"Where the link leads."`
	From           string   `placeholder:"FILE" help:"Shorten the URLs of a list, or of any file that import reads; - is standard input. It prints each short link, a tab and its URL."`
	Alias          string   `help:"The key to use, in place of a random one."`
	Expires        string   `placeholder:"TIME" help:"When the link ends: 2030-06-01 (that day's end, in UTC) or 2030-06-01T12:00:00+02:00."`
	Title          string   `help:"A title, for lists and searches."`
	Tag            []string `help:"A tag. Repeat it, or separate tags with commas."`
	Notes          string   `placeholder:"TEXT" help:"Notes for the people who manage the link. Visitors never see them."`
	Team           string   `placeholder:"TEAM" help:"The team that shares the link."`
	Reuse          bool     `help:"Return your live link to this URL, if you have one with these options."`
	Unguessable    bool     `help:"Give the link a key of 22 characters, which nobody can find by trying."`
	KeyLength      int      `placeholder:"N" help:"The random key's length, from 5 to 22 (default: the domain's, at first 7)."`
	Readable       *bool    `negatable:"" help:"Draw a key for print, with no capitals, 0, 1, i, l or o (default: the domain's choice)."`
	IdempotencyKey string   `placeholder:"TEXT" help:"Makes the command safe to repeat: the same text gives the same links."`
	optionFlags
	fileFlags
}

func (c *linkAdd) Validate() error {
	switch {
	case (c.URL == "") == (c.From == ""):
		return errors.New("give a <url>, or --from FILE")
	case c.From != "" && c.Alias != "":
		return errors.New("--alias names one link, so it cannot go with --from")
	}
	if err := c.checkForNewLink(); err != nil {
		return err
	}
	_, err := c.fileOptions()
	return err
}

func (c *linkAdd) link(url string) api.NewLink {
	return api.NewLink{
		LongURL: url, CustomAlias: c.Alias, ExpiresAt: c.Expires, Title: c.Title, Tags: c.Tag, Notes: c.Notes, Team: c.Team,
		Reuse: c.Reuse, Unguessable: c.Unguessable, KeyLength: c.KeyLength, Readable: c.Readable, LinkOptions: c.options(api.UTM{}),
	}
}

func (c *linkAdd) Run(ctx context.Context, client *api.Client, out *output) error {
	if c.From != "" {
		return c.addFile(ctx, client, out)
	}
	link, err := client.CreateLink(ctx, c.link(c.URL), c.IdempotencyKey)
	if err != nil {
		return err
	}
	return show(out, link, row(link.ShortURL))
}
