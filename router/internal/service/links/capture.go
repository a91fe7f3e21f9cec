package links

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"golang.org/x/sync/errgroup"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/internal/wire"
	"shortring/router/internal/policy/readings"
)

// This file has the one rule against capture: no write may change what a visit to a link
// gets, unless the caller may edit that link. A new key can, and so can forward_path.
//
// The check comes before the write, and holds no lock. Of two keys, only one can take visits
// from the other, so two creates that race end as if that one had been made first.

// claim is a record that is about to answer paths which it does not answer yet.
type claim struct {
	record link.Record
	// field is the one that a refusal names. It is empty for a key that was drawn.
	field string
	// imported says that it is a row of an import.
	imported bool
	// exists says that the link is there already, and only begins to forward paths.
	exists bool
}

func (c claim) endings() []string {
	switch {
	case c.exists:
		return []string{anySubpath}
	case c.field == "" && c.record.Options.ForwardPath:
		return append(slices.Clip(drawnKeyEndings), anySubpath)
	case c.field == "":
		return drawnKeyEndings
	case c.record.Options.ForwardPath:
		return append(slices.Clip(keyEndings), anySubpath)
	}
	return keyEndings
}

// refusal names a path that the caller has spelled, and never the other link, whose key may be a secret.
func (c claim) refusal(path string) error {
	if c.exists {
		return api.FieldErrorf(http.StatusConflict, c.field, "would take visits to /%s from a link that you may not edit", path)
	}
	return api.FieldErrorf(http.StatusConflict, c.field, "%s is taken: visits to /%s reach a link that you may not edit", quoted(c.record.Key), path)
}

// isCapture tells a refusal by findCaptures from a failure to read.
func isCapture(err error) bool {
	_, refused := errors.AsType[*api.Problem](err)
	return refused
}

// mayEdit reports whether the caller can decide what visits to a link get, on a domain where they may make one.
func (c Caller) mayEdit(record link.Record) bool {
	switch {
	case record.State == link.Erased:
		return false
	case record.TakenDown != "":
		return c.may(access.TakeDownLink, access.Link(&record))
	}
	return c.may(access.EditLink, access.Link(&record))
}

// isExempt reports whether a claim needs no check. An admin's import brings keys as they were somewhere
// else. A key that is drawn for someone who edits all links could meet only an ended one, and only by chance.
func (c Caller) isExempt(one claim) bool {
	if one.field == "" {
		return c.may(access.EditLink, access.SomeoneElses)
	}
	return one.imported && c.may(access.ImportAsIs, access.SomeoneElses)
}

// findCaptures answers each claim with nil, with a 409, or with the reason why that cannot be known.
// A new key that is taken gets nil, since its write will meet that link, which may be the caller's own earlier try.
func (s *Service) findCaptures(ctx context.Context, caller Caller, claims []claim) []error {
	verdicts := make([]error, len(claims))
	contests, known := s.readContests(ctx, caller, claims)
	var searches errgroup.Group
	searches.SetLimit(parallelLooks)
	for i, one := range claims {
		if len(contests[i]) == 0 {
			continue
		}
		own := known[one.record.Key]
		if own.err != nil || own.record != nil && !one.exists {
			verdicts[i] = own.err
			continue
		}
		verdicts[i] = caller.judgeContests(one, contests[i], known)
		if verdicts[i] == nil && one.coversLowerCase(contests[i], known) {
			searches.Go(func() error {
				verdicts[i] = s.searchUnder(ctx, caller, one)
				return nil
			})
		}
	}
	_ = searches.Wait() // Each failure is its claim's verdict.
	return verdicts
}

// readContests returns the contests of each claim, and what is stored at their keys. Most claims
// have no later rival that exists, and for them nothing else is read.
func (s *Service) readContests(ctx context.Context, caller Caller, claims []claim) ([][]contest, lookups) {
	contests := make([][]contest, len(claims))
	var keys []string
	for i, one := range claims {
		if caller.isExempt(one) {
			continue
		}
		contests[i] = contestsOf(one.record, one.endings())
		for _, contest := range contests[i] {
			keys = appendKeys(keys, contest.later)
		}
	}
	known := make(lookups, len(keys))
	known.read(ctx, s.store, keys)

	keys = keys[:0]
	for i, one := range claims {
		for _, contest := range contests[i] {
			_, found, err := known.firstToAnswer(contest.later)
			if found || err != nil || contest.isForSubpaths() {
				keys = appendKeys(append(keys, one.record.Key), contest.earlier)
			}
		}
	}
	known.read(ctx, s.store, keys)
	return contests, known
}

