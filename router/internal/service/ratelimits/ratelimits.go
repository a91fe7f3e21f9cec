package limits

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/router/internal/policy/permit"
	"shortring/router/internal/shards"
)

const (
	// maxRules keeps a check, which goes through them all, to microseconds.
	maxRules = 200
	maxCount = 100_000_000
	day      = 24 * time.Hour
	maxPer   = 31 * day
)

var (
	ruleName = regexp.MustCompile(`^[a-z0-9][a-z0-9_.-]{0,63}$`)
	rateText = regexp.MustCompile(`^(\d{1,9}) ?(?:/|per ) ?(\d{0,7}) ?(s|sec|second|m|min|minute|h|hr|hour|d|day)s?$`)
	units    = map[byte]time.Duration{'s': time.Second, 'm': time.Minute, 'h': time.Hour, 'd': day}
)

// Service holds the operations, which are all for admins. No limit applies to them, so that a bad rule can be undone.
type Service struct {
	Shards  *shards.Set
	Catalog *cluster.Copy
}

// List returns all rules, the defaults too, by name.
func (s *Service) List(caller access.User) (list api.List[api.Limit], err error) {
	if err := permit.Check(caller, access.ManageLimits, access.Shared); err != nil {
		return list, err
	}
	all := inForce(s.Catalog.Current())
	for _, name := range slices.Sorted(maps.Keys(all)) {
		list.Items = append(list.Items, show(name, all[name]))
	}
	return list, nil
}

// Set adds a rule, or changes the fields that are given in one that exists.
func (s *Service) Set(ctx context.Context, caller access.User, name string, fields api.LimitFields) (shown api.Limit, err error) {
	if err := permit.Check(caller, access.ManageLimits, access.Shared); err != nil {
		return shown, err
	}
	if name = strings.ToLower(name); !ruleName.MatchString(name) {
		return shown, api.FieldErrorf(http.StatusBadRequest, "name", "must be up to 64 letters, digits and - _ .")
	}
	err = s.Shards.ChangeCatalog(ctx, func(catalog *cluster.Catalog) error {
		limit, err := withFields(catalog, inForce(catalog)[name], fields)
		if err != nil {
			return err
		}
		if catalog.Limits == nil {
			catalog.Limits = map[string]cluster.Limit{}
		}
		if catalog.Limits[name], shown = limit, show(name, limit); len(catalog.Limits) > maxRules {
			return api.Errorf(http.StatusConflict, "there are %d rules, which is the limit", maxRules)
		}
		return nil
	})
	return shown, err
}

// Remove removes a rule. If it took the place of a default, that applies again.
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
		if _, isDefault := defaults[name]; isDefault {
			return api.FieldErrorf(http.StatusConflict, "name", "%q is a default, which can be changed or turned off, but not removed", name)
		}
		return api.FieldErrorf(http.StatusNotFound, "name", "%.100q is that of no rule", name)
	})
}

func withFields(catalog *cluster.Catalog, limit cluster.Limit, fields api.LimitFields) (_ cluster.Limit, err error) {
	word := func(typed string) string { return strings.ToLower(strings.TrimSpace(typed)) }
	on := routeNamed(cmp.Or(word(fields.Route), limit.Route, "api"))
	if on.bit == 0 {
		names := make([]string, len(routes))
		for i, r := range routes {
			names[i] = r.name
		}
		return limit, api.FieldErrorf(http.StatusBadRequest, "route", "must be one of %s", strings.Join(names, ", "))
	}
	if limit.Route, limit.By, limit.Off = on.name, cmp.Or(word(fields.By), limit.By, on.by[0]), fields.Off; !slices.Contains(on.by, limit.By) {
		return limit, api.FieldErrorf(http.StatusBadRequest, "by", "must be %s on the route %s", strings.Join(on.by, " or "), on.name)
	}
	if fields.Rate != "" || limit.Count == 0 {
		if limit.Count, limit.Per, err = parseRate(word(fields.Rate)); err != nil {
			return limit, api.Invalid("rate", err)
		}
		limit.Burst = limit.Count
	}
	if limit.Burst = cmp.Or(fields.Burst, limit.Burst); limit.Burst < 1 || limit.Burst > maxCount || float64(limit.Burst)/float64(limit.Count)*limit.Per.Hours() > 12*maxPer.Hours() {
		return limit, api.FieldErrorf(http.StatusBadRequest, "burst", "must be from 1 to %d, and no more than the rate gives in a year", maxCount)
	}
	if fields.User.Given {
		user, found := catalog.FindUser(fields.User.Value)
		if limit.User = user.ID; !found && fields.User.Value != "" {
			return limit, api.FieldErrorf(http.StatusNotFound, "user", "%.200q does not exist", fields.User.Value)
		}
	}
	if limit.User != "" && !slices.Contains(on.by, byToken) {
		return limit, api.FieldErrorf(http.StatusBadRequest, "user", "cannot be set on the route %s, whose requests have none", on.name)
	}
	return limit, nil
}

func parseRate(text string) (count int64, per time.Duration, err error) {
	match := rateText.FindStringSubmatch(text)
	if match == nil || strings.HasSuffix(text, "ms") {
		return 0, 0, errors.New("must be a count and a period, such as 10/s, 600/min, 100/15min, 1000/h or 5000/day")
	}
	count, _ = strconv.ParseInt(match[1], 10, 64)
	periods, _ := strconv.ParseInt(cmp.Or(match[2], "1"), 10, 64)
	unit := units[match[3][0]]
	if count < 1 || count > maxCount || periods < 1 || periods > int64(maxPer/unit) {
		return 0, 0, fmt.Errorf("must have a count from 1 to %d, and a period from a second to 31 days", maxCount)
	}
	return count, time.Duration(periods) * unit, nil
}

// FormatRate spells a rule's rate as it can be typed.
func FormatRate(limit cluster.Limit) string {
	name := "s"
	for _, larger := range []string{"min", "h", "day"} {
		if limit.Per%units[larger[0]] == 0 {
			name = larger
		}
	}
	if periods := limit.Per / units[name[0]]; periods > 1 {
		return fmt.Sprintf("%d/%d%s", limit.Count, periods, name)
	}
	return fmt.Sprintf("%d/%s", limit.Count, name)
}

func show(name string, limit cluster.Limit) api.Limit {
	return api.Limit{
		Name: name, Route: limit.Route, By: limit.By, Rate: FormatRate(limit), Burst: limit.Burst, User: limit.User, Off: limit.Off,
		Default: defaults[name] == limit,
	}
}
