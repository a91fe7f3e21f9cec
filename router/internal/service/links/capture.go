package links

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/internal/wire"
	"shortring/router/internal/policy/readings"
)

// This file prevents capture, which is one link taking over visits that reach another. For example, a visit to /Sale
// reaches the link "sale" until someone creates the link "Sale". The rule is that no write may change what a visit to a
// link gets, unless the caller may edit that link. Two kinds of write could: creating a key, and turning on
// forward_path.
//
// The check runs before the write, and holds no lock. That is safe because capture works in only one direction between
// any two keys. If two creates race, the result is the same as if the capturing key had been created first.

// captureCheck describes a record that must be checked for capture, because a write is about to make it answer paths
// that it does not answer yet.
type captureCheck struct {
	// key is the record's stored key, and forwards says that the record has forward_path or template.
	key      string
	forwards bool
	// field is the request field that a refusal names. It is empty for a generated key.
	field string
	// imported says that the record is a row of an import.
	imported bool
	// exists says that the link is already stored, and that the write only turns on forward_path or template.
	exists bool
}

// suffixes returns the suffixes to append to the record's key to get the paths that must be checked.
func (c captureCheck) suffixes() []string {
	switch {
	case c.exists:
		return []string{anySubpath}
	case c.field == "" && c.forwards:
		return append(slices.Clip(generatedKeySuffixes), anySubpath)
	case c.field == "":
		return generatedKeySuffixes
	case c.forwards:
		return append(slices.Clip(keySuffixes), anySubpath)
	}
	return keySuffixes
}

// isShortGenerated reports whether the key was generated and is shorter than the default. Such a key is far more likely
// to spell another link's key with capitals. Nobody chose to take that link's visits, so the key is drawn again even if
// the caller may edit the link.
func (c captureCheck) isShortGenerated() bool {
	key, _ := link.Split(c.key)
	return c.field == "" && len(key) < link.DefaultKeyLength
}

// refusal returns the 409 for a capture of the given path. The message has only a path that is built from the caller's
// own key. It never names the other link, whose key may be a secret.
func (c captureCheck) refusal(path string) error {
	if c.exists {
		return api.FieldErrorf(http.StatusConflict, c.field, "would take visits to /%s from a link that you may not edit", path)
	}
	return api.FieldErrorf(http.StatusConflict, c.field,
		"%s is taken: visits to /%s reach a link that you may not edit", quoted(c.key), path)
}

// isCapture reports whether an error from findCaptures is a refusal, as opposed to a failure to read.
func isCapture(err error) bool {
	_, refused := errors.AsType[*api.Problem](err)
	return refused
}

// mayEdit reports whether the caller may change what visits to a link get. It assumes that the caller may create links
// on that link's domain.
func (c Caller) mayEdit(record link.Record) bool {
	switch {
	case record.State == link.Erased:
		return false
	case record.TakenDown != "":
		return c.may(access.TakeDownLink, access.Link(&record))
	}
	return c.may(access.EditLink, access.Link(&record))
}

// isExempt reports whether the check can be skipped. An admin's import is exempt, because it brings in keys as they
// were in another system. A generated key that is not short is exempt if the caller may edit everyone's links, because
// it could then wrongly capture only an erased or taken-down link, and only by chance.
func (c Caller) isExempt(one captureCheck) bool {
	if one.field == "" {
		return !one.isShortGenerated() && c.may(access.EditLink, access.SomeoneElses)
	}
	return one.imported && c.may(access.ImportAsIs, access.SomeoneElses)
}

// findCaptures returns one result for each check: nil if the write may go ahead, a 409 if it would capture visits, or
// the error of a read that failed.
//
// A new key that is already taken gets nil. Its write will conflict with the stored link, and that link may turn out to
// be the caller's own earlier attempt.
func (s *Service) findCaptures(ctx context.Context, caller Caller, checks []captureCheck) []error {
	errs := make([]error, len(checks))
	overlaps, known := s.readOverlaps(ctx, caller, checks)
	var toSearch []int
	for i, one := range checks {
		if len(overlaps[i]) == 0 {
			continue
		}
		own := known[one.key]
		if own.err != nil || own.record != nil && !one.exists {
			errs[i] = own.err
			continue
		}
		errs[i] = caller.checkOverlaps(one, overlaps[i], known)
		if errs[i] == nil && one.coversLowerCase(overlaps[i], known) {
			toSearch = append(toSearch, i)
		}
	}
	if len(toSearch) > 0 {
		inParallel(toSearch, func(i int) { errs[i] = s.searchUnder(ctx, caller, checks[i]) })
	}
	s.refuseUnderBasePath(ctx, caller, checks, errs)
	return errs
}

// readOverlaps returns the overlaps of each check, and the records that are stored at their keys. It reads the later
// candidates first. For most checks none of those exists, and then nothing else has to be read.
func (s *Service) readOverlaps(ctx context.Context, caller Caller, checks []captureCheck) ([][]overlap, lookups) {
	overlaps := make([][]overlap, len(checks))
	var keys []string
	for i, one := range checks {
		if caller.isExempt(one) {
			continue
		}
		overlaps[i] = overlapsOf(one.key, one.suffixes())
		for _, overlap := range overlaps[i] {
			keys = appendKeys(keys, overlap.later)
		}
	}
	known := make(lookups, len(keys))
	known.read(ctx, s.store, keys)

	keys = keys[:0]
	for i, one := range checks {
		for _, overlap := range overlaps[i] {
			_, found, err := known.firstToAnswer(overlap.later)
			if found || err != nil || overlap.isForSubpaths() {
				keys = appendKeys(append(keys, one.key), overlap.earlier)
			}
		}
	}
	known.read(ctx, s.store, keys)
	return overlaps, known
}

