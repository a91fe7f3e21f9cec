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

	"golang.org/x/sync/errgroup"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/wire"
)

const (
	maxIdempotencyKeyBytes = 255

	// parallelLooks is how many links of one call may be waiting for reads at a time.
	parallelLooks = 32
)

// creation is one link on its way to being made.
type creation struct {
	// record has the alias, or the generated key that is being tried.
	record link.Record
	// bulk says that the link is one of many in a call.
	bulk bool
	// label is its domain's.
	label string
	// aliasField is empty if the key is to be generated.
	aliasField string
	reuse      bool
	// repeatable says that the call has an idempotency key.
	repeatable bool
	// imported says that it is a row of an import, which whatever is at its key answers.
	imported bool
	draws    draws
	// prefixes are the open ones that are left to try, and drawn counts the tries in the first.
	prefixes []byte
	drawn    int

	// outcome is nil until it is known.
	outcome *wire.Answer
}

func (c *creation) finish(record link.Record, err error) {
	c.outcome = &wire.Answer{Record: record, Err: err}
}

// Wanted is one link of a bulk create, or why it could not be read.
type Wanted struct {
	Link api.NewLink
	Err  error
}

// Create makes a link. With reuse, it may return one that was there already.
func (s *Service) Create(ctx context.Context, caller Caller, request api.NewLink, idempotencyKey string) (made api.Link, reused bool, err error) {
	if err := caller.mayCreate(idempotencyKey); err != nil {
		return made, false, err
	}
	c, err := s.parseCreation(caller, request, idempotencyKey, s.clock())
	if err != nil {
		return made, false, err
	}
	outcome := s.create(ctx, caller, []*creation{&c})[0]
	return outcome.Link, outcome.Reused, outcome.Err
}

// CreateAll makes many links, as if one after another, and answers each by itself.
func (s *Service) CreateAll(ctx context.Context, caller Caller, wanted []Wanted, idempotencyKey string) ([]Outcome, error) {
	if err := caller.mayCreate(idempotencyKey); err != nil {
		return nil, err
	}
	all, now := make([]*creation, len(wanted)), s.clock()
	passwords := 0
	for i, one := range wanted {
		if one.Link.Password.Value != "" {
			if passwords++; passwords > api.MaxBulkPasswords {
				one = Wanted{Err: tooManyPasswords}
			}
		}
		ownKey := ""
		if idempotencyKey != "" {
			ownKey = idempotencyKey + "\n" + strconv.Itoa(i) // no header holds a line break
		}
		// A microsecond apart, so that lists keep their order.
		c, err := s.parseCreation(caller, one.Link, ownKey, now.Add(time.Duration(i)*time.Microsecond))
		if err = cmp.Or(one.Err, err); err != nil {
			c.finish(link.Record{}, err)
		}
		c.bulk = true
		all[i] = &c
	}
	return s.create(ctx, caller, all), nil
}

func (c Caller) mayCreate(idempotencyKey string) error {
	_, err := link.ParseLine(idempotencyKey, maxIdempotencyKeyBytes)
	return cmp.Or(c.checkOwn(access.CreateLink), api.Invalid("Idempotency-Key", err))
}

// putNew finishes every creation. It first looks for a link that stands in for each, and then stores
// the rest in rounds: one write for all, and another for drawn keys that were taken or would capture visits.
func (s *Service) putNew(ctx context.Context, caller Caller, all []*creation) {
	catalog := s.catalog.Current()
	open := catalog.InState(cluster.Open)
	manyOwners := len(catalog.Owners()) > 1
	var looks errgroup.Group
	looks.SetLimit(parallelLooks)
	for _, c := range undecided(all) {
		if c.aliasField != "" {
			continue
		}
		c.beginDrawing(open)
		if c.reuse || c.repeatable && (!c.imported || manyOwners) {
			looks.Go(func() error { s.look(ctx, caller, c, catalog); return nil })
		}
	}
	_ = looks.Wait() // each failure is its link's outcome

	for pending := nextRound(all); len(pending) > 0; pending = nextRound(all) {
		pending = s.dropCaptures(ctx, caller, pending)
		if len(pending) == 0 {
			continue
		}
		writes := make([]wire.Write, len(pending))
		for i, c := range pending {
			writes[i] = wire.Write{Record: c.record, Bulk: c.bulk, Audit: caller.events(link.Record{}, c.record)}
		}
		for i, answer := range wire.PutAll(ctx, s.store, writes) {
			s.settle(pending[i], answer)
		}
	}
}

func (s *Service) create(ctx context.Context, caller Caller, all []*creation) []Outcome {
	s.putNew(ctx, caller, all)
	outcomes := make([]Outcome, len(all))
	var reused []*api.Link
	for i, c := range all {
		if outcomes[i].Err = c.outcome.Err; c.outcome.Err == nil {
			outcomes[i].Link, outcomes[i].Reused = s.show(caller, c.outcome.Record), c.outcome.Record.Request != c.record.Request
		}
		// Callers with no token share one owner, so a reused link may be a stranger's, and so may its clicks.
		if outcomes[i].Reused && caller.may(access.ReadClicks, access.Link(&c.outcome.Record)) {
			reused = append(reused, &outcomes[i].Link)
		}
	}
	s.addClicks(ctx, reused...)
	return outcomes
}

// nextRound returns the creations to write now. One that may reuse an earlier link
// of the call waits for that link's outcome, and is then answered by it.
func nextRound(all []*creation) (round []*creation) {
	for i, c := range all {
		if c.outcome == nil && (!c.reuse || c.aliasField != "" || !c.follow(all[:i])) {
			round = append(round, c)
		}
	}
	return round
}

