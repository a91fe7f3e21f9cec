package cluster

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	"shortring/internal/access"
	"shortring/internal/audit"
)

// Events says what a user did who turned one catalog into another. It compares them, so that no operation can forget to.
func Events(by access.User, before, after *Catalog) []audit.Event {
	mode := func(c *Catalog) map[string]bool { return map[string]bool{"mode": c.Allowlist} }
	return slices.Concat(
		eventsOn(by, "user", before.Users, after.Users),
		eventsOn(by, "token", before.tokensByID(), after.tokensByID()),
		eventsOn(by, "block", before.Blocks, after.Blocks),
		eventsOn(by, "block", mode(before), mode(after)),
		eventsOn(by, "domain", before.domainsByName(), after.domainsByName()),
		eventsOn(by, "limit", before.Limits, after.Limits),
		eventsOn(by, "prefix", before.Prefixes, after.Prefixes),
	)
}

// domainsByName has the default domain whether or not it has been edited, and none that is removed.
func (c *Catalog) domainsByName() map[string]Domain {
	domains := map[string]Domain{"default": {}}
	for label, domain := range c.Domains {
		if !domain.Removed {
			domains[cmp.Or(label, "default")] = domain
		}
	}
	return domains
}

func (c *Catalog) tokensByID() map[string]Token {
	tokens := make(map[string]Token, len(c.Tokens))
	for _, token := range c.Tokens {
		tokens[token.ID] = token
	}
	return tokens
}

func eventsOn[T any](by access.User, kind string, before, after map[string]T) (events []audit.Event) {
	add := func(action, fields, subject string) {
		act := by.Act(kind, action)
		act.Fields = fields
		events = append(events, audit.Event{Act: act, Subjects: []string{subject}})
	}
	for _, name := range slices.Sorted(maps.Keys(after)) {
		if old, had := before[name]; !had {
			add("create", "", name)
		} else if !reflect.DeepEqual(old, after[name]) {
			add("edit", strings.Join(audit.Changed(old, after[name]), ","), name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(before)) {
		if _, has := after[name]; !has {
			add("delete", "", name)
		}
	}
	return events
}
