package links

import (
	"context"
	"slices"

	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/internal/wire"
)

// Stepper makes the changes that may affect any number of links. Each call does one step, and returns the cursor of the
// next.
type Stepper struct{ *Service }

// changeMatching applies alter to the next page of the links that match any of the filters. For each filter, it goes
// through the links that are not deleted, and then through the deleted ones, because those could be restored.
func (s Stepper) changeMatching(
	ctx context.Context, caller Caller, kind string, filters []link.Filter, cursor string, alter func(*link.Record) error,
) (progress api.Progress, err error) {
	list := stagedList{kind: kind, pageSize: changesPerWrite}
	for _, filter := range filters {
		list.stages = append(list.stages, inStates(filter, "", link.Deleted)...)
	}
	records, next, err := s.nextStagedPage(ctx, caller, list, cursor)
	if err != nil {
		return progress, err
	}
	keys := make([]wire.Answer, len(records))
	for i, record := range records {
		keys[i].Record.Key = record.Key
	}
	answers := s.changeAll(ctx, caller, keys, 0, true, func(record *link.Record) error {
		// The link may have changed since it was listed. Skip it unless it still matches, in whatever state it is.
		stillMatches := slices.ContainsFunc(filters, func(filter link.Filter) bool {
			filter.State = record.State
			return filter.Matches(*record)
		})
		if record.State == link.Erased || !stillMatches {
			return nil
		}
		return alter(record)
	})
	for i, answer := range answers {
		if answer.Err != nil {
			return progress, answer.Err
		}
		if answer.Record.Edition() != records[i].Edition() {
			progress.Changed++
		}
	}
	progress.NextCursor = next
	return progress, nil
}