// follow reports whether one of the earlier creations answers this one, or may yet.
func (c *creation) follow(earlier []*creation) bool {
	for _, other := range slices.Backward(earlier) {
		switch {
		case other.outcome == nil && c.mayReuse(other.record):
			return true
		case other.outcome != nil && other.outcome.Err == nil && c.mayReuse(other.outcome.Record):
			c.finish(other.outcome.Record, nil)
			return true
		}
	}
	return false
}

func undecided(all []*creation) []*creation {
	return slices.DeleteFunc(slices.Clone(all), func(c *creation) bool { return c.outcome != nil })
}

// look finishes a creation with no alias, if its link is there already.
func (s *Service) look(ctx context.Context, caller Caller, c *creation, catalog *cluster.Catalog) {
	found, err := link.Record{}, wire.ErrAbsent
	if c.reuse {
		found, err = s.findReusable(ctx, *c)
	}
	if errors.Is(err, wire.ErrAbsent) {
		found, err = s.findEarlierTry(ctx, caller, *c, catalog)
	}
	if !errors.Is(err, wire.ErrAbsent) {
		c.finish(found, err)
	}
}

// settle takes the answer to a write: it finishes the creation, or readies its next try.
func (s *Service) settle(c *creation, answer wire.Answer) {
	if !errors.Is(answer.Err, wire.ErrConflict) {
		// After an unknown outcome, trying elsewhere could make two links.
		if !wire.Refused(answer.Err) || !c.nextPrefix() {
			c.finish(answer.Record, answer.Err)
		}
		return
	}
	switch answers, err := c.answeredBy(answer.Record); {
	case answers || err != nil:
		c.finish(answer.Record, err)
	case c.aliasField != "":
		c.finish(link.Record{}, c.taken(answer.Record))
	default:
		s.collisions.WithLabelValues(string(c.prefixes[0])).Inc()
		c.nextKey()
	}
}

func (c creation) taken(by link.Record) error {
	cause := "is taken"
	if by.Tombstone() {
		cause = "belongs to a deleted link, and a key is never given out twice"
	}
	return api.FieldErrorf(http.StatusConflict, c.aliasField, "%s %s", quoted(c.record.Key), cause)
}

func (s *Service) parseCreation(caller Caller, request api.NewLink, idempotencyKey string, now time.Time) (creation, error) {
	c := creation{
		record: link.Record{Revision: 1, State: link.Active, Owner: caller.User.ID, Created: link.Stamp(now)},
		reuse:  request.Reuse, repeatable: idempotencyKey != "",
	}
	c.record.Options.Unguessable = request.Unguessable
	var err error
	if c.label, err = caller.On(request.Domain).labelForNew(); err != nil {
		return c, err
	}
	c.record.Key = link.Stored("", c.label)
	err = s.setFields(caller, &c.record, now, api.LinkEdit{
		LongURL:   api.Optional[string]{Given: request.LongURL != "" || request.URL == "", Value: request.LongURL},
		URL:       api.Optional[string]{Given: request.URL != "", Value: request.URL},
		ExpiresAt: api.Some(request.ExpiresAt), Title: api.Some(request.Title), Tags: api.Some(request.Tags),
		LinkOptions: request.LinkOptions,
	})
	if err != nil {
		return c, err
	}
	request.CustomAlias, request.Alias = strings.TrimSpace(request.CustomAlias), strings.TrimSpace(request.Alias)
	if alias := cmp.Or(request.CustomAlias, request.Alias); alias != "" {
		if c.aliasField = "custom_alias"; request.CustomAlias == "" {
			c.aliasField = "alias"
		} else if request.Alias != "" && request.Alias != alias {
			return c, differ("alias", "custom_alias")
		}
		if c.record.Key, err = link.ParseKeyOn(alias, c.label); err != nil {
			return c, api.Invalid(c.aliasField, err)
		}
		if request.Unguessable {
			return c, api.FieldErrorf(http.StatusBadRequest, "unguessable", "asks for a random key, so it cannot go with %s", c.aliasField)
		}
	}
	c.record.Request, c.draws = planDraws(s.catalog.Current().HashKey, c.record, idempotencyKey, c.reuse)
	c.draws.long, c.draws.label = request.Unguessable, c.label
	return c, nil
}

// answeredBy reports whether a record found at the wanted key is this call's answer.
func (c creation) answeredBy(stored link.Record) (bool, error) {
	if c.imported {
		return c.aliasField != "" || sameIdempotencyKey(stored.Request, c.record.Request) && stored.Owner == c.record.Owner, nil
	}
	if stored.Owner != c.record.Owner {
		return false, nil
	}
	if stored.Request == c.record.Request || c.reuse && c.mayReuse(stored) {
		return true, nil
	}
	if c.repeatable && sameIdempotencyKey(stored.Request, c.record.Request) {
		return false, api.FieldErrorf(http.StatusUnprocessableEntity, "Idempotency-Key", "was used before, for a request with other fields")
	}
	return false, nil
}

// mayReuse reports whether a stored link has all that was asked for. A title or tags that were not asked for make no
// difference. Every other setting must match even if it was not asked for, or a lasting link could quietly end.
func (c creation) mayReuse(stored link.Record) bool {
	_, label := link.Split(stored.Key)
	if label != c.label || stored.URL != c.record.URL || !stored.Live(c.record.Created) {
		return false
	}
	if !stored.Unknown.IsZero() {
		return false // A newer release may have given the link a setting that was not asked for.
	}
	wanted := c.record.Settings
	if c.record.Owner == access.Public.ID {
		// Callers with no token share one owner, and must learn nothing of each other.
		return !stored.Options.Private() && wanted.Equal(stored.Settings)
	}
	return link.Settings{Title: stored.Title, Tags: stored.Tags}.Overlay(wanted).Equal(stored.Settings)
}
