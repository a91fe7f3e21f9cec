package main

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"shortring/internal/api"
	"shortring/internal/transfer"
)

// itemsPerCall is the most links or tags that a router sends in one page.
const itemsPerCall = 1000

// pageFlags holds the flags that say which part of a list is printed, and how.
type pageFlags struct {
	Limit  int    `default:"50" help:"The most lines to print; 0 prints all."`
	Cursor string `help:"Go on from where an earlier list ended."`
	CSV    bool   `help:"Print a table for a spreadsheet."`
}

var errNegativeLimit = errors.New("--limit must be 0 or more")

// wanted returns how many items to ask for next, when this many have been fetched. It is 0 once there are enough.
func (f pageFlags) wanted(fetched int) int {
	if f.Limit == 0 {
		return itemsPerCall
	}
	return max(0, min(itemsPerCall, f.Limit-fetched))
}

// noteMore says how to get the rest of a list that has not ended.
func (out *output) noteMore(next *string) {
	if next != nil && !out.json {
		out.note("There may be more: use --limit 0, or --cursor=%s", *next)
	}
}

// withPrefixes returns the prefixes of both lists, sorted, and each once.
func withPrefixes(some, more []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(some, more))))
}

// missingError returns the error for a list that lacks the links of some prefixes, or nil if there are none.
func missingError(prefixes []string) error {
	if len(prefixes) == 0 {
		return nil
	}
	return errors.New("the list lacks the links of these prefixes, which did not answer: " + strings.Join(prefixes, " "))
}

type linkList struct {
	filterFlags
	State string `suggest:"active,expired,disabled,deleted" help:"Only links that are active, expired, disabled or deleted. By default, all but the deleted."`
	TZ    string `placeholder:"ZONE" help:"Where the days of --created-from and --created-to begin, such as Europe/Berlin. By default UTC."`
	Sort  string `placeholder:"ORDER" suggest:"created,clicks" help:"created (newest first, the default) or clicks (most first)."`
	pageFlags
}

func (c *linkList) Run(ctx context.Context, client *api.Client, out *output) error {
	if c.Limit < 0 {
		return errNegativeLimit
	}
	progress := out.progressLine("Searching")
	all, err := c.fetch(ctx, client.Watching(progress.show))
	progress.clear()
	switch {
	case err != nil:
		return err
	case c.CSV:
		err = api.WriteRows(out.stdout, linkCells(all.Items))
	default:
		err = show(out, all, linkRows(all.Items)...)
	}
	if err != nil {
		return err
	}
	if all.Total != nil && !out.json {
		out.note("Links that match: %s", totalOf(all))
	}
	out.noteMore(all.NextCursor)
	gaps := missingError(all.MissingPrefixes)
	if len(all.UnreadableKeys) > 0 {
		damaged := errors.New("these links are damaged, and left out: " + strings.Join(all.UnreadableKeys, " "))
		gaps = errors.Join(gaps, damaged)
	}
	return gaps
}

// fetch reads as many pages as --limit asks for, and returns them as one.
func (c *linkList) fetch(ctx context.Context, client *api.Client) (api.LinkPage, error) {
	query := api.LinkQuery{Filter: c.filter(c.State), TimeZone: c.TZ, Sort: c.Sort, Cursor: c.Cursor, Limit: c.wanted(0)}
	all, err := client.SearchLinks(ctx, query)
	for err == nil && all.NextCursor != nil && c.wanted(len(all.Items)) > 0 {
		query.Cursor = *all.NextCursor
		query.Limit = c.wanted(len(all.Items))
		var page api.LinkPage
		page, err = client.SearchLinks(ctx, query)
		all.Items = append(all.Items, page.Items...)
		all.NextCursor = page.NextCursor
		all.UnreadableKeys = append(all.UnreadableKeys, page.UnreadableKeys...)
		all.MissingPrefixes = withPrefixes(all.MissingPrefixes, page.MissingPrefixes)
	}
	// A list that has been read from its start to its end on every prefix has been counted exactly.
	if c.Cursor == "" && all.NextCursor == nil && len(all.MissingPrefixes) == 0 {
		all.Total = new(int64(len(all.Items)))
		all.TotalOver = false
	}
	return all, err
}

func totalOf(page api.LinkPage) string {
	if page.TotalOver {
		return "over " + humanize.Comma(*page.Total)
	}
	return humanize.Comma(*page.Total)
}

// linkRows returns the table of links for people.
func linkRows(links []api.Link) [][]string {
	rows := [][]string{row("KEY", "STATE", "CREATED", "CLICKS", "URL")}
	for _, link := range links {
		key := link.Key
		if link.Domain != "" {
			// Print the full short URL, which the other commands accept in place of a key and a domain.
			key = displayShortURL(link)
		}
		rows = append(rows, row(key, stateOf(link), formatTime(link.CreatedAt), clicksOf(link), link.LongURL))
	}
	return rows
}

// linkCells returns the table of links for a spreadsheet. Its columns have the names of an export's, so an import can
// read it too. That is also why it says which links have a password: they must not arrive open.
func linkCells(links []api.Link) [][]string {
	rows := [][]string{row(
		"key", "domain", "short_url", "long_url", "title", "tags", "state", "owner", "created_at", "expires_at", "clicks",
		"password_protected", "notes", "owner_name", "team",
	)}
	for _, link := range links {
		expires, clicks := "", ""
		if link.ExpiresAt != nil {
			expires = transfer.TimeCell(*link.ExpiresAt)
		}
		if link.Clicks != nil {
			clicks = clicksOf(link)
		}
		rows = append(rows, row(
			link.Key, link.Domain, link.ShortURL, link.LongURL, link.Title, transfer.JoinTags(link.Tags), link.State, link.Owner,
			transfer.TimeCell(link.CreatedAt), expires, clicks, strconv.FormatBool(link.PasswordProtected), link.Notes,
			link.OwnerName, link.Team,
		))
	}
	return rows
}
