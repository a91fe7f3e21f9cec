package router

import (
	"cmp"
	"context"

	"shortring/internal/access"
	"shortring/internal/cluster"
	"shortring/router/internal/front"
	"shortring/router/internal/front/admission"
	"shortring/router/internal/policy/limits"
	"shortring/router/internal/service/accounts"
	"shortring/router/internal/service/auditlog"
	"shortring/router/internal/service/blocklist"
	"shortring/router/internal/service/domains"
	"shortring/router/internal/service/links"
	"shortring/router/internal/service/prefixes"
	"shortring/router/internal/service/ratelimits"
	"shortring/router/internal/service/stats"
)

// newServices builds the services that the APIs and the console call, from the router's running parts.
func (r *Router) newServices(config Config, site links.Site) *front.Services {
	users := &accounts.Service{
		Shards: r.shards, Catalog: config.Catalog, Clock: config.Clock, Hasher: r.visits.Passwords, Limiter: r.visits.Limiter,
		Uses: accounts.StartUseLog(r.shards, config.Clock, cmp.Or(config.TokenUseDelay, accounts.DefaultUseDelay)),
	}
	operations := links.New(links.Config{
		Store: r.store, Catalog: config.Catalog, Accounts: users, Screen: r.files.screen,
		Passwords: r.visits.Passwords, Clock: config.Clock, Metrics: config.Metrics, Schemes: config.Schemes,
		KnowsCountries: r.files.locator.KnowsCountries(),
	})
	users.OwnsLinks = func(ctx context.Context, user access.User) (bool, error) {
		return operations.HoldsAny(ctx, links.Caller{User: user, Site: site.With(r.hosts.Current())})
	}
	return &front.Services{
		Links: operations, Accounts: users,
		Imports: links.Importer{Service: operations}, Histories: links.Historian{Service: operations}, Steps: links.Stepper{Service: operations},
		Gate: admission.New(admission.Config{
			Accounts: users, Budget: r.budget, Limiter: r.visits.Limiter, Site: site, Hosts: r.hosts,
			Visits: r.visitMeter.Count, Public: config.Public, Clock: config.Clock, Metrics: config.Metrics,
		}),
		Stats: &stats.Service{
			Links: operations, Accounts: users, Shards: r.shards, Clock: config.Clock, Level: config.Analytics,
			KnowsCountries: r.files.locator.KnowsCountries(),
		},
		Domains:  &domains.Service{Shards: r.shards, Links: operations, Clock: config.Clock},
		Blocks:   &blocklist.Service{Shards: r.shards, Screen: r.files.screen, Clock: config.Clock},
		Limits:   &ratelimits.Service{Shards: r.shards, Catalog: config.Catalog, Accounts: users},
		AuditLog: &auditlog.Service{Shards: r.shards, Catalog: config.Catalog, Accounts: users, BaseOf: site.BaseOf},
		Prefixes: &prefixes.Service{Shards: r.shards, Nodes: config.Nodes, Catalog: config.Catalog, Clock: config.Clock},
		Agents:   r.visits.Agents, Meter: r.meter, Logger: config.Logger,
	}
}

// routersOn counts the live routers that serve a kind of route. It leaves out those that --only keeps from serving it.
func (c Config) routersOn(route limits.Routes) (count int) {
	excluded := cluster.OnlyRedirects
	if route == limits.Redirect {
		excluded = cluster.OnlyAPI
	}
	for _, member := range c.Nodes.Members() {
		if member.Router && member.Alive() && member.Only != excluded {
			count++
		}
	}
	return count
}
