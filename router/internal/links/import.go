package links

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/wire"
)

// Row is one link of an import, or why it could not be read.
type Row struct {
	Link api.LinkData
	Err  error
}

// Imported is what became of a row.
type Imported struct {
	// Outcome is empty if there is an error.
	Outcome string
	// ShortURL is set for a row that had no key.
	ShortURL string
	Err      error
}

// Import stores links as they were somewhere else, and answers each by itself. It can be repeated:
// a row finds its own link again by its key, or if it has none by draws that follow from the row.
func (s *Service) Import(ctx context.Context, caller Caller, rows []Row, mode api.ImportMode) ([]Imported, error) {
	if err := caller.mayWrite(); err != nil {
		return nil, err
	}
	all, now := make([]*creation, len(rows)), s.clock()
	for i, row := range rows {
		// A microsecond apart, so that lists keep their order.
		c, err := s.parseRow(caller, row.Link, now.Add(time.Duration(i)*time.Microsecond))
		if err = cmp.Or(row.Err, err); err != nil {
			c.finish(link.Record{}, err)
		}
		all[i] = &c
	}
	if mode.DryRun {
		s.rehearse(ctx, all)
	} else {
		s.putNew(ctx, caller, all)
	}
	results := make([]Imported, len(all))
	var differing []int
	for i, c := range all {
		switch stored := c.outcome.Record; {
		case c.outcome.Err != nil:
			results[i].Err = c.outcome.Err
		case stored.Request == c.record.Request && stored.Revision == 1:
			results[i].Outcome = api.ImportCreated
		default:
			if results[i].Outcome, results[i].Err = compare(caller, stored, c, rows[i].Link, mode); results[i].Outcome == api.ImportUpdated {
				differing = append(differing, i)
			}
		}
		if c.aliasField == "" && results[i].Err == nil && c.outcome.Record.Key != "" {
			results[i].ShortURL = caller.Site.ShortURL(c.outcome.Record.Key)
		}
	}
	for part := range slices.Chunk(differing, changesPerWrite) {
		s.update(ctx, caller, part, all, rows, mode, results)
	}
	return results, nil
}

// rehearse finishes each creation as a write would, by reading alone.
func (s *Service) rehearse(ctx context.Context, all []*creation) {
	var (
		keyed []*creation
		keys  []string
		looks errgroup.Group
	)
	looks.SetLimit(parallelLooks)
	for _, c := range undecided(all) {
		if c.aliasField != "" {
			keyed, keys = append(keyed, c), append(keys, c.record.Key)
			continue
		}
		looks.Go(func() error {
			found, err := s.findEarlierTryAmong(ctx, *c, s.catalog.Current(), s.catalog.Current().Owners())
			if errors.Is(err, wire.ErrAbsent) {
				found, err = link.Record{Revision: 1, Request: c.record.Request}, nil
			}
			c.finish(found, err)
			return nil
		})
	}
	if _ = looks.Wait(); len(keys) == 0 { // each failure is its row's outcome
		return
	}
	for i, answer := range wire.GetAll(ctx, s.store, keys) {
		if errors.Is(answer.Err, wire.ErrAbsent) {
			answer = wire.Answer{Record: keyed[slices.Index(keys, keys[i])].record}
		}
		keyed[i].finish(answer.Record, answer.Err)
	}
}

