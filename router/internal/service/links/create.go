package links

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/wire"
)

const (
	maxIdempotencyKeyBytes = 255

	// parallelLookups limits how many links of one call may be waiting for reads at the same time.
	parallelLookups = 32
)

// creation holds the state of one link while it is being created.
type creation struct {
	// record is the record to store. Its key is the alias, or the generated key that is being tried.
	record link.Record
	// bulk says that the link is one of many in a call.
	bulk bool
	// label is the label of the link's domain.
	label string
	// aliasField names the request field that gave the alias. It is empty if the key is to be generated.
	aliasField string
	reuse      bool
	// confirmLeftOpen says that the request is for a one-time link, and does not say whether it wants confirm. It may
	// then reuse a link with or without that option.
	confirmLeftOpen bool
	// idempotent says that a retry must find this link again: the call has an idempotency key, or the link is an
	// imported row with no key.
	idempotent bool
	// imported says that the link is a row of an import. If such a row's alias is taken, the outcome is the stored
	// record and not an error, so that the import can compare the two.
	imported bool
	draws    draws
	// asked holds what the request said about the shape of a generated key.
	asked askedShape
	// searchEveryShape says that an earlier call with the same idempotency key may have asked for any shape of key.
	searchEveryShape bool
	// prefixes lists the prefixes that are left to try, and keys is the sequence of keys in the first of them.
	prefixes []byte
	keys     keySequence

	// outcome is nil until the creation has succeeded or failed.
	outcome *wire.Answer
}

func (c *creation) finish(record link.Record, err error) {
	c.outcome = &wire.Answer{Record: record, Err: err}
}

// Wanted is one link of a bulk create, or the error from parsing that link.
type Wanted struct {
	Link api.NewLink
	Err  error
}

// Create makes a link. If the request sets Reuse, Create may return an existing link instead.
func (s *Service) Create(
	ctx context.Context, caller Caller, request api.NewLink, idempotencyKey string,
) (made api.Link, reused bool, err error) {
	if err := caller.checkCreate(idempotencyKey); err != nil {
		return made, false, err
	}
	c, err := s.parseCreation(caller, request, idempotencyKey, s.clock())
	if err != nil {
		return made, false, err
	}
	outcome := s.create(ctx, caller, []*creation{&c})[0]
	return outcome.Link, outcome.Reused, outcome.Err
}

// CreateAll makes many links, with the same result as if they were made one after another. It returns a separate
// outcome for each.
func (s *Service) CreateAll(
	ctx context.Context, caller Caller, wanted []Wanted, idempotencyKey string,
) ([]Outcome, error) {
	if err := caller.checkCreate(idempotencyKey); err != nil {
		return nil, err
	}
	all := make([]*creation, len(wanted))
	now := s.clock()
	passwords := 0
	for i, one := range wanted {
		if one.Link.Password.Value != "" {
			passwords++
			if passwords > api.MaxBulkPasswords {
				one = Wanted{Err: errTooManyPasswords}
			}
		}
		ownKey := ""
		if idempotencyKey != "" {
			// A header cannot contain a line break, so this never equals an idempotency key that a client sent.
			ownKey = idempotencyKey + "\n" + strconv.Itoa(i)
		}
		// The creation times are a microsecond apart, so that lists keep the order of the request.
		c, err := s.parseCreation(caller, one.Link, ownKey, now.Add(time.Duration(i)*time.Microsecond))
		err = cmp.Or(one.Err, err)
		if err != nil {
			c.finish(link.Record{}, err)
		}
		c.bulk = true
		all[i] = &c
	}
	return s.create(ctx, caller, all), nil
}

// checkCreate returns an error if the caller may not create links, or if the idempotency key is invalid.
func (c Caller) checkCreate(idempotencyKey string) error {
	_, err := link.ParseLine(idempotencyKey, maxIdempotencyKeyBytes)
	return cmp.Or(c.checkAny(access.CreateLink), api.Invalid("Idempotency-Key", err))
}

