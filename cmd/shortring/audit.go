package main

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"shortring/internal/api"
)

type auditCommand struct {
	clientFlags
	auditFilter `envprefix:"audit_"`
}

type auditFilter struct {
	User    string `help:"Only what this user did."`
	Kind    string `help:"Only what was done to a link, user, team, token, session, domain, block, limit or prefix."`
	Action  string `help:"Only create, edit, disable, enable, delete, restore, erase, revert, reclaim, add-member or remove-member."`
	Subject string `placeholder:"NAME" help:"Only what was done to this key, id, host or rule."`
	From    string `placeholder:"TIME" help:"The first day, or a time."`
	To      string `placeholder:"TIME" help:"The last day, or a time."`
	Limit   uint   `default:"50" help:"The most entries to print; 0 prints all."`
	Cursor  string `help:"Go on from where an earlier list ended."`
}

func (c *auditCommand) Run(ctx context.Context, client *api.Client, out *output) error {
	const pageSize = 1000
	query := api.AuditQuery{User: c.User, Kind: c.Kind, Action: c.Action, Subject: c.Subject, From: c.From, To: c.To, Limit: pageSize}
	all, limit := api.AuditPage{Items: []api.AuditEntry{}, NextCursor: &c.Cursor}, int(c.Limit)
	for all.NextCursor != nil && (limit == 0 || len(all.Items) < limit) && all.MissingPrefixes == nil {
		query.Cursor = *all.NextCursor
		if limit > 0 {
			query.Limit = min(pageSize, limit-len(all.Items))
		}
		page, err := client.Audit(ctx, query)
		if err != nil {
			return err
		}
		all.Items, all.NextCursor, all.MissingPrefixes = append(all.Items, page.Items...), page.NextCursor, page.MissingPrefixes
		all.EntriesLostAt = page.EntriesLostAt
	}
	rows := [][]string{row("TIME", "USER", "ACTION", "KIND", "SUBJECT", "FIELDS", "ABOUT", "WITH TOKEN")}
	for _, entry := range all.Items {
		rows = append(rows, auditRow(entry))
	}
	if err := show(out, all, rows...); err != nil {
		return err
	}
	if !all.EntriesLostAt.IsZero() && !out.json {
		out.note("Entries from before %s were lost to damage on disk, so this list may lack some.", formatTime(all.EntriesLostAt))
	}
	if len(all.MissingPrefixes) > 0 {
		return errors.New("the log lacks the entries of these prefixes, which did not answer: " + strings.Join(all.MissingPrefixes, " "))
	}
	if all.NextCursor != nil && !out.json {
		out.note("There may be more: use --limit 0, or --cursor=%s", *all.NextCursor)
	}
	return nil
}

// auditRow returns the cells of one entry. The subject stays as it is stored, so that it can be given to --subject,
// and what more is known of it has a column of its own.
func auditRow(entry api.AuditEntry) []string {
	about := entry.DescribeSubject()
	if about == entry.Subject {
		about = ""
	}
	who := cmp.Or(entry.UserName, entry.UserID, "(shortring)")
	fields := strings.Join(entry.Fields, ", ")
	token := cmp.Or(entry.TokenName, entry.TokenID)
	return row(formatTime(entry.Time), who, entry.Action, entry.Kind, entry.Subject, fields, about, token)
}
