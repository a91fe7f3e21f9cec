package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

// check fails the test unless a node shows exactly what the site has recorded. The load must have stopped.
func (s *site) check(node *process) {
	s.t.Helper()
	state := s.awaitClicks(node)
	s.checkBetween(node, state, state)
}

// checkBetween fails the test unless a node has everything in least, and nothing that is not in most. The two differ
// for data that was copied, or whose node was killed, while the load went on. Nothing may write to the node meanwhile.
func (s *site) checkBetween(node *process, least, most siteState) {
	s.t.Helper()
	listed := s.listLinks(node)
	s.checkLinks(listed, least, most)
	s.checkClicks(node, listed, least, most)
	s.checkAudit(node, least, most)
	s.checkVisits(node, listed)
	s.checkSettings(node)
	testkit.Must(s.t, s.tryTokens(node))
	if s.t.Failed() {
		s.t.Fatalf("node %s, which runs %s, does not have the data that it should", node.Node, node.Program)
	}
}

// checkLinks compares each listed link, field by field, with the revisions that were acknowledged.
func (s *site) checkLinks(listed map[string]api.Link, least, most siteState) {
	s.t.Helper()
	for shortURL := range least.links {
		if _, ok := listed[shortURL]; !ok {
			s.t.Errorf("%s was acknowledged, and is not listed", shortURL)
		}
	}
	for shortURL, link := range listed {
		oldestAllowed := max(len(least.links[shortURL])-1, 0)
		var allowed []string
		for _, revision := range most.links[shortURL][oldestAllowed:] {
			allowed = append(allowed, storedFieldsOf(revision))
		}
		if !slices.Contains(allowed, storedFieldsOf(link)) {
			s.t.Errorf("%s is listed as\n%s\nand was acknowledged as\n%s", shortURL, storedFieldsOf(link), allowed)
		}
	}
}

// storedFieldsOf returns a link as JSON, without the fields that a click changes, and without the names of users, which
// are not stored in it.
func storedFieldsOf(link api.Link) string {
	link.Clicks = nil
	link.LastClickAt = nil
	link.OwnerName = ""
	link.UpdatedByName = ""
	return asJSON(link)
}

// releasedFieldsOf returns an entry of the audit log as JSON, without the names that a release of format 1 does not
// show.
func releasedFieldsOf(entry api.AuditEntry) string {
	entry.TokenName = ""
	entry.SubjectName = ""
	entry.SubjectUserName = ""
	return asJSON(entry)
}

func asJSON[T api.Link | api.AuditEntry](value T) string {
	text, _ := json.Marshal(value) // These types were decoded from JSON, so they can be encoded.
	return string(text)
}

// checkClicks checks the count of clicks of each listed link, and the total in the stats of all links.
func (s *site) checkClicks(node *process, listed map[string]api.Link, least, most siteState) {
	s.t.Helper()
	var leastTotal, mostTotal int64
	for shortURL, link := range listed {
		if link.Clicks == nil {
			s.t.Fatalf("%s has no count of clicks", shortURL)
		}
		leastTotal += least.clicks[shortURL]
		mostTotal += most.clicks[shortURL]
		if *link.Clicks < least.clicks[shortURL] || *link.Clicks > most.clicks[shortURL] {
			s.t.Errorf("%s has %d clicks, want %d to %d", shortURL, *link.Clicks, least.clicks[shortURL], most.clicks[shortURL])
		}
	}
	stats, err := node.ClientWith(s.adminToken).Stats(s.t.Context(), api.StatsQuery{})
	testkit.Must(s.t, err)
	if stats.Clicks < leastTotal || stats.Clicks > mostTotal {
		s.t.Errorf("the stats of all links have %d clicks, want %d to %d", stats.Clicks, leastTotal, mostTotal)
	}
	testkit.Equal(s.t, "the stats say that clicks were lost", !stats.ClicksLostAt.IsZero(), false)
}

// awaitClicks takes a snapshot, and returns it once a node shows all of the snapshot's clicks.
func (s *site) awaitClicks(node *process) siteState {
	s.t.Helper()
	state := s.snapshot()
	s.awaitClicksOf(node, state)
	return state
}