func (c Caller) judgeContests(one claim, contests []contest, known lookups) error {
	for _, contest := range contests {
		loser, found, err := contest.loser(known)
		if err != nil {
			return err
		}
		if found && !c.mayEdit(loser) {
			return one.refusal(contest.path)
		}
	}
	return nil
}

// coversLowerCase reports whether the claim is like a forwarding "Docs", which would get the visits to
// "Docs/install" that now reach "docs/install". They do not if a parent with capitals has them already.
func (c claim) coversLowerCase(contests []contest, known lookups) bool {
	key, _ := link.Split(c.record.Key)
	i := slices.IndexFunc(contests, contest.isForSubpaths)
	if i < 0 || c.field == "" || !hasCapitals(key) {
		return false
	}
	parent, found, _ := contests[i].loser(known) // An error has been the claim's verdict already.
	return !found || !hasCapitals(parent.Key)
}

// searchUnder looks for a link that the caller may not edit, among the lower-case keys under a claim's.
func (s *Service) searchUnder(ctx context.Context, caller Caller, one claim) error {
	key, label := link.Split(one.record.Key)
	start := string(link.AppendLower(nil, []byte(key))) + "/"
	states := []link.State{link.Erased}
	if !caller.may(access.TakeDownLink, access.SomeoneElses) {
		states = append(states, "", link.Deleted)
	}
	for _, state := range states {
		// A node of an earlier release knows only Text, and finds the same links by a slow search.
		query := wire.Query{Filter: link.Filter{KeyStart: start, Text: start, Domains: []string{label}, State: state}, Limit: defaultPageSize}
		for more := true; more; {
			page, err := s.listWhole(ctx, caller, query)
			if err != nil {
				return err
			}
			for _, record := range page.Records {
				if query.Filter.Matches(record.Record) && !hasCapitals(record.Key) && !caller.mayEdit(record.Record) {
					return one.refusal(key + anySubpath)
				}
			}
			query.After = page.Next
			more = page.Next != nil
		}
	}
	return nil
}

func hasCapitals(stored string) bool {
	key, _ := link.Split(stored)
	return readings.HasCapitals([]byte(key))
}

// dropCaptures returns the creations that may be written. It finishes the others, or gives them another key to try.
func (s *Service) dropCaptures(ctx context.Context, caller Caller, all []*creation) (allowed []*creation) {
	claims := make([]claim, len(all))
	for i, c := range all {
		claims[i] = claim{record: c.record, field: c.aliasField, imported: c.imported}
	}
	for i, err := range s.findCaptures(ctx, caller, claims) {
		switch c := all[i]; {
		case err == nil:
			allowed = append(allowed, c)
		case c.aliasField == "" && isCapture(err):
			c.nextKey()
		case !c.nextPrefix():
			c.finish(link.Record{}, err)
		}
	}
	return allowed
}

// refuseForwarding holds to the rule each edit that turns forward_path on. The answers have the links as they
// are stored, and each that is refused gets its error. It returns the edits that are left.
func (s *Service) refuseForwarding(ctx context.Context, caller Caller, answers []wire.Answer, edits []rewrite) []rewrite {
	var (
		claims []claim
		places []int
	)
	for _, one := range edits {
		if one.next.Options.ForwardPath && !answers[one.place].Record.Options.ForwardPath {
			claims = append(claims, claim{record: one.next, field: "forward_path", exists: true})
			places = append(places, one.place)
		}
	}
	for i, err := range s.findCaptures(ctx, caller, claims) {
		answers[places[i]].Err = err
	}
	return slices.DeleteFunc(edits, func(one rewrite) bool { return answers[one.place].Err != nil })
}