// putNew gives every creation an outcome. It first looks for existing links that can be reused, or that an earlier
// attempt made. It then stores the rest in rounds of one write each. A generated key that was taken, or that would
// capture visits, is drawn again for the next round.
func (s *Service) putNew(ctx context.Context, caller Caller, all []*creation) {
	catalog := s.catalog.Current()
	open := catalog.InState(cluster.Open)
	generated := slices.DeleteFunc(unfinished(all), func(c *creation) bool { return c.aliasField != "" })
	for _, c := range generated {
		c.beginDrawing(catalog, open)
	}
	s.findAllExisting(ctx, caller, generated, catalog)

	for pending := nextRound(all); len(pending) > 0; pending = nextRound(all) {
		pending = s.dropRefusedClaims(ctx, caller, s.dropCaptures(ctx, caller, pending), false)
		if len(pending) == 0 {
			continue
		}
		writes := make([]wire.Write, len(pending))
		for i, c := range pending {
			writes[i] = wire.Write{Record: c.record, Bulk: c.bulk, Audit: caller.auditEvents(link.Record{}, c.record)}
		}
		for i, answer := range wire.PutAll(ctx, s.store, writes) {
			s.handleWriteResult(pending[i], answer)
		}
	}
}

// create runs the creations, and converts their results to outcomes.
func (s *Service) create(ctx context.Context, caller Caller, all []*creation) []Outcome {
	s.putNew(ctx, caller, all)
	outcomes := make([]Outcome, len(all))
	var reused []*api.Link
	for i, c := range all {
		outcomes[i].Err = c.outcome.Err
		if c.outcome.Err == nil {
			outcomes[i].Link = s.show(caller, c.outcome.Record)
			outcomes[i].Reused = c.outcome.Record.Request != c.record.Request
		}
		// All callers with no token share one owner, so a reused link may be a stranger's. Its clicks are shown only to
		// a caller who may read them.
		if outcomes[i].Reused && caller.may(access.ReadClicks, access.Link(&c.outcome.Record)) {
			reused = append(reused, &outcomes[i].Link)
		}
	}
	s.addClicks(ctx, reused...)
	return outcomes
}

// nextRound returns the creations to write in the next round. A creation that could reuse an earlier link of the same
// call is held back until that link has an outcome, and reuses the link if it was made.
func nextRound(all []*creation) (round []*creation) {
	for i, c := range all {
		if c.outcome == nil && (!c.reuse || c.aliasField != "" || !c.reuseEarlier(all[:i])) {
			round = append(round, c)
		}
	}
	return round
}

// reuseEarlier reports whether c should be left out of this round because of an earlier creation of the same call. If
// an earlier creation has made a link that c can reuse, c finishes with that link. If such a creation is still
// unfinished, c has to wait for it.
func (c *creation) reuseEarlier(earlier []*creation) bool {
	for _, other := range slices.Backward(earlier) {
		switch {
		case other.outcome == nil && c.mayReuse(other.record) && c.asked.acceptsKey(other.record.Key):
			return true
		case other.outcome != nil && other.outcome.Err == nil && c.mayReuse(other.outcome.Record) &&
			c.asked.acceptsKey(other.outcome.Record.Key):
			c.finish(other.outcome.Record, nil)
			return true
		}
	}
	return false
}

func unfinished(all []*creation) []*creation {
	return slices.DeleteFunc(slices.Clone(all), func(c *creation) bool { return c.outcome != nil })
}

// handleWriteResult takes the shard's answer to a creation's write. It either finishes the creation, or prepares the
// key for its next attempt.
func (s *Service) handleWriteResult(c *creation, answer wire.Answer) {
	if !errors.Is(answer.Err, wire.ErrConflict) {
		// Another prefix is tried only if the write is known not to have been stored. Otherwise the call could make two
		// links.
		if !wire.Refused(answer.Err) || !c.nextPrefix() {
			c.finish(answer.Record, answer.Err)
		}
		return
	}
	satisfied, err := c.satisfiedBy(answer.Record)
	switch {
	case satisfied || err != nil:
		c.finish(answer.Record, err)
	case c.aliasField != "":
		c.finish(link.Record{}, c.keyTakenError(answer.Record))
	default:
		s.collisions.WithLabelValues(string(c.prefixes[0])).Inc()
		c.nextKey(c.isCrowdedBy(answer.Record))
	}
}

func (c creation) keyTakenError(by link.Record) error {
	return api.FieldErrorf(http.StatusConflict, c.aliasField, "%s %s", quoted(c.record.Key), whyTaken(by))
}

