// Package ratelimits holds the operations that list and change rate limits. The package limits enforces them.
package ratelimits

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/router/internal/policy/limits"
	"shortring/router/internal/policy/permit"
	"shortring/router/internal/service/accounts"
	"shortring/router/internal/shards"
)

const (
	// maxRules limits the number of rules. Checking a request goes through all of them, and must take only
	// microseconds.
	maxRules = 200
)

var ruleName = regexp.MustCompile(`^[a-z0-9][a-z0-9_.-]{0,63}$`)

// Service holds the operations, which are all for admins. These calls are never rate-limited themselves, so that a bad
// rule can always be undone.
type Service struct {
	Shards   *shards.Set
	Catalog  *cluster.Copy
	Accounts *accounts.Service
}

// List returns all rules, including the defaults, sorted by name.
func (s *Service) List(caller access.User) (list api.List[api.Limit], err error) {
	if err := permit.Check(caller, access.ManageLimits, access.Shared); err != nil {
		return list, err
	}
	all := limits.InForce(s.Catalog.Current())
	for _, name := range slices.Sorted(maps.Keys(all)) {
		list.Items = append(list.Items, show(name, all[name]))
	}
	return list, nil
}

// Set adds a rule. If a rule of that name exists, Set changes only the fields that are given.
func (s *Service) Set(
	ctx context.Context, caller access.User, name string, fields api.LimitFields,
) (shown api.Limit, err error) {
	if err := permit.Check(caller, access.ManageLimits, access.Shared); err != nil {
		return shown, err
	}
	name = strings.ToLower(name)
	if !ruleName.MatchString(name) {
		return shown, api.FieldErrorf(http.StatusBadRequest, "name", "must be up to 64 letters, digits and - _ .")
	}
	if fields.User.Value != "" {
		user, err := s.Accounts.FindUser(ctx, fields.User.Value)
		if err != nil {
			return shown, err
		}
		fields.User.Value = user.ID
	}
	err = s.Shards.ChangeCatalog(ctx, func(catalog *cluster.Catalog) error {
		limit, err := withFields(limits.InForce(catalog)[name], fields)
		if err != nil {
			return err
		}
		if catalog.Limits == nil {
			catalog.Limits = map[string]cluster.Limit{}
		}
		catalog.Limits[name] = limit
		shown = show(name, limit)
		if len(catalog.Limits) > maxRules {
			return api.Errorf(http.StatusConflict, "there are %d rules, which is the limit", maxRules)
		}
		return nil
	})
	return shown, err
}

// Remove removes a rule. If the rule replaced a default, that default applies again.
func (s *Service) Remove(ctx context.Context, caller access.User, name string) error {
	if err := permit.Check(caller, access.ManageLimits, access.Shared); err != nil {
		return err
	}
	name = strings.ToLower(name)
	return s.Shards.ChangeCatalog(ctx, func(catalog *cluster.Catalog) error {
		if _, found := catalog.Limits[name]; found {
			delete(catalog.Limits, name)
			return nil
		}
		if _, ok := limits.Default(name); ok {
			return api.FieldErrorf(http.StatusConflict, "name",
				"%q is a default, which can be changed or turned off, but not removed", name)
		}
		return api.FieldErrorf(http.StatusNotFound, "name", "%.100q is that of no rule", name)
	})
}

// withFields validates the fields that are given, and returns the limit with those fields set. If fields names a user,
// it must be by id.
func withFields(limit cluster.Limit, fields api.LimitFields) (_ cluster.Limit, err error) {
	limit.Route = cmp.Or(normalized(fields.Route), limit.Route, "api")
	kinds := limits.BucketKinds(limit.Route)
	if kinds == nil {
		return limit, api.FieldErrorf(http.StatusBadRequest, "route",
			"must be one of %s", strings.Join(limits.RouteNames(), ", "))
	}
	limit.Off = fields.Off
	limit.By = cmp.Or(normalized(fields.By), limit.By, kinds[0])
	if !slices.Contains(kinds, limit.By) {
		return limit, api.FieldErrorf(http.StatusBadRequest, "by",
			"must be %s on the route %s", strings.Join(kinds, " or "), limit.Route)
	}
	if fields.Rate != "" || limit.Count == 0 {
		if limit.Count, limit.Per, err = limits.ParseRate(normalized(fields.Rate)); err != nil {
			return limit, api.Invalid("rate", err)
		}
		limit.Burst = limit.Count
	}
	limit.Burst = cmp.Or(fields.Burst, limit.Burst)
	hoursToFill := float64(limit.Burst) / float64(limit.Count) * limit.Per.Hours()
	if limit.Burst < 1 || limit.Burst > limits.MaxCount || hoursToFill > 12*limits.MaxPeriod.Hours() {
		return limit, api.FieldErrorf(http.StatusBadRequest, "burst",
			"must be from 1 to %d, and no more than the rate gives in a year", limits.MaxCount)
	}
	if fields.User.Given {
		limit.User = fields.User.Value
	}
	if limit.User != "" && !slices.Contains(kinds, limits.ByToken) {
		return limit, api.FieldErrorf(http.StatusBadRequest, "user",
			"cannot be set on the route %s, whose requests have none", limit.Route)
	}
	return limit, nil
}

func normalized(typed string) string {
	return strings.ToLower(strings.TrimSpace(typed))
}

func show(name string, limit cluster.Limit) api.Limit {
	builtIn, _ := limits.Default(name)
	return api.Limit{
		Name: name, Route: limit.Route, By: limit.By, Rate: limits.FormatRate(limit), Burst: limit.Burst,
		User: limit.User, Off: limit.Off, Default: builtIn == limit,
	}
}
