package links

import (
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

// fallbacks returns the keys that a visit to the alias falls back to. If one of
// them exists, the alias would take visits from it.
func fallbacks(stored string) []string {
	alias, label := link.Split(stored)
	lower := string(link.AppendLower(nil, []byte(alias)))
	readings := slices.Compact([]string{strings.TrimRight(alias, "./"), lower, strings.TrimRight(lower, "./")})
	readings = slices.DeleteFunc(readings, func(key string) bool { return key == alias || link.CheckKeyOn(key, label) != nil })
	for i, key := range readings {
		readings[i] = link.Stored(key, label)
	}
	return readings
}

// readFallback returns the link that visits to the alias reach today, if it has a fallback that exists.
func (s *Service) readFallback(ctx context.Context, alias string) (link.Record, error) {
	for _, key := range fallbacks(alias) {
		fallback, err := wire.Get(ctx, s.store, key)
		if errors.Is(err, wire.ErrAbsent) {
			continue
		}
		if err != nil {
			return fallback, err
		}
		// The alias may be the older of the two, and this call a retry.
		if exact, err := wire.Get(ctx, s.store, alias); !errors.Is(err, wire.ErrAbsent) {
			return exact, err
		}
		return fallback, nil
	}
	return link.Record{}, wire.ErrAbsent
}

// refuseCaptures holds each alias of a call against those before it, which are not stored yet.
func refuseCaptures(all []*creation) {
	earlier := map[string]link.Record{}
	for _, c := range all {
		if c.aliasField == "" || c.imported || c.outcome != nil {
			continue
		}
		for _, key := range fallbacks(c.record.Key) {
			if fallback, found := earlier[key]; found {
				c.finish(link.Record{}, c.taken(fallback))
			}
		}
		if c.outcome == nil {
			earlier[c.record.Key] = c.record
		}
	}
}

func (c creation) taken(by link.Record) error {
	cause := "is taken"
	switch {
	case by.Key != c.record.Key:
		cause = fmt.Sprintf("is taken by %s, which answers in any letter case and with a final dot", quoted(by.Key))
	case by.Tombstone():
		cause = "belongs to a deleted link, and a key is never given out twice"
	}
	return api.FieldErrorf(http.StatusConflict, c.aliasField, "%s %s", quoted(c.record.Key), cause)
}