// parseCreation validates a request for a new link, and returns the creation for it.
func (s *Service) parseCreation(
	caller Caller, request api.NewLink, idempotencyKey string, now time.Time,
) (creation, error) {
	c := creation{
		record: link.Record{Revision: 1, State: link.Active, Owner: caller.User.ID, Created: link.Stamp(now)},
		reuse:  request.Reuse, idempotent: idempotencyKey != "",
	}
	c.record.Options.Unguessable = request.Unguessable
	var err error
	c.label, c.record.Team, err = s.holders.placeNewLink(caller, request.Domain, request.Team)
	if err != nil {
		return c, err
	}
	c.record.Key = link.Stored("", c.label)
	err = s.setFields(caller, &c.record, now, api.LinkEdit{
		LongURL:   api.Optional[string]{Given: request.LongURL != "" || request.URL == "", Value: request.LongURL},
		URL:       api.Optional[string]{Given: request.URL != "", Value: request.URL},
		ExpiresAt: api.Some(request.ExpiresAt), Title: api.Some(request.Title), Tags: api.Some(request.Tags),
		Notes: api.Some(request.Notes), LinkOptions: request.LinkOptions,
	})
	if err != nil {
		return c, err
	}
	request.CustomAlias = strings.TrimSpace(request.CustomAlias)
	request.Alias = strings.TrimSpace(request.Alias)
	alias := cmp.Or(request.CustomAlias, request.Alias)
	if alias != "" {
		c.aliasField = "custom_alias"
		if request.CustomAlias == "" {
			c.aliasField = "alias"
		} else if request.Alias != "" && request.Alias != alias {
			return c, mismatchError("alias", "custom_alias")
		}
		if c.record.Key, err = link.ParseKeyOn(alias, c.label); err != nil {
			return c, api.Invalid(c.aliasField, err)
		}
	}
	if err := checkKeyFields(request, c.aliasField); err != nil {
		return c, err
	}
	c.asked = askedShape{length: request.KeyLength, readable: request.Readable, reuseAny: request.ReuseAnyKey}
	identity := c.applyConfirmDefault(request.Confirm, s.catalog.Current())
	c.record.Request, c.draws = planDraws(s.catalog.Current().HashKey, identity, c.asked, idempotencyKey, c.reuse)
	c.draws.label = c.label
	return c, nil
}

// satisfiedBy reports whether a record that is already stored at the creation's key should be the creation's outcome.
// It fails with 422 if the record was made with the same idempotency key but with other fields.
func (c creation) satisfiedBy(stored link.Record) (bool, error) {
	if c.imported {
		return c.aliasField != "" || c.wasMadeFromRow(stored), nil
	}
	if stored.Request == c.record.Request && (stored.Owner != c.record.Owner || stored.Team != c.record.Team) {
		// The caller may no longer be allowed to read the link.
		return false, api.FieldErrorf(http.StatusConflict, "Idempotency-Key", "was used before, for a link that has been passed on since")
	}
	if stored.Owner != c.record.Owner {
		return false, nil
	}
	if stored.Request == c.record.Request || c.reuse && c.mayReuse(stored) {
		return true, nil
	}
	if c.idempotent && sameIdempotencyKey(stored.Request, c.record.Request) {
		return false, api.FieldErrorf(http.StatusUnprocessableEntity, "Idempotency-Key",
			"was used before, for a request with other fields")
	}
	return false, nil
}

// mayReuse reports whether a stored link has everything that the request asked for. The stored link may have a title,
// tags or notes if the request gave none. Every other setting must match even if the request left it out. Otherwise a
// request for a permanent link could get a link that expires.
func (c creation) mayReuse(stored link.Record) bool {
	_, label := link.Split(stored.Key)
	if label != c.label || stored.Team != c.record.Team || stored.URL != c.record.URL || !stored.Live(c.record.Created) {
		return false
	}
	if !stored.Unknown.IsZero() {
		return false // A newer release may have given the link a setting that was not asked for.
	}
	wanted := c.record.Settings
	if c.confirmLeftOpen {
		wanted.Options.Confirm = stored.Options.Confirm
	}
	if c.record.Owner == access.Public.ID {
		// All callers with no token share one owner, and must learn nothing about each other's links.
		return !stored.Options.Private() && wanted.Equal(stored.Settings)
	}
	return link.Settings{Title: stored.Title, Tags: stored.Tags, Notes: stored.Notes}.Overlay(wanted).Equal(stored.Settings)
}
