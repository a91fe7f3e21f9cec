package links

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/internal/wire"
)

const maxIdempotencyKeyBytes = 255

// creation is a create call whose fields have passed their checks.
type creation struct {
	// record has a key only if an alias was asked for.
	record     link.Record
	aliasField string
	reuse      bool
	// repeatable says that the call has an idempotency key.
	repeatable bool
	draws      draws
}

// Create makes a link. With reuse, it may return one that was there already.
func (s *Service) Create(ctx context.Context, caller Caller, request api.NewLink, idempotencyKey string) (made api.Link, reused bool, err error) {
	if err := caller.mayWrite(); err != nil {
		return made, false, err
	}
	c, err := s.parseCreation(caller, request, idempotencyKey)
	if err != nil {
		return made, false, err
	}
	create := s.createGenerated
	if c.record.Key != "" {
		create = s.createAlias
	}
	record, err := create(ctx, c)
	if err != nil {
		return made, false, err
	}
	return s.show(caller, record), record.Request != c.record.Request, nil
}

func (s *Service) parseCreation(caller Caller, request api.NewLink, idempotencyKey string) (creation, error) {
	now := s.clock()
	c := creation{
		record: link.Record{Revision: 1, State: link.Active, Owner: caller.User.ID, Created: link.Stamp(now)},
		reuse:  request.Reuse, repeatable: idempotencyKey != "",
	}
	err := caller.setFields(&c.record, now, api.LinkEdit{
		LongURL:   api.Optional[string]{Given: request.LongURL != "" || request.URL == "", Value: request.LongURL},
		URL:       api.Optional[string]{Given: request.URL != "", Value: request.URL},
		ExpiresAt: api.Some(request.ExpiresAt), Title: api.Some(request.Title), Tags: api.Some(request.Tags),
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
		if c.record.Key, err = link.ParseKey(alias); err != nil {
			return c, api.Invalid(c.aliasField, err)
		}
	}
	if _, err := link.ParseLine(idempotencyKey, maxIdempotencyKeyBytes); err != nil {
		return c, api.Invalid("Idempotency-Key", err)
	}
	c.record.Request, c.draws = planDraws(s.catalog.Current().HashKey, c.record, idempotencyKey, c.reuse)
	return c, nil
}

func (s *Service) createAlias(ctx context.Context, c creation) (link.Record, error) {
	alias := c.record.Key
	stored, err := s.readFallback(ctx, alias)
	if errors.Is(err, wire.ErrAbsent) {
		if stored, err = s.put(ctx, c.record); !errors.Is(err, wire.ErrConflict) {
			return stored, err
		}
	} else if err != nil {
		return stored, err
	}
	if answers, err := c.answeredBy(stored); answers || err != nil {
		return stored, err
	}
	cause := "is taken"
	switch {
	case stored.Key != alias:
		cause = fmt.Sprintf("is taken by %q, which answers in any letter case and with a final dot", stored.Key)
	case stored.Tombstone():
		cause = "belongs to a deleted link, and a key is never given out twice"
	}
	return stored, api.FieldErrorf(http.StatusConflict, c.aliasField, "%q %s", alias, cause)
}

// readFallback returns the link that visits to the alias reach today by falling
// back to another reading of it, and which the alias would therefore take them from.
func (s *Service) readFallback(ctx context.Context, alias string) (link.Record, error) {
	lower := string(link.AppendLower(nil, []byte(alias)))
	for _, reading := range slices.Compact([]string{strings.TrimRight(alias, "./"), lower, strings.TrimRight(lower, "./")}) {
		if reading == alias || link.CheckKey(reading) != nil {
			continue
		}
		fallback, err := wire.Get(ctx, s.shard, reading)
		if errors.Is(err, wire.ErrAbsent) {
			continue
		}
		if err != nil {
			return fallback, err
		}
		// The alias may be the older of the two, and this call a retry.
		if exact, err := wire.Get(ctx, s.shard, alias); !errors.Is(err, wire.ErrAbsent) {
			return exact, err
		}
		return fallback, nil
	}
	return link.Record{}, wire.ErrAbsent
}

// answeredBy reports whether a record found at the wanted key is this call's answer.
func (c creation) answeredBy(stored link.Record) (bool, error) {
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

// mayReuse reports whether a link has all that was asked for. An expiry must
// match even if none was asked for, or a lasting link would quietly end.
func (c creation) mayReuse(stored link.Record) bool {
	asked := c.record
	return stored.Live(asked.Created) && stored.URL == asked.URL && stored.Expires.Equal(asked.Expires) &&
		(asked.Title == "" || stored.Title == asked.Title) &&
		(len(asked.Tags) == 0 || link.SameTags(stored.Tags, asked.Tags))
}
