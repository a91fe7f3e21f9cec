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

// Events returns the audit events for a user's change of the catalog from before to after. It finds the events by
// comparing the two catalogs, so that no operation can forget to record its change.
func Events(by access.User, before, after *Catalog) []audit.Event {
	mode := func(c *Catalog) map[string]bool { return map[string]bool{"mode": c.Allowlist} }
	return slices.Concat(
		blockEvents(by, before.Blocks, after.Blocks),
		eventsOn(by, "block", mode(before), mode(after)),
		eventsOn(by, "domain", before.domainsByName(), after.domainsByName()),
		eventsOn(by, "limit", before.Limits, after.Limits),
		eventsOn(by, "prefix", before.Prefixes, after.Prefixes),
	)
}

// blockEvents returns the events on hosts. Each event says whether the host's entry allows or blocks the host: after a
// create or an edit, and before a delete.
func blockEvents(by access.User, before, after map[string]Block) []audit.Event {
	events := eventsOn(by, "block", before, after)
	for i, event := range events {
		host := event.Subjects[0]
		entry, remains := after[host]
		if !remains {
			entry = before[host]
		}
		events[i].Act = event.WithAllow(entry.Allow)
	}
	return events
}

// domainsByName returns the domains that have not been removed, by label. The default domain is always among them,
// under the name "default".
func (c *Catalog) domainsByName() map[string]Domain {
	domains := map[string]Domain{"default": {}}
	for label, domain := range c.Domains {
		if !domain.Removed {
			domains[cmp.Or(label, "default")] = domain
		}
	}
	return domains
}

// eventsOn returns an event for each thing of one kind that was created, edited or deleted, by the thing's name.
func eventsOn[T any](by access.User, kind string, before, after map[string]T) (events []audit.Event) {
	add := func(action, fields, subject string) {
		act := by.Act(kind, action)
		act.Fields = fields
		events = append(events, audit.Event{Act: act, Subjects: []string{subject}})
	}
	for _, name := range slices.Sorted(maps.Keys(after)) {
		old, had := before[name]
		switch {
		case !had:
			add("create", "", name)
		case !reflect.DeepEqual(old, after[name]):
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