// checkOverlaps returns a refusal if any of the overlaps would take visits from a link that the caller may not edit.
func (c Caller) checkOverlaps(one captureCheck, overlaps []overlap, known lookups) error {
	for _, overlap := range overlaps {
		captured, found, err := overlap.capturedLink(known)
		if err != nil {
			return err
		}
		if found && (one.isShortGenerated() || !c.mayEdit(captured)) {
			return one.refusal(overlap.path)
		}
	}
	return nil
}

// coversLowerCase reports whether the record could take visits from lower-case keys under its own key. For example, a
// link "Docs" with forward_path would get the visits to /Docs/install, which until then reach "docs/install". It
// returns false if a forwarding parent with capitals already gets those visits.
func (c captureCheck) coversLowerCase(overlaps []overlap, known lookups) bool {
	key, _ := link.Split(c.key)
	i := slices.IndexFunc(overlaps, overlap.isForSubpaths)
	if i < 0 || c.field == "" && !c.isShortGenerated() || !hasCapitals(key) {
		return false
	}
	// The error can be ignored, because checkOverlaps has already returned it if there is one.
	parent, found, _ := overlaps[i].capturedLink(known)
	return !found || !hasCapitals(parent.Key)
}

// searchUnder lists the lower-case keys under the record's key, such as "docs/install" under "Docs". It returns a
// refusal if one of them is a link that the caller may not edit.
func (s *Service) searchUnder(ctx context.Context, caller Caller, one captureCheck) error {
	key, label := link.Split(one.key)
	start := string(link.AppendLower(nil, []byte(key))) + "/"
	states := []link.State{link.Erased}
	if !caller.may(access.TakeDownLink, access.SomeoneElses) {
		states = append(states, "", link.Deleted, link.Pointer)
	}
	for _, state := range states {
		// A node of an earlier release ignores KeyStart. Text makes such a node find the same links by a slow search.
		filter := link.Filter{KeyStart: start, Text: start, Domains: []string{label}, State: state}
		query := wire.Query{Filter: filter, Limit: defaultPageSize}
		for more := true; more; {
			page, err := s.listComplete(ctx, caller, query)
			if err != nil {
				return err
			}
			if err := s.checkLinksUnder(ctx, caller, one, query.Filter, page.Records); err != nil {
				return err
			}
			query.After = page.Next
			more = page.Next != nil
		}
	}
	return nil
}

// checkLinksUnder returns a refusal if one of the listed keys in lower case leads to a link that the caller may not edit.
func (s *Service) checkLinksUnder(ctx context.Context, caller Caller, one captureCheck, filter link.Filter, listed []wire.Listed) error {
	key, _ := link.Split(one.key)
	for _, item := range listed {
		record := item.Record
		if !filter.Matches(record) || hasCapitals(record.Key) {
			continue
		}
		if record.State == link.Pointer {
			known := lookups{}
			known.read(ctx, s.store, []string{record.Key})
			found := known[record.Key]
			if found.err != nil {
				return found.err
			}
			if found.record == nil {
				continue
			}
			record = *found.record
		}
		if !caller.mayEdit(record) {
			return one.refusal(key + anySubpath)
		}
	}
	return nil
}

func hasCapitals(stored string) bool {
	key, _ := link.Split(stored)
	return readings.HasCapitals([]byte(key))
}

// dropCaptures returns the creations that pass the capture check, and so may be written. A generated key that would
// capture visits is replaced by the next key. After any other error, the creation moves on to the next open prefix if
// it has one, and otherwise finishes with that error.
func (s *Service) dropCaptures(ctx context.Context, caller Caller, all []*creation) (allowed []*creation) {
	checks := make([]captureCheck, len(all))
	for i, c := range all {
		checks[i] = captureCheck{key: c.record.Key, forwards: c.record.Options.TakesPaths(), field: c.aliasField, imported: c.imported}
	}
	for i, err := range s.findCaptures(ctx, caller, checks) {
		c := all[i]
		switch {
		case err == nil:
			allowed = append(allowed, c)
		case c.aliasField == "" && isCapture(err):
			c.nextKey(true)
		case !c.nextPrefix():
			c.finish(link.Record{}, err)
		}
	}
	return allowed
}

// refuseForwarding runs the capture check on each edit that turns on forward_path or template, and returns the edits
// that may go ahead. The answers hold the links as they are stored. If an edit is refused, its error is set in its
// answer.
func (s *Service) refuseForwarding(
	ctx context.Context, caller Caller, answers []wire.Answer, edits []pendingEdit,
) []pendingEdit {
	var (
		checks  []captureCheck
		indexes []int
	)
	for _, one := range edits {
		if one.next.Options.TakesPaths() && !answers[one.index].Record.Options.TakesPaths() {
			field := "forward_path"
			if !one.next.Options.ForwardPath {
				field = "template"
			}
			for _, key := range caller.allKeysOf(&one.next) {
				checks = append(checks, captureCheck{key: key, forwards: true, field: field, exists: true})
				indexes = append(indexes, one.index)
			}
		}
	}
	for i, err := range s.findCaptures(ctx, caller, checks) {
		answers[indexes[i]].Err = cmp.Or(answers[indexes[i]].Err, err)
	}
	return slices.DeleteFunc(edits, func(one pendingEdit) bool { return answers[one.index].Err != nil })
}
