package links

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/router/internal/policy/password"
)

const (
	maxCacheSeconds = 365 * 24 * 60 * 60
	// maxRulesBytes limits the total size of a link's rules, so that a link with all its destinations fits in one
	// request.
	maxRulesBytes = 32 << 10
)

var errTooManyPasswords = api.FieldErrorf(http.StatusBadRequest, "password",
	"can be set on at most %d links in one call", api.MaxBulkPasswords)

// set parses a request field and stores the result in an option, if the field is given. An error names the field.
func set[Typed, Value any](
	name string, option *Value, given api.Optional[Typed], parse func(Typed) (Value, error),
) (err error) {
	if given.Given {
		*option, err = parse(given.Value)
	}
	return api.Invalid(name, err)
}

func asIs[T any](value T) (T, error) {
	return value, nil
}

// upTo returns a parser for set that accepts numbers from 0 to most.
func upTo[T int | int64](most T) func(T) (T, error) {
	return func(number T) (T, error) {
		if number < 0 || number > most {
			return 0, fmt.Errorf("must be from 1 to %d, or 0 for none", most)
		}
		return number, nil
	}
}

// unlessEmpty wraps a parser so that blank text gives the zero value, which clears the option.
func unlessEmpty[T any](parse func(string) (T, error)) func(string) (T, error) {
	return func(typed string) (none T, err error) {
		if strings.TrimSpace(typed) == "" {
			return none, nil
		}
		return parse(typed)
	}
}

// setOptions validates the options that are given, and sets them in the record.
func (s *Service) setOptions(caller Caller, record *link.Record, given api.LinkOptions) error {
	const maxMaxClicks = 1 << 40
	o := &record.Options
	parseURL := unlessEmpty(func(typed string) (string, error) { return s.ParseDestination(caller, typed) })
	err := cmp.Or(
		set("analytics", &o.Analytics, given.Analytics, link.ParseAnalytics),
		set("redirect_code", &o.RedirectCode, given.RedirectCode, link.ParseRedirectCode),
		set("cache_seconds", &o.CacheSeconds, given.CacheSeconds, upTo(maxCacheSeconds)),
		set("forward_query", &o.ForwardQuery, given.ForwardQuery, asIs),
		set("forward_path", &o.ForwardPath, given.ForwardPath, asIs),
		set("template", &o.Template, given.Template, asIs),
		set("bare_url", &o.BareURL, given.BareURL, parseURL),
		set("utm", &o.UTM, given.UTM, link.ParseUTM),
		set("starts_at", &o.Starts, given.StartsAt, unlessEmpty(func(typed string) (time.Time, error) {
			return link.ParseTime(typed, link.StartOfDay)
		})),
		set("expired_url", &o.ExpiredURL, given.ExpiredURL, parseURL),
		set("max_clicks", &o.MaxClicks, given.MaxClicks, upTo[int64](maxMaxClicks)),
		set("rules", &o.Rules, given.Rules, func(typed []link.Rule) ([]link.Rule, error) {
			return s.parseRules(caller, typed)
		}),
		set("confirm", &o.Confirm, given.Confirm, asIs),
	)
	if o.MaxClicks == 0 {
		record.Spent = 0
	}
	// Hashing a password is slow, so it is done only once the other options are known to be valid.
	if err == nil && given.Password.Given {
		o.Password, err = s.hashPassword(*record, given.Password.Value)
	}
	if err != nil || o.IsZero() {
		return err
	}
	return validateCombination(*record)
}

func (s *Service) parseRules(caller Caller, typed []link.Rule) ([]link.Rule, error) {
	rules, err := link.ParseRules(typed)
	bytes := 0
	for i, rule := range rules {
		if rule.Country != "" && !s.knowsCountries {
			return nil, fmt.Errorf("has a rule, number %d, by country, but visitors' countries are not known; "+
				"start the routers with --geoip-db, or behind a CDN with --cdn and --country-header", i+1)
		}
		if rules[i].URL, err = s.ParseDestination(caller, rule.URL); err != nil {
			return nil, fmt.Errorf("has a rule, number %d, whose url %w", i+1, err)
		}
		bytes += rules[i].Bytes()
		if bytes > maxRulesBytes {
			return nil, fmt.Errorf("are together over the limit of %d KiB", maxRulesBytes>>10)
		}
	}
	return rules, err
}

