// Package links implements every operation on links. The API, the console and other products' APIs only translate their
// requests into these operations, so the rules and permissions are the same everywhere.
//
// An error of type *api.Problem means that the request was refused and nothing was stored. Any other error comes from a
// shard, and means that the outcome is unknown.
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
	"shortring/internal/table"
	"shortring/internal/wire"
	"shortring/router/internal/policy/blocks"
	"shortring/router/internal/policy/password"
	"shortring/router/internal/service/accounts"
)

// Store presents all shards as one store. Its Put also makes sure that the next visit on this router gets the record
// that was written.
type Store interface {
	wire.Records
	// Invalidate makes this router stop serving any cache entry for the key that is older than the given revision.
	Invalidate(key string, revision uint64)
	// Summaries returns the all-time click totals of each key. An element is nil if its totals could not be read.
	Summaries(ctx context.Context, keys []string) []*clicks.Summary
	// ReadRows returns rows of a table.
	ReadRows(ctx context.Context, query wire.RowQuery) ([]table.Row, error)
}

// Config holds the dependencies and settings of a Service.
type Config struct {
	Store     Store
	Catalog   *cluster.Copy
	Accounts  *accounts.Service
	Screen    *blocks.Screen
	Passwords *password.Hasher
	Clock     link.Clock
	Metrics   prometheus.Registerer
	// Schemes lists the URL schemes that a destination may have besides http and https.
	Schemes []string
	// KnowsCountries says that the router can tell a visitor's country, so a link's rules may match on it.
	KnowsCountries bool
}

// Service provides the operations on links. It is safe for concurrent use.
type Service struct {
	store      Store
	catalog    *cluster.Copy
	accounts   *accounts.Service
	names      *accounts.Names
	holders    holderRules
	screen     *blocks.Screen
	passwords  *password.Hasher
	clock      link.Clock
	collisions *prometheus.CounterVec
	walking    *semaphore.Weighted

	schemes        []string
	knowsCountries bool
}

// New returns a Service for the links in config.Store.
func New(config Config) *Service {
	s := &Service{
		store: config.Store, catalog: config.Catalog, screen: config.Screen, passwords: config.Passwords, clock: config.Clock,
		accounts: config.Accounts, schemes: config.Schemes, knowsCountries: config.KnowsCountries,
		names: accounts.NewNames(config.Accounts), walking: semaphore.NewWeighted(parallelWalks),
		collisions: promauto.With(config.Metrics).NewCounterVec(prometheus.CounterOpts{
			Name: "shortring_key_collisions_total", Help: "Generated keys that were taken, and were drawn again.",
		}, []string{"prefix"}),
	}
	s.holders = holderRules{accounts: s.accounts, names: s.names}
	// Create the root's series, so that the metric is exported before the first link is created.
	s.collisions.WithLabelValues(string(cluster.Root))
	return s
}

// Get returns the link that a key leads to, even a deleted one.
func (s *Service) Get(ctx context.Context, caller Caller, key string) (api.Link, error) {
	return s.GetFor(ctx, caller, access.ReadLink, key)
}

// GetFor is Get for a caller who wants to do an action to the link, and need not be allowed to read it.
func (s *Service) GetFor(ctx context.Context, caller Caller, action access.Action, key string) (api.Link, error) {
	record, err := s.readLink(ctx, caller, action, key)
	if err != nil {
		return api.Link{}, err
	}
	shown := s.show(caller, record)
	s.addClicks(ctx, &shown)
	s.addRemovedNames(ctx, &shown)
	return shown, nil
}

// Outcome is the result for one link of a bulk call.
type Outcome struct {
	Link api.Link
	// Reused says that a create returned an existing link instead of making a new one.
	Reused bool
	Err    error
}

// readAll takes the answers that Caller.locate returned, and fills in each with its stored record or with an error. An
// answer that already has an error is left alone. A key that does not exist gets a 404, and a pointer a 409, so that
// nobody deletes a link by trying to take a key off it.
func (s *Service) readAll(ctx context.Context, answers []wire.Answer) []wire.Answer {
	var (
		keys    []string
		indexes []int
	)
	for i, answer := range answers {
		if answer.Err == nil {
			keys = append(keys, answer.Record.Key)
			indexes = append(indexes, i)
		}
	}
	if len(keys) == 0 {
		return answers
	}
	for n, answer := range wire.GetAll(ctx, s.store, keys) {
		if errors.Is(answer.Err, wire.ErrAbsent) {
			answer.Err = noSuchLink(keys[n])
		}
		if answer.Err == nil && answer.Record.State == link.Pointer {
			answer.Err = api.FieldErrorf(http.StatusConflict, "key",
				"%s is a further key or another spelling of a link; name the link by its own key", quoted(keys[n]))
		}
		answers[indexes[n]] = answer
	}
	return answers
}

// addClicks adds the clicks that the shards have counted to each link, or sets Clicks to nil if they cannot be read.
// Callers skip it for a new link, which has no clicks yet, to save a call to the shard.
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
			shown[i].Clicks = new(*shown[i].Clicks + summary.Clicks)
			shown[i].LastClickAt = summary.LastClick()
			shown[i].Bots = summary.Bots
		}
	}
}

// show converts a record to the form that the API returns. Its Clicks has only the imported clicks until addClicks adds
// the rest.
func (s *Service) show(caller Caller, record link.Record) api.Link {
	key, domain := caller.Site.Name(record.Key)
	shown := api.Link{
		Stored: record.Key, Key: key, Domain: domain, ShownOptions: showOptions(record),
		ShortURL: caller.Site.ShortURL(record.Key), LongURL: record.URL,
		State: string(record.State), Expired: record.Expired(s.clock()),
		Title: record.Title, Tags: append([]string{}, record.Tags...), Notes: record.Notes, FurtherKeys: record.FurtherKeys,
		Owner: record.Owner, OwnerName: s.names.OfUser(record.Owner), UpdatedBy: record.Owner,
		Team: s.teamName(caller, record.Team), TeamID: record.Team,
		CreatedAt: record.Created, UpdatedAt: record.Created, Revision: record.Edition(),
		Clicks: new(record.Clicks), ImportedClicks: record.Clicks, Analytics: record.Options.Analytics.String(),
		TakenDown: record.TakenDown != "", Unguessable: record.Options.Unguessable,
		PasswordProtected: record.Options.Password != "",
	}
	if !record.Updated.IsZero() {
		shown.UpdatedBy = record.Editor
		shown.UpdatedAt = record.Updated
	}
	shown.UpdatedByName = s.names.OfUser(shown.UpdatedBy)
	if !record.Expires.IsZero() {
		shown.ExpiresAt = new(record.Expires)
	}
	return shown
}

func noSuchLink(stored string) error {
	return api.Errorf(http.StatusNotFound, "there is no link %s", quoted(stored))
}

func erasedError(record link.Record) error {
	return api.Errorf(http.StatusGone, "the link %s has been erased", quoted(record.Key))
}

// quoted formats a stored key for a message: the key in quotes, and then its domain's label if it has one.
func quoted(stored string) string {
	key, label := link.Split(stored)
	return strings.TrimSuffix(strconv.Quote(key)+" on "+link.DisplayHost(label), " on ")
}
