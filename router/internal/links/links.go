// Package links holds each operation on links, once. Whatever takes requests
// only translates to it, so rules and permissions are the same everywhere.
//
// A refusal is an *api.Problem and has stored nothing. Any other error comes
// from a shard, and leaves the outcome unknown.
package links

import (
	"context"
	"errors"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"shortring/internal/api"
	"shortring/internal/clicks"
	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/wire"
	"shortring/router/internal/blocks"
	"shortring/router/internal/cache"
	"shortring/router/internal/password"
)

// Store is all shards as one.
type Store interface {
	wire.Records
	// Summaries returns all clicks of each key, or nil where that is not known.
	Summaries(ctx context.Context, keys []string) []*clicks.Summary
}

// Config is what the operations need.
type Config struct {
	Store     Store
	Cache     *cache.Cache
	Catalog   *cluster.Copy
	Screen    *blocks.Screen
	Passwords *password.Hasher
	Clock     link.Clock
	Metrics   prometheus.Registerer
}

// Service is safe for concurrent use.
type Service struct {
	store      Store
	cache      *cache.Cache
	catalog    *cluster.Copy
	screen     *blocks.Screen
	passwords  *password.Hasher
	clock      link.Clock
	collisions *prometheus.CounterVec
}

// New returns the operations on the links in a store.
func New(config Config) *Service {
	s := &Service{
		store: config.Store, cache: config.Cache, catalog: config.Catalog, screen: config.Screen, passwords: config.Passwords, clock: config.Clock,
		collisions: promauto.With(config.Metrics).NewCounterVec(prometheus.CounterOpts{
			Name: "shortring_key_collisions_total", Help: "Generated keys that were taken, and were drawn again.",
		}, []string{"prefix"}),
	}
	s.collisions.WithLabelValues(string(cluster.Root)) // so that it shows before the first create
	return s
}

// Caller is who asks, and at which address they reached us.
type Caller struct {
	User cluster.User
	Site Site
}

// Get returns a link, even a deleted one.
func (s *Service) Get(ctx context.Context, caller Caller, key string) (api.Link, error) {
	answer := s.readAll(ctx, []string{key})[0]
	record, err := answer.Record, answer.Err
	if err != nil {
		return api.Link{}, err
	}
	if record.State == link.Erased {
		return api.Link{}, erased(record)
	}
	if err := caller.maySee(record); err != nil {
		return api.Link{}, err
	}
	shown := s.show(caller, record)
	s.addClicks(ctx, &shown)
	return shown, nil
}

// Outcome is what became of one link among many.
type Outcome struct {
	Link api.Link
	// Reused says that a create returned a link that was there already.
	Reused bool
	Err    error
}

// readAll reads the links with these keys, as they were typed.
func (s *Service) readAll(ctx context.Context, typed []string) []wire.Answer {
	answers := make([]wire.Answer, len(typed))
	var (
		keys   []string
		places []int
	)
	for i := range typed {
		if key, err := link.ParseKey(typed[i]); err != nil {
			answers[i].Err = api.FieldErrorf(http.StatusNotFound, "key", "%v, so no link has it", err)
		} else {
			keys, places = append(keys, key), append(places, i)
		}
	}
	if len(keys) == 0 {
		return answers
	}
	for n, answer := range wire.GetAll(ctx, s.store, keys) {
		if errors.Is(answer.Err, wire.ErrAbsent) {
			answer.Err = api.Errorf(http.StatusNotFound, "there is no link %q", keys[n])
		}
		answers[places[n]] = answer
	}
	return answers
}

// putAll stores records, and sees that this router's next visit gets them.
func (s *Service) putAll(ctx context.Context, records []link.Record) []wire.Answer {
	answers := wire.PutAll(ctx, s.store, records)
	for _, record := range records {
		s.cache.Void(record.Key, record.Revision)
	}
	return answers
}

// addClicks is for links that may have some. A new one is spared the call.
func (s *Service) addClicks(ctx context.Context, shown ...*api.Link) {
	if len(shown) == 0 {
		return
	}
	keys := make([]string, len(shown))
	for i, link := range shown {
		keys[i] = link.Key
	}
	for i, summary := range s.store.Summaries(ctx, keys) {
		if shown[i].Clicks = nil; summary != nil {
			shown[i].Clicks, shown[i].LastClickAt = &summary.Clicks, summary.LastClick()
		}
	}
}

func (s *Service) show(caller Caller, record link.Record) api.Link {
	shown := api.Link{
		Key: record.Key, ShortURL: caller.Site.ShortURL(record.Key), LongURL: record.URL,
		State: string(record.State), Expired: record.Expired(s.clock()),
		Title: record.Title, Tags: append([]string{}, record.Tags...),
		Owner: record.Owner, UpdatedBy: record.Owner,
		CreatedAt: record.Created, UpdatedAt: record.Created, Revision: record.Revision,
		Clicks: new(int64), Analytics: record.Options.Analytics.String(),
		TakenDown: record.TakenDown != "", Unguessable: record.Options.Unguessable, PasswordProtected: record.Options.Password != "",
	}
	if !record.Updated.IsZero() {
		shown.UpdatedBy, shown.UpdatedAt = record.Editor, record.Updated
	}
	if !record.Expires.IsZero() {
		shown.ExpiresAt = &record.Expires
	}
	return shown
}

func (c Caller) maySee(record link.Record) error {
	if c.User.Role == cluster.Author && record.Owner != c.User.ID {
		return api.Errorf(http.StatusForbidden, "the link %q is someone else's, and an author has only their own", record.Key)
	}
	return nil
}

func (c Caller) mayWrite() error {
	if c.User.Role == cluster.Viewer {
		return api.Errorf(http.StatusForbidden, "a viewer may read links, but not make or change them")
	}
	return nil
}

func erased(record link.Record) error {
	return api.Errorf(http.StatusGone, "the link %q has been erased", record.Key)
}