// validateCombination refuses options that are each valid, but that cannot work together.
func validateCombination(record link.Record) error {
	o := record.Options
	// guard names an option that works only if every visit reaches the router, if the link has such an option.
	guard := ""
	if o.Password != "" {
		guard = "password"
	} else if o.MaxClicks > 0 {
		guard = "max_clicks"
	}
	isNotWeb := func(rule link.Rule) bool { return !link.Web(rule.URL) }
	refuse := func(field, format string, args ...any) error {
		return api.FieldErrorf(http.StatusBadRequest, field, format, args...)
	}
	switch {
	case o.CacheSeconds > 0 && guard != "":
		return refuse("cache_seconds", "cannot go with %s, since a cache would let visitors past it", guard)
	case o.CacheSeconds > 0 && o.Confirm:
		return refuse("cache_seconds", "cannot go with confirm, since the answer to a button is never cached")
	case o.CacheSeconds > 0 && len(o.Rules) > 0:
		return refuse("cache_seconds",
			"cannot go with rules, since a cache would give everyone one visitor's destination")
	case o.RedirectCode != 0 && o.Password != "":
		return refuse("redirect_code",
			"cannot go with password: the form is answered with 303, so that the password is not sent on")
	case o.Permanent() && guard != "":
		return refuse("redirect_code",
			"%d cannot go with %s, since a browser that keeps the redirect would get past it", o.RedirectCode, guard)
	case !o.Starts.IsZero() && !record.Expires.IsZero() && !o.Starts.Before(record.Expires):
		return refuse("starts_at", "is not before expires_at, so the link would never open")
	case o.ForwardPath && (!link.Web(record.URL) || slices.ContainsFunc(o.Rules, isNotWeb)):
		return refuse("forward_path", "needs destinations that are http or https")
	case o.UTM != link.UTM{} && !link.Web(record.URL):
		return refuse("utm", "needs a destination that is http or https")
	case len(o.BareURL)+len(o.ExpiredURL) > link.MaxURLBytes:
		return refuse("bare_url", "and expired_url are together over the limit of %d bytes", link.MaxURLBytes)
	case o.Template:
		return validateTemplates(record)
	}
	return nil
}

// validateTemplates refuses a link with a destination whose placeholders could not be filled safely.
func validateTemplates(record link.Record) error {
	for i, rule := range record.Options.Rules {
		if err := link.CheckTemplate(rule.URL); err != nil {
			return api.Invalid("rules", fmt.Errorf("has a rule, number %d, whose url %w", i+1, err))
		}
	}
	return cmp.Or(
		api.Invalid("long_url", link.CheckTemplate(record.URL)),
		api.Invalid("bare_url", link.CheckTemplate(record.Options.BareURL)),
		api.Invalid("expired_url", link.CheckTemplate(record.Options.ExpiredURL)),
	)
}

// hashPassword validates a password and returns its hash, or "" for an empty password. The salt derives from the link's
// owner and URL, so that a repeated call makes the same record.
func (s *Service) hashPassword(record link.Record, typed string) (string, error) {
	if err := link.CheckPassword(typed); err != nil || typed == "" {
		return "", api.Invalid("password", err)
	}
	salt := keyedHash(s.catalog.Current().HashKey, "salt", record.Owner, record.URL)[:password.SaltBytes]
	return s.passwords.Hash(typed, salt)
}

func showOptions(record link.Record) api.ShownOptions {
	if record.Options.IsZero() {
		return api.ShownOptions{} // Most links have no options, so this saves copying them.
	}
	shown := api.ShowOptions(record.Options)
	if shown.MaxClicks > 0 {
		shown.ClicksLeft = new(max(0, shown.MaxClicks-record.Spent))
	}
	return shown
}