// compare says what is to become of a row whose link is there already.
func compare(caller Caller, stored link.Record, c *creation, row api.LinkData, mode api.ImportMode) (string, error) {
	clash := func(cause string) error {
		return api.FieldErrorf(http.StatusConflict, "key", "%s %s", quoted(stored.Key), cause)
	}
	next := stored
	overwrite(&next, c.record, row, mode.Whole)
	changed := changedFields(stored, next)
	switch same := len(changed) == 0; {
	case c.aliasField == "", stored.State == link.Erased && c.record.State == link.Erased:
		return api.ImportUnchanged, nil
	case caller.maySee(stored) != nil && stored.State != link.Erased:
		return "", clash("is taken")
	case stored.Tombstone() && (!same || stored.State != c.record.State && !stored.Swept):
		return "", clash("belongs to a deleted link, and a key is never given out twice")
	case same && (!mode.Update || stored.Tombstone() || row.Clicks <= stored.Clicks):
		return api.ImportUnchanged, nil
	case !mode.Update:
		return "", clash("is taken by a link with another " + strings.Join(differences(changed), " and ") + "; update overwrites it")
	case next.State == link.Erased:
		return "", clash("is erased in the row but not here, and an import erases nothing")
	case stored.TakenDown != next.TakenDown && caller.User.Role != cluster.Admin:
		return "", clash("was disabled by an admin, and only an admin can undo that")
	}
	return api.ImportUpdated, checkTogether(next)
}

func differences(changed []string) []string {
	if names := shownNames(changed); len(names) > 0 {
		return names
	}
	return []string{"state"}
}

// overwrite gives a link what its row has. Its owner, its creation and the clicks that it has spent stay.
func overwrite(to *link.Record, from link.Record, row api.LinkData, whole bool) {
	if from.State == link.Erased {
		to.State = link.Erased
		return
	}
	if to.URL = from.URL; whole || from.Title != "" {
		to.Title = from.Title
	}
	if (whole || len(from.Tags) > 0) && !link.SameTags(to.Tags, from.Tags) {
		to.Tags = from.Tags
	}
	if whole || !from.Expires.IsZero() {
		to.Expires = from.Expires
	}
	// A link that arrived disabled for want of its password may have been given one since.
	lacksPassword := row.PasswordProtected && row.PasswordHash == ""
	if row.State != "" && !to.Swept && (!lacksPassword || to.Options.Password == "") || lacksPassword && to.Options.Password == "" {
		to.State, to.StateBefore, to.TakenDown, to.Swept = from.State, from.StateBefore, from.TakenDown, from.Swept
	}
	if lacksPassword {
		from.Options.Password = to.Options.Password
	}
	options := reflect.ValueOf(&to.Options).Elem()
	for field, value := range reflect.ValueOf(from.Options).Fields() {
		if whole || !value.IsZero() {
			options.FieldByIndex(field.Index).Set(value)
		}
	}
}

// update overwrites the links at some places. It raises a link's clicks to its row's, and never adds the two.
func (s *Service) update(ctx context.Context, caller Caller, places []int, all []*creation, rows []Row, mode api.ImportMode, results []Imported) {
	keys, located := make([]string, len(places)), make([]wire.Answer, len(places))
	for n, i := range places {
		keys[n], located[n].Record.Key = all[i].record.Key, all[i].record.Key
	}
	counted := s.store.Summaries(ctx, keys)
	alter := func(record *link.Record) error {
		n := slices.Index(keys, record.Key)
		c, row := all[places[n]], rows[places[n]].Link
		if _, err := compare(caller, *record, c, row, mode); err != nil { // it may have changed meanwhile
			return err
		}
		if counted[n] == nil {
			return wire.ErrUnavailable
		}
		overwrite(record, c.record, row, mode.Whole)
		record.Clicks = max(record.Clicks, row.Clicks-counted[n].Clicks)
		return nil
	}
	answers := located
	if mode.DryRun {
		for n, i := range places {
			answers[n].Record, answers[n].Err = s.nextRevision(caller, 0, all[i].outcome.Record, alter)
		}
	} else {
		answers = s.changeAll(ctx, caller, located, 0, true, alter)
	}
	for n, i := range places {
		switch {
		case slices.Index(keys, keys[n]) < n:
			results[i] = Imported{Err: api.FieldErrorf(http.StatusConflict, "key", "%s is also in an earlier row", quoted(keys[n]))}
		case answers[n].Err != nil:
			results[i] = Imported{Err: answers[n].Err}
		case answers[n].Record.Revision == all[i].outcome.Record.Revision:
			results[i].Outcome = api.ImportUnchanged
		}
	}
}
