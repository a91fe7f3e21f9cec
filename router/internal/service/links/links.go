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
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/sync/semaphore"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/clicks"
	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/wire"
	"shortring/router/internal/policy/blocks"
	"shortring/router/internal/policy/password"
	"shortring/router/internal/service/accounts"
)

// Store is all shards as one. Its Put also sees to it that this router's next visit gets what was written.
type Store interface {
	wire.Records
	// Invalidate makes this router's visits forget what they knew of a key before it reached this revision.
	Invalidate(key string, revision uint64)
	// Summaries returns all clicks of each key, or nil where that is not known.
	Summaries(ctx context.Context, keys []string) []*clicks.Summary
}

// Config is what the operations need.
type Config struct {
	Store     Store
	Catalog   *cluster.Copy
	Accounts  *accounts.Service
	Screen    *blocks.Screen
	Passwords *password.Hasher
	Clock     link.Clock
	Metrics   prometheus.Registerer
	// Schemes are those that destinations may have besides http and https.
	Schemes []string
	// KnowsCountries says that rules may go by them.
	KnowsCountries bool
}

// Service is safe for concurrent use.
type Service struct {
	store      Store
	catalog    *cluster.Copy
	accounts   *accounts.Service
	screen     *blocks.Screen
	passwords  *password.Hasher
	clock      link.Clock
	collisions *prometheus.CounterVec
	walking    *semaphore.Weighted

	schemes        []string
	knowsCountries bool
}

// New returns the operations on the links in a store.
func New(config Config) *Service {
	s := &Service{
		store: config.Store, catalog: config.Catalog, screen: config.Screen, passwords: config.Passwords, clock: config.Clock,
		accounts: config.Accounts, schemes: config.Schemes, knowsCountries: config.KnowsCountries,
		walking: semaphore.NewWeighted(parallelWalks),
		collisions: promauto.With(config.Metrics).NewCounterVec(prometheus.CounterOpts{
			Name: "shortring_key_collisions_total", Help: "Generated keys that were taken, and were drawn again.",
		}, []string{"prefix"}),
	}
	s.collisions.WithLabelValues(string(cluster.Root)) // so that it shows before the first create
	return s
}

// Get returns a link, even a deleted one.
func (s *Service) Get(ctx context.Context, caller Caller, key string) (api.Link, error) {
	answer := s.readAll(ctx, caller.locate(key))[0]
	record, err := answer.Record, answer.Err
	if err != nil {
		return api.Link{}, err
	}
	if record.State == link.Erased {
		return api.Link{}, erased(record)
	}
	if err := caller.check(access.ReadLink, &record); err != nil {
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

// readAll reads the links that locate has found keys for.
func (s *Service) readAll(ctx context.Context, answers []wire.Answer) []wire.Answer {
	var (
		keys   []string
		places []int
	)
	for i, answer := range answers {
		if answer.Err == nil {
			keys, places = append(keys, answer.Record.Key), append(places, i)
		}
	}
	if len(keys) == 0 {
		return answers
	}
	for n, answer := range wire.GetAll(ctx, s.store, keys) {
		if errors.Is(answer.Err, wire.ErrAbsent) {
			answer.Err = api.Errorf(http.StatusNotFound, "there is no link %s", quoted(keys[n]))
		}
		answers[places[n]] = answer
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
		keys[i] = link.Stored
	}
	for i, summary := range s.store.Summaries(ctx, keys) {
		if summary == nil {
			shown[i].Clicks = nil
		} else {
			shown[i].Clicks, shown[i].LastClickAt = new(*shown[i].Clicks+summary.Clicks), summary.LastClick()
			shown[i].Bots = summary.Bots
		}
	}
}

func (s *Service) show(caller Caller, record link.Record) api.Link {
	key, domain := caller.Site.Name(record.Key)
	shown := api.Link{
		Stored: record.Key, Key: key, Domain: domain, ShownOptions: showOptions(record), ShortURL: caller.Site.ShortURL(record.Key), LongURL: record.URL,
		State: string(record.State), Expired: record.Expired(s.clock()),
		Title: record.Title, Tags: append([]string{}, record.Tags...),
		Owner: record.Owner, UpdatedBy: record.Owner,
		CreatedAt: record.Created, UpdatedAt: record.Created, Revision: record.Edition(),
		Clicks: new(record.Clicks), ImportedClicks: record.Clicks, Analytics: record.Options.Analytics.String(),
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

func erased(record link.Record) error {
	return api.Errorf(http.StatusGone, "the link %s has been erased", quoted(record.Key))
}

// quoted names a stored key in a message.
func quoted(stored string) string {
	key, label := link.Split(stored)
	return strings.TrimSuffix(strconv.Quote(key)+" on "+label, " on ")
}
