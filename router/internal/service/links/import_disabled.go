package links

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"shortring/internal/link"
	"shortring/internal/wire"
)

// findActiveLinks looks, for each disabled row with no key and no link of its own, for the link that the row was given
// while it was active. A row's state decides which keys it draws. So the row would otherwise get a second link, and
// leave the first one open.
func (s Importer) findActiveLinks(ctx context.Context, caller Caller, all []importRow) {
	var searches errgroup.Group
	searches.SetLimit(parallelLookups)
	catalog := s.catalog.Current()
	for i := range all {
		a := &all[i]
		if a.outcome != nil || a.first != nil || a.aliasField != "" || a.record.State != link.Disabled || lacksPassword(a.row) {
			continue
		}
		active := a.creation
		active.record.State = link.Active
		active.drawFromRow(catalog, a.row)
		searches.Go(func() error {
			found, err := s.findEarlierAttemptAmong(ctx, caller, a.creation, catalog, catalog.Owners())
			if errors.Is(err, wire.ErrAbsent) {
				found, err = s.findEarlierAttemptAmong(ctx, caller, active, catalog, catalog.Owners())
				a.wasActive = err == nil
			}
			if !errors.Is(err, wire.ErrAbsent) {
				a.finish(found, err)
			}
			return nil
		})
	}
	// Wait returns no error, because each failure is stored as the outcome of its row.
	_ = searches.Wait()
}
