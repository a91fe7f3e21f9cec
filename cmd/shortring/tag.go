package main

import (
	"context"
	"strconv"

	"shortring/internal/api"
)

type tagCommand struct {
	linkClientFlags

	List   tagList   `cmd:"" help:"List tags by name, with their links and clicks."`
	Rename tagRename `cmd:"" help:"Rename a tag on all links that you may edit. If the new name is in use, the two are merged."`
	Merge  tagMerge  `cmd:"" help:"Replace several tags with one, on all links that you may edit."`
}

type tagList struct {
	Prefix string `arg:"" optional:"" help:"How the tags must begin, in any letter case."`
	Owner  string `placeholder:"USER" help:"Count only this user's links."`
	Team   string `placeholder:"TEAM" help:"Count only this team's links."`
	pageFlags
}

func (c *tagList) Run(ctx context.Context, client *api.Client, out *output) error {
	if c.Limit < 0 {
		return errNegativeLimit
	}
	progress := out.progressLine("Counting")
	all, err := c.fetch(ctx, client.Watching(progress.show))
	progress.clear()
	switch {
	case err != nil:
		return err
	case c.CSV:
		err = all.WriteCSV(out.stdout)
	default:
		err = show(out, all, tagRows(all.Items)...)
	}
	if err != nil {
		return err
	}
	out.noteMore(all.NextCursor)
	return missingError(all.MissingPrefixes)
}

// fetch reads as many pages as --limit asks for, and returns them as one.
func (c *tagList) fetch(ctx context.Context, client *api.Client) (api.TagPage, error) {
	all := api.TagPage{Items: []api.Tag{}, NextCursor: &c.Cursor}
	for all.NextCursor != nil && c.wanted(len(all.Items)) > 0 {
		query := api.TagQuery{Prefix: c.Prefix, Owner: c.Owner, Team: c.Team, Limit: c.wanted(len(all.Items)), Cursor: *all.NextCursor}
		page, err := client.Tags(ctx, query)
		if err != nil {
			return all, err
		}
		all.Items = append(all.Items, page.Items...)
		all.NextCursor = page.NextCursor
		all.MissingPrefixes = withPrefixes(all.MissingPrefixes, page.MissingPrefixes)
	}
	return all, nil
}

func tagRows(tags []api.Tag) [][]string {
	rows := [][]string{row("TAG", "LINKS", "CLICKS")}
	for _, tag := range tags {
		rows = append(rows, row(tag.Name, strconv.FormatInt(tag.Links, 10), strconv.FormatInt(tag.Clicks, 10)))
	}
	return rows
}

type tagRename struct {
	Old string `arg:"" help:"The tag, in any letter case."`
	New string `arg:"" help:"Its new name."`
}

func (c *tagRename) Run(ctx context.Context, client *api.Client, out *output) error {
	return renameTags(ctx, client, out, []string{c.Old}, c.New)
}

type tagMerge struct {
	Tags []string `arg:"" name:"tag" sep:"none" help:"The tags to replace, in any letter case."`
	Into string   `required:"" placeholder:"TAG" help:"The tag that takes their place. It may be new, or in use."`
}

func (c *tagMerge) Run(ctx context.Context, client *api.Client, out *output) error {
	return renameTags(ctx, client, out, c.Tags, c.Into)
}

func renameTags(ctx context.Context, client *api.Client, out *output, old []string, to string) error {
	return inSteps(out, "changed", func(cursor string) (api.Progress, error) {
		return client.RenameTags(ctx, api.TagRename{Tags: old, To: to, Cursor: cursor})
	})
}
