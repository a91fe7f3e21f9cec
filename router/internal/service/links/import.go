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

// Importer stores links as they were in another system.
type Importer struct{ *Service }

// Row is one link of an import, or the error from parsing that link.
type Row struct {
	Link api.LinkData
	Err  error
}

// rowResult is the result of importing one row.
type rowResult struct {
	// Outcome is empty if there is an error.
	Outcome string
	// ShortURL is set for a row that had no key.
	ShortURL string
	// Incomplete is the Incomplete of api.ImportResult.
	Incomplete bool
	Err        error
}

// importRow holds the state of one row while it is being imported.
type importRow struct {
	creation
	row *api.LinkData
	// first points to an earlier row of the call that describes the same link. It is nil if there is none.
	first *importRow
	// earlier is the row as an earlier import may have sent it. It is nil if the row gives no valid one.
	earlier *importRow
	// wasActive is true if the row is disabled and has no key, and its link was made while the row was active.
	wasActive bool
	result    rowResult
}

// Import stores links as they were in another system, and returns a separate result for each row. Repeating an import
// makes no duplicates: a row finds its link again by its key, and a row with no key draws the same keys again, because
// they derive from the row's content.
func (s Importer) Import(
	ctx context.Context, caller Caller, rows []Row, mode api.ImportMode,
) (api.ImportResults, error) {
	if err := caller.checkAny(access.CreateLink); err != nil {
		return api.ImportResults{}, err
	}
	all, distinct := s.parseRows(caller, rows)
	s.findEarlierImports(ctx, all, mode)
	s.findActiveLinks(ctx, caller, all)
	if mode.DryRun {
		s.dryRun(ctx, caller, unfinished(distinct))
	} else {
		s.putNew(ctx, caller, distinct)
	}
	var differing []*importRow
	for i := range all {
		a := &all[i]
		if a.first == nil {
			a.result = a.classify(caller, mode)
			if a.result.Outcome == api.ImportUpdated {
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
			result = all[i].duplicateResult(mode)
		}
		results[i] = api.ImportResult{Outcome: result.Outcome, ShortURL: result.ShortURL, Incomplete: result.Incomplete}
		if result.Err != nil {
			results[i] = api.ImportResult{Outcome: api.ImportRejected, Error: problems.Of(result.Err)}
		}
	}
	return api.ImportResults{Results: results}, nil
}

// parseRows validates the rows, and returns an importRow for each. It also returns the creations to run: those of the
// valid rows, without any row that describes the same link as an earlier row.
func (s Importer) parseRows(caller Caller, rows []Row) (all []importRow, distinct []*creation) {
	all = make([]importRow, len(rows))
	distinct = make([]*creation, 0, len(rows))
	firsts := make(map[string]*importRow, len(rows))
	now := s.clock()
	passwords := 0
	for i := range rows {
		a := &all[i]
		a.row = &rows[i].Link
		err := rows[i].Err
		if a.row.Password != "" {
			passwords++
			if passwords > api.MaxBulkPasswords {
				err = errTooManyPasswords
			}
		}
		if err == nil {
			// The default creation times are a microsecond apart, so that lists keep the order of the rows.
			err = s.parseRow(&a.creation, caller, a.row, now.Add(time.Duration(i)*time.Microsecond))
		}
		if err != nil {
			a.finish(link.Record{}, err)
			continue
		}
		identity := cmp.Or(a.record.Key, string(a.draws.seed))
		a.first = firsts[identity]
		if a.first == nil {
			firsts[identity] = a
			a.earlier = s.parseEarlier(caller, a.row, now)
			distinct = append(distinct, &a.creation)
		}
	}
	return all, distinct
}

// dryRun gives each creation the outcome that putNew would give it, but only reads and stores nothing.
func (s Importer) dryRun(ctx context.Context, caller Caller, all []*creation) {
	var (
		keyed    []*creation
		keys     []string
		searches errgroup.Group
	)
	catalog := s.catalog.Current()
	searches.SetLimit(parallelLookups)
	for _, c := range all {
		if c.aliasField != "" {
			keyed = append(keyed, c)
			keys = append(keys, c.record.Key)
			continue
		}
		searches.Go(func() error {
			found, err := s.findEarlierAttemptAmong(ctx, caller, *c, catalog, catalog.Owners())
			if errors.Is(err, wire.ErrAbsent) {
				found, err = c.record, nil
			}
			c.finish(found, err)
			return nil
		})
	}
	// Wait returns no error, because each failure is stored as the outcome of its creation.
	_ = searches.Wait()
	if len(keys) == 0 {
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
	for _, c := range s.dropRefusedClaims(ctx, caller, s.dropCaptures(ctx, caller, free), true) {
		c.finish(c.record, nil)
	}
}

// classify turns the outcome of a row's creation into the row's result. A result of api.ImportUpdated means that the
// stored link still has to be overwritten.
func (a *importRow) classify(caller Caller, mode api.ImportMode) (result rowResult) {
	stored := &a.outcome.Record
	switch {
	case a.outcome.Err != nil:
		return rowResult{Err: a.outcome.Err}
	case stored.Request == a.record.Request && stored.Revision == 1:
		result.Outcome = api.ImportCreated
	case a.aliasField == "" && !a.wasReadInPart(*stored, mode) && (!a.wasActive || stored.State != link.Active):
		// An earlier import of this row made the link. Changes that were made to it since then are not undone.
		result.Outcome = api.ImportUnchanged
	default:
		a.record.Key = stored.Key
		result.Outcome, result.Err = a.compare(caller, *stored, mode)
		result.Incomplete = result.Outcome == api.ImportUnchanged && a.onlyEarlierEquals(*stored, mode)
	}
	if a.aliasField == "" && stored.Key != "" {
		result.ShortURL = caller.Site.ShortURL(stored.Key)
	}
	return result
}

// duplicateResult returns the result of a row that describes the same link as an earlier row of the call. Such a row
// never overwrites the link, or the two rows would undo each other's changes on every run.
func (a *importRow) duplicateResult(mode api.ImportMode) rowResult {
	if a.aliasField != "" {
		_, changed := a.applyTo(a.first.record, mode.Whole)
		if len(changed) > 0 {
			return rowResult{Err: a.conflictError("is also in an earlier row, with another " + describeChanges(changed))}
		}
	}
	result := a.first.result
	if result.Err == nil {
		result.Outcome = api.ImportUnchanged
	}
	return result
}

func (a *importRow) conflictError(cause string) error {
	return api.FieldErrorf(http.StatusConflict, "key", "%s %s", quoted(a.record.Key), cause)
}

// describeChanges names the changed fields for a message. If none of them has a name in the API, it says "state".
func describeChanges(changed []string) string {
	return cmp.Or(strings.Join(apiFieldNames(changed), " and "), "state")
}
