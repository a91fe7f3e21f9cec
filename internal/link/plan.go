package link

import (
	"fmt"
	"net/http"
	"slices"
	"time"
)

// permanentSeconds is how long a browser may keep a permanent redirect that has no cache_seconds. Without a limit, the
// browser would keep it for ever and never see an edit.
const permanentSeconds = 300

// Plan holds a link's options in the form that visits need: each URL is ready for a header, and each rule has a name.
type Plan struct {
	Options
	// Others holds every destination but the main one: those of the rules, the BareURL, and last the ExpiredURL.
	Others []string
	UsedUp bool
	// FurtherKeys is that of a link, and Target is the stored key of the link that a pointer names.
	FurtherKeys []string
	Target      string
}

// NoPlan is shared by all links that have no options.
var NoPlan = &Plan{}

// Plan returns the Location header for the link's main destination, and the plan for its options.
func (r Record) Plan() (location string, plan *Plan) {
	if r.State == Pointer {
		return "", &Plan{Target: r.Target()}
	}
	if r.Options.IsZero() && len(r.FurtherKeys) == 0 {
		return Location(r.URL), NoPlan
	}
	campaign := r.Options.UTM.Query()
	ready := func(url string) string {
		if !Web(url) {
			return Location(url)
		}
		return WithQuery(Location(url), campaign)
	}
	plan = &Plan{Options: r.Options, UsedUp: r.UsedUp(), FurtherKeys: r.FurtherKeys}
	plan.BareURL = ready(plan.BareURL)
	plan.ExpiredURL = ready(plan.ExpiredURL)
	plan.Rules = slices.Clone(plan.Rules)
	for i, rule := range plan.Rules {
		plan.Rules[i].Name = rule.Branch()
		plan.Rules[i].URL = ready(rule.URL)
	}
	plan.Others = plan.Destinations()
	return ready(r.URL), plan
}

// LiveOthers returns the destinations besides the main one to which the link can lead before it ends.
func (p *Plan) LiveOthers() []string {
	if p.ExpiredURL != "" {
		return p.Others[:len(p.Others)-1]
	}
	return p.Others
}

// Bytes returns about how much memory the plan takes. NoPlan is shared, and so counts as none.
func (p *Plan) Bytes() (bytes int) {
	const ownBytes, ruleBytes, keyBytes = 768, 256, 16
	if p == NoPlan {
		return 0
	}
	for _, rule := range p.Rules {
		bytes += ruleBytes + rule.Bytes()
	}
	for _, key := range p.FurtherKeys {
		bytes += keyBytes + len(key)
	}
	return ownBytes + bytes + len(p.Target) + len(p.BareURL) + len(p.ExpiredURL) + len(p.UTM.Query())
}

// Permanent reports whether browsers would keep the redirect without being told to.
func (o *Options) Permanent() bool {
	return o.RedirectCode == http.StatusMovedPermanently || o.RedirectCode == http.StatusPermanentRedirect
}

// KeepsMethod reports whether the redirect tells a client to repeat its method and its body at the destination.
func (o *Options) KeepsMethod() bool {
	return o.RedirectCode == http.StatusTemporaryRedirect || o.RedirectCode == http.StatusPermanentRedirect
}

// HasButton reports whether a visit may be shown the page with a button. With Confirm every visit is shown that page,
// and with MaxClicks a visit that may come from a bot.
func (o *Options) HasButton() bool {
	return o.Confirm || o.MaxClicks > 0
}

// CacheControl returns the Cache-Control header of the redirect. It lets no cache keep the redirect past the link's
// expiry. For a link that does not expire, expires is the zero time.
func (o *Options) CacheControl(now, expires time.Time) string {
	scope := "public"
	seconds := int64(o.CacheSeconds)
	if seconds == 0 {
		if !o.Permanent() || o.Confirm {
			return "no-store"
		}
		scope = "private"
		seconds = permanentSeconds
	}
	if !expires.IsZero() {
		seconds = max(0, min(seconds, int64(expires.Sub(now)/time.Second)))
	}
	return fmt.Sprintf("%s, max-age=%d", scope, seconds)
}
