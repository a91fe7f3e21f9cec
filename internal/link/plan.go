package link

import (
	"fmt"
	"net/http"
	"slices"
	"time"
)

// permanentSeconds is how long a browser keeps a permanent redirect that has no cache_seconds. Without a bound it would for ever.
const permanentSeconds = 300

// Plan is a link's options as visits need them: each URL is ready for a header, and each rule has a name.
type Plan struct {
	Options
	// Others is every destination but the main one.
	Others []string
	UsedUp bool
}

// NoPlan is shared by all links that have no options.
var NoPlan = &Plan{}

// Plan returns the link's Location, and what else a visit needs.
func (r Record) Plan() (location string, plan *Plan) {
	if r.Options.IsZero() {
		return Location(r.URL), NoPlan
	}
	campaign := r.Options.UTM.Query()
	ready := func(url string) string {
		if !Web(url) {
			return Location(url)
		}
		return WithQuery(Location(url), campaign)
	}
	plan = &Plan{Options: r.Options, UsedUp: r.UsedUp()}
	plan.Rules, plan.ExpiredURL = slices.Clone(plan.Rules), ready(plan.ExpiredURL)
	for i, rule := range plan.Rules {
		plan.Rules[i].Name, plan.Rules[i].URL = rule.Branch(), ready(rule.URL)
	}
	plan.Others = plan.Destinations()
	return ready(r.URL), plan
}

// Bytes returns about how much memory the plan takes of its own.
func (p *Plan) Bytes() (bytes int) {
	const ownBytes, ruleBytes = 768, 256
	if p == NoPlan {
		return 0
	}
	for _, rule := range p.Rules {
		bytes += ruleBytes + rule.Bytes()
	}
	return ownBytes + bytes + len(p.ExpiredURL) + len(p.UTM.Query())
}

// Permanent reports whether browsers would keep the redirect without being told to.
func (o *Options) Permanent() bool {
	return o.RedirectCode == http.StatusMovedPermanently || o.RedirectCode == http.StatusPermanentRedirect
}

// KeepsMethod reports whether the redirect is one that any request can follow.
func (o *Options) KeepsMethod() bool {
	return o.RedirectCode == http.StatusTemporaryRedirect || o.RedirectCode == http.StatusPermanentRedirect
}

// CacheControl lets nobody keep a redirect past its link's expiry, which may be the zero time.
func (o *Options) CacheControl(now, expires time.Time) string {
	scope, seconds := "public", int64(o.CacheSeconds)
	if seconds == 0 {
		if !o.Permanent() {
			return "no-store"
		}
		scope, seconds = "private", permanentSeconds
	}
	if !expires.IsZero() {
		seconds = max(0, min(seconds, int64(expires.Sub(now)/time.Second)))
	}
	return fmt.Sprintf("%s, max-age=%d", scope, seconds)
}
