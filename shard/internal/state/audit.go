package state

import (
	"context"
	"errors"
	"strings"
	"time"

	"shortring/internal/audit"
	"shortring/internal/link"
	"shortring/internal/pace"
	"shortring/internal/table"
)

// Audit returns a page of the audit log, newest first.
func (v View) Audit(ctx context.Context, query audit.Query) (page audit.Page, err error) {
	until := time.Now().Add(pageTime)
	var pacer pace.Pacer
	take := func(id audit.ID, event audit.Event) bool {
		if strings.IndexByte(query.Prefixes, id.Prefix()) >= 0 {
			page.Entries = query.Pick(page.Entries, id, event)
		}
		pacer.SmallStep()
		// The first event may be the one in which the last page ended. Stopping there would be no progress.
		madeProgress := query.After == nil || id != query.After.ID || len(page.Entries) > 0
		if madeProgress && (len(page.Entries) >= query.Limit || time.Now().After(until) || ctx.Err() != nil) {
			page.Next = &audit.Position{ID: id}
		}
		return page.Next == nil
	}
	err = v.state.tables().read(func(rows *rowReader) (err error) {
		if page.LostAt, err = rows.lostAt(); err != nil {
			return err
		}
		return rows.auditEvents(query.After, query.Oldest, take)
	})
	return audit.Merge([]audit.Page{page}, query.Limit), err
}

// auditEvents visits events, newest first, from the one at a position down to the oldest id, until visit returns false.
func (r *rowReader) auditEvents(from *audit.Position, oldest audit.ID, visit func(audit.ID, audit.Event) bool) error {
	keys := rangeOf(table.Audit.Key())
	keys.From = table.AuditKey(oldest)
	if from != nil {
		keys.To = table.AuditKey(from.ID) + "\x00"
	}
	var decodeErr error
	err := r.scan(keys, true, func(row table.Row) bool {
		id, event, err := table.AuditEventIn(row)
		decodeErr = err
		return err == nil && visit(id, event)
	})
	return errors.Join(err, decodeErr)
}

func (s *State) newestTime() (newest time.Time) {
	_ = s.tables().read(func(rows *rowReader) error {
		return rows.auditEvents(nil, 0, func(id audit.ID, _ audit.Event) bool {
			newest = id.Time()
			return false
		})
	})
	if newest.IsZero() {
		return s.newestLinkTime()
	}
	return newest
}

// newestLinkTime returns when the newest link in the indexes was made, or zero if they cannot say.
func (s *State) newestLinkTime() (newest time.Time) {
	if s.indexesLost.Load() {
		return newest
	}
	_ = s.indexes.Scan(link.Filter{}, nil, false, func(at link.Position, _ bool) bool {
		newest = time.UnixMicro(at.Created).UTC()
		return false
	})
	return newest
}