// awaitClicksOf waits until a node shows at least the clicks of a state. A router sends clicks in batches, so they
// show a moment after the visits.
func (s *site) awaitClicksOf(node *process, state siteState) {
	s.t.Helper()
	admin := node.ClientWith(s.adminToken)
	for shortURL, want := range state.clicks {
		key := state.links[shortURL][0].Key
		node.Await(fmt.Sprintf("%s shows %d clicks", shortURL, want), func() bool {
			link, err := admin.Link(s.t.Context(), key)
			if err == nil && link.Clicks != nil && *link.Clicks >= want {
				return true
			}
			time.Sleep(50 * time.Millisecond) // This leaves the machine to the nodes.
			return false
		})
	}
}

// checkAudit checks that no event is missing from the audit log or is in it too often, and that the entries from
// before the load are unchanged.
func (s *site) checkAudit(node *process, least, most siteState) {
	s.t.Helper()
	counts := map[auditEvent]int{}
	entries := map[string]bool{}
	for _, entry := range s.listAudit(node) {
		counts[eventOf(entry)]++
		if entries[releasedFieldsOf(entry)] {
			s.t.Errorf("the audit log has this entry twice: %s", asJSON(entry))
		}
		entries[releasedFieldsOf(entry)] = true
	}
	for event, want := range least.audit {
		if counts[event] < want {
			s.t.Errorf("the audit log has %+v %d times, want at least %d", event, counts[event], want)
		}
	}
	for event, count := range counts {
		if count > most.audit[event] {
			s.t.Errorf("the audit log has %+v %d times, want at most %d", event, count, most.audit[event])
		}
	}
	for _, entry := range s.firstAudit {
		if !entries[releasedFieldsOf(entry)] {
			s.t.Errorf("the audit log has lost or changed this entry: %s", asJSON(entry))
		}
	}
}

// checkVisits visits every link, as a bot so that no click is counted. A link that fillSite made must answer as it
// did in the old release, and a link that the load made must redirect to its listed destination.
func (s *site) checkVisits(node *process, listed map[string]api.Link) {
	s.t.Helper()
	wanted := map[string]sight{}
	for shortURL, link := range listed {
		wanted[shortURL] = sight{status: http.StatusFound, location: link.LongURL}
	}
	for shortURL, before := range s.visits {
		wanted[shortURL] = before
	}
	visitor := newVisitor(s.t)
	for shortURL, want := range wanted {
		got, err := visitShortURL(s.t.Context(), visitor, node, shortURL, botAgent)
		testkit.Must(s.t, err)
		testkit.Equal(s.t, "a visit to "+shortURL, got, want)
	}
}

// checkSettings checks that a node lists the users, tokens, domains, blocks and rate limits as the old release did.
func (s *site) checkSettings(node *process) {
	s.t.Helper()
	for path, before := range s.settings {
		checkStillHolds(s.t, path, s.askAPI(node, path), before)
	}
}

// tryTokens returns an error unless a node accepts every valid token, and refuses the revoked token with 401.
func (s *site) tryTokens(node *process) error {
	try := func(secret string) error {
		client := api.NewClient(node.URL, secret)
		defer client.Close()
		_, err := client.Links(s.t.Context(), api.LinkQuery{Limit: 1})
		return err
	}
	for owner, secret := range map[string]string{"admin": s.adminToken, "author": s.author.Secret, "viewer": s.viewer.Secret} {
		if err := try(secret); err != nil {
			return fmt.Errorf("the %s's token got %d: %w", owner, problemStatus(err), err)
		}
	}
	err := try(s.revoked.Secret)
	if err == nil {
		return errors.New("the revoked token was accepted")
	}
	if problemStatus(err) != http.StatusUnauthorized {
		return fmt.Errorf("the revoked token got %d, want 401: %w", problemStatus(err), err)
	}
	return nil
}

// awaitAccounts waits until a node has heard of the accounts and settings that fillSite stored through another node.
func (s *site) awaitAccounts(node *process) {
	s.t.Helper()
	node.Await("it knows the site's tokens", func() bool {
		time.Sleep(50 * time.Millisecond) // This leaves the machine to the nodes.
		return s.tryTokens(node) == nil
	})
}
