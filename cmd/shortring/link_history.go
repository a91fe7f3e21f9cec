package main

import (
	"context"
	"strconv"
	"strings"

	"shortring/internal/api"
	"shortring/internal/table"
)

type linkHistory struct {
	keyArgument
	Limit uint `placeholder:"N" help:"The most revisions to print (default: all that are kept)."`
}

func (c *linkHistory) Run(ctx context.Context, client *api.Client, out *output) error {
	client = c.on(client)
	all := api.History{NextCursor: new("")}
	for all.NextCursor != nil && (c.Limit == 0 || uint(len(all.Items)) < c.Limit) {
		limit := 0
		if c.Limit > 0 {
			limit = int(min(c.Limit-uint(len(all.Items)), table.RevisionsKept))
		}
		page, err := client.History(ctx, c.key(), limit, *all.NextCursor)
		if err != nil {
			return err
		}
		all.Items = append(all.Items, page.Items...)
		all.NextCursor = page.NextCursor
	}
	rows := [][]string{row("REVISION", "TIME", "USER", "ACTION", "CHANGES")}
	for _, revision := range all.Items {
		rows = append(rows, revisionRows(revision)...)
	}
	return show(out, all, rows...)
}

// revisionRows returns a row for each field that a revision changed. The first row also says who did what, and when.
func revisionRows(revision api.Revision) [][]string {
	rows := [][]string{
		row(strconv.FormatUint(revision.Revision, 10), formatTime(revision.Time), revision.Who(), revision.Describe(), ""),
	}
	for i, change := range revision.Changes() {
		text := oneLine(change.After)
		if change.Before != "" {
			text = oneLine(change.Before) + " -> " + text
		}
		if i > 0 {
			rows = append(rows, make([]string, len(rows[0])))
		}
		rows[i][len(rows[i])-1] = change.Name + ": " + text
	}
	return rows
}

// oneLine quotes a text that has line breaks or tabs, which would break a table.
func oneLine(text string) string {
	if strings.ContainsAny(text, "\n\t") {
		return strconv.Quote(text)
	}
	return text
}

type linkRevert struct {
	keyArgument
	Revision   int64  `arg:"" help:"The revision to go back to, as link history shows it."`
	IfRevision uint64 `placeholder:"N" help:"Revert the link only if it is still at this revision."`
}

func (c *linkRevert) Run(ctx context.Context, client *api.Client, out *output) error {
	return out.link(c.on(client).RevertLink(ctx, c.key(), api.Revert{Revision: c.Revision}, c.IfRevision))
}

type linkReclaim struct {
	keyArgument
	URL            string   `arg:"" help:"Where the new link leads."`
	Expires        string   `placeholder:"TIME" help:"When the link ends: 2030-06-01 (that day's end, in UTC) or 2030-06-01T12:00:00+02:00."`
	Title          string   `help:"A title, for lists and searches."`
	Tag            []string `help:"A tag. Repeat it, or separate tags with commas."`
	Notes          string   `placeholder:"TEXT" help:"Notes for the people who manage the link. Visitors never see them."`
	Team           string   `placeholder:"TEAM" help:"The team that the link belongs to."`
	IdempotencyKey string   `placeholder:"TEXT" help:"Makes the command safe to repeat."`
	optionFlags
}

func (c *linkReclaim) Validate() error {
	return c.checkForNewLink()
}

func (c *linkReclaim) Run(ctx context.Context, client *api.Client, out *output) error {
	request := api.NewLink{
		LongURL: c.URL, ExpiresAt: c.Expires, Title: c.Title, Tags: c.Tag, Notes: c.Notes, Team: c.Team,
		LinkOptions: c.options(api.UTM{}),
	}
	return out.link(c.on(client).ReclaimLink(ctx, c.key(), request, c.IdempotencyKey))
}
