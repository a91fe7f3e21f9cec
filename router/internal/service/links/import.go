package links

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/internal/wire"
	"shortring/router/internal/service/problems"
)

// Row is one link of an import, or why it could not be read.
type Row struct {
	Link api.LinkData
	Err  error
}

// rowResult is what became of a row.
type rowResult struct {
	// Outcome is empty if there is an error.
	Outcome string
	// ShortURL is set for a row that had no key.
	ShortURL string
	Err      error
}

// arrival is a row on its way in.
type arrival struct {
	creation
	row *api.LinkData
	// first is the earlier row of the call that stands for the same link.
	first  *arrival
	result rowResult
}

// Import stores links as they were somewhere else, and answers each by itself. It can be repeated:
// a row finds its own link again by its key, or if it has none by draws that follow from the row.
func (s *Service) Import(ctx context.Context, caller Caller, rows []Row, mode api.ImportMode) (api.ImportResults, error) {
	if err := caller.checkOwn(access.CreateLink); err != nil {
		return api.ImportResults{}, err
	}
	all, distinct := s.parseRows(caller, rows)
	if mode.DryRun {
		s.rehearse(ctx, caller, distinct)
	} else {
		s.putNew(ctx, caller, distinct)
	}
	var differing []*arrival
	for i := range all {
		if a := &all[i]; a.first == nil {
			if a.result = a.judge(caller, mode); a.result.Outcome == api.ImportUpdated {
				differing = append(differing, a)
			}
		}
	}
	for part := range slices.Chunk(differing, changesPerWrite) {
		s.update(ctx, caller, part, mode)
	}
	results := make([]api.ImportResult, len(all))
	for i := range all {
		result := all[i].result
		if all[i].first != nil {
			result = all[i].repeat(mode)
		}
		results[i] = api.ImportResult{Outcome: result.Outcome, ShortURL: result.ShortURL}
		if result.Err != nil {
			results[i] = api.ImportResult{Outcome: api.ImportRejected, Error: problems.Of(result.Err)}
		}
	}
	return api.ImportResults{Results: results}, nil
}

// parseRows also returns the creations of the good rows, less those that an earlier one stands for.
func (s *Service) parseRows(caller Caller, rows []Row) (all []arrival, distinct []*creation) {
	all, distinct = make([]arrival, len(rows)), make([]*creation, 0, len(rows))
	firsts, now := make(map[string]*arrival, len(rows)), s.clock()
	for i := range rows {
		a, err := &all[i], rows[i].Err
		if a.row = &rows[i].Link; err == nil {
			// A microsecond apart, so that lists keep their order.
			err = s.parseRow(&a.creation, caller, a.row, now.Add(time.Duration(i)*time.Microsecond))
		}
		if err != nil {
			a.finish(link.Record{}, err)
			continue
		}
		identity := cmp.Or(a.record.Key, string(a.draws.seed))
		if a.first = firsts[identity]; a.first == nil {
			firsts[identity], distinct = a, append(distinct, &a.creation)
		}
	}
	return all, distinct
}

// rehearse finishes each creation as a write would, by reading alone.
func (s *Service) rehearse(ctx context.Context, caller Caller, all []*creation) {
	var (
		keyed []*creation
		keys  []string
		looks errgroup.Group
	)
	catalog := s.catalog.Current()
	looks.SetLimit(parallelLooks)
	for _, c := range all {
		if c.aliasField != "" {
			keyed, keys = append(keyed, c), append(keys, c.record.Key)
			continue
		}
		looks.Go(func() error {
			found, err := s.findEarlierTryAmong(ctx, caller, *c, catalog, catalog.Owners())
			if errors.Is(err, wire.ErrAbsent) {
				found, err = c.record, nil
			}
			c.finish(found, err)
			return nil
		})
	}
	if _ = looks.Wait(); len(keys) == 0 { // each failure is its row's outcome
		return
	}
	var free []*creation
	for i, answer := range wire.GetAll(ctx, s.store, keys) {
		if errors.Is(answer.Err, wire.ErrAbsent) {
			free = append(free, keyed[i])
		} else {
			keyed[i].finish(answer.Record, answer.Err)
		}
	}
	for _, c := range s.dropCaptures(ctx, caller, free) {
		c.finish(c.record, nil)
	}
}

// judge says what has become of a row, or that its link is still to be updated.
func (a *arrival) judge(caller Caller, mode api.ImportMode) (result rowResult) {
	stored := &a.outcome.Record
	switch {
	case a.outcome.Err != nil:
		return rowResult{Err: a.outcome.Err}
	case stored.Request == a.record.Request && stored.Revision == 1:
		result.Outcome = api.ImportCreated
	case a.aliasField == "": // the row made that link, and what has been done to it since is not the row's to undo
		result.Outcome = api.ImportUnchanged
	default:
		result.Outcome, result.Err = a.compare(caller, *stored, mode)
	}
	if a.aliasField == "" && stored.Key != "" {
		result.ShortURL = caller.Site.ShortURL(stored.Key)
	}
	return result
}

// repeat answers a row that is not the first for its link. It never overwrites, or two rows would undo each other on every run.
func (a *arrival) repeat(mode api.ImportMode) rowResult {
	if a.aliasField != "" {
		if _, changed := a.over(a.first.record, mode.Whole); len(changed) > 0 {
			return rowResult{Err: a.clash("is also in an earlier row, with another " + differences(changed))}
		}
	}
	result := a.first.result
	if result.Err == nil {
		result.Outcome = api.ImportUnchanged
	}
	return result
}

func (a *arrival) clash(cause string) error {
	return api.FieldErrorf(http.StatusConflict, "key", "%s %s", quoted(a.record.Key), cause)
}

func differences(changed []string) string {
	return cmp.Or(strings.Join(shownNames(changed), " and "), "state")
}
