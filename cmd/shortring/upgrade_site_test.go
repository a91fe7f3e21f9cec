package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"testing"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

// siteDomain is the host of the domain that a site has besides its default one.
const siteDomain = "brand.example.org"

// site is what a test of upgrades has stored in a cluster. It records each change that the cluster acknowledges, so
// that any node can be checked against it later.
type site struct {
	t          *testing.T
	adminToken string
	// author, viewer and revoked are tokens, with their secrets. The load writes with the author's token.
	author, viewer, revoked api.Token

	// popular are links that the load visits and gives new titles. Their destinations never change.
	popular []api.Link
	// settings has the old release's reply to each path of the API that lists accounts or settings.
	settings map[string]json.RawMessage
	// visits has the old release's answer to a visit, for each short URL that fillSite made.
	visits map[string]sight
	// firstAudit is the audit log as the old release showed it before the load began.
	firstAudit []api.AuditEntry

	mu    sync.Mutex
	state siteState
}

// siteState is the part of a site that changes under load, at one moment.
type siteState struct {
	// links has each acknowledged revision of a link, oldest first, by short URL.
	links map[string][]api.Link
	// clicks counts the visits by a browser, by short URL.
	clicks map[string]int64
	// audit counts how often each event should be in the audit log.
	audit map[auditEvent]int
}

// auditEvent is an entry of the audit log, without the parts that a test cannot know beforehand.
type auditEvent struct {
	userID, tokenID, action, kind, subject string
}

func eventOf(entry api.AuditEntry) auditEvent {
	return auditEvent{userID: entry.UserID, tokenID: entry.TokenID, action: entry.Action, kind: entry.Kind, subject: entry.Subject}
}

// fillSite stores accounts, settings and links of many kinds through the node that founded a cluster. It makes every
// change to users and tokens that a test of upgrades needs, because those changes may be refused during an upgrade.
func fillSite(t *testing.T, founder *process) *site {
	t.Helper()
	s := &site{t: t, adminToken: founder.AdminToken(), settings: map[string]json.RawMessage{}, visits: map[string]sight{}}
	admin := founder.Client()
	s.addAccounts(admin)
	s.addSettings(admin)
	s.addLinks(admin)
	s.recordStart(founder)
	return s
}

func (s *site) addAccounts(admin *api.Client) {
	s.t.Helper()
	for name, role := range map[string]string{"marketing": "author", "reports": "viewer"} {
		_, err := admin.AddUser(s.t.Context(), api.UserFields{Name: name, Role: role})
		testkit.Must(s.t, err)
	}
	newToken := func(user, name string) api.Token {
		token, err := admin.CreateToken(s.t.Context(), api.NewToken{User: user, Name: name})
		testkit.Must(s.t, err)
		return token
	}
	s.author = newToken("marketing", "newsletter")
	s.viewer = newToken("reports", "dashboard")
	s.revoked = newToken("marketing", "lost laptop")
	testkit.Must(s.t, admin.RevokeToken(s.t.Context(), s.revoked.ID))
}

func (s *site) addSettings(admin *api.Client) {
	s.t.Helper()
	_, err := admin.AddDomain(s.t.Context(), api.NewDomain{Host: siteDomain})
	testkit.Must(s.t, err)
	_, err = admin.AddBlock(s.t.Context(), api.NewBlock{Host: "blocked.example.net", Reason: "phishing"})
	testkit.Must(s.t, err)
	// The load tries the revoked token all the time. With this rule on, it would soon get 429 in place of 401.
	_, err = admin.SetLimit(s.t.Context(), "logins", api.LimitFields{Off: true})
	testkit.Must(s.t, err)
}

func (s *site) addLinks(admin *api.Client) {
	s.t.Helper()
	ctx := s.t.Context()
	for _, wanted := range []api.NewLink{
		{Alias: "茶", Title: "Čaj & <cake>", Tags: []string{"spring", "sale"}, ExpiresAt: "2999-01-01"},
		{Alias: "docs/api", LinkOptions: api.LinkOptions{ForwardPath: api.Some(true), RedirectCode: api.Some(301)}},
		{Alias: "poster", LinkOptions: api.LinkOptions{UTM: api.Some(api.UTM{Source: "poster"}), CacheSeconds: api.Some(60)}},
		{Alias: "app", LinkOptions: api.LinkOptions{Rules: api.Some([]api.Rule{{Device: "ios", URL: "https://example.com/ios"}})}},
		{Alias: "locked", LinkOptions: api.LinkOptions{Password: api.Some("open sesame")}},
		{Alias: "later", LinkOptions: api.LinkOptions{StartsAt: api.Some("2999-01-01")}},
		{Alias: "poster", Domain: siteDomain},
		{Unguessable: true},
		{Alias: "disabled"},
		{Alias: "deleted"},
		{Alias: "erased"},
	} {
		wanted.LongURL = "https://example.com/" + wanted.Domain + wanted.Alias
		link, err := admin.CreateLink(ctx, wanted, "")
		testkit.Must(s.t, err)
		s.visits[link.ShortURL] = sight{} // recordStart fills in the answer.
	}
	_, err := admin.EditLink(ctx, "disabled", api.LinkEdit{Disabled: api.Some(true)}, 0)
	testkit.Must(s.t, err)
	testkit.Must(s.t, admin.DeleteLink(ctx, "deleted"))
	testkit.Must(s.t, admin.EraseLink(ctx, "erased"))
}

// recordStart adds the popular links, and then records what the old release shows before the load begins.
func (s *site) recordStart(node *process) {
	s.t.Helper()
	author := node.ClientWith(s.author.Secret)
	for i := range 5 {
		link, err := author.CreateLink(s.t.Context(), linkWithOptions(fmt.Sprint("popular-", i), true), "")
		testkit.Must(s.t, err)
		s.popular = append(s.popular, link)
	}

	for _, path := range []string{"users", "tokens", "domains", "blocks", "limits"} {
		s.settings[path] = s.askAPI(node, path)
	}
	visitor := newVisitor(s.t)
	for shortURL := range s.visits {
		got, err := visitShortURL(s.t.Context(), visitor, node, shortURL, botAgent)
		testkit.Must(s.t, err)
		s.visits[shortURL] = got
	}
	s.state = siteState{links: map[string][]api.Link{}, clicks: map[string]int64{}, audit: map[auditEvent]int{}}
	for shortURL, link := range s.listLinks(node) {
		s.state.links[shortURL] = []api.Link{link}
	}
	s.firstAudit = s.listAudit(node)
	for _, entry := range s.firstAudit {
		s.state.audit[eventOf(entry)]++
	}
}

// linkWithOptions describes a link that has a title, a tag and options, and that redirects with 302 to a page of the
// given name. The name is also its alias, unless it is to get a generated key.
func linkWithOptions(name string, isAlias bool) api.NewLink {
	link := api.NewLink{LongURL: sightOf(name).location, Title: name, Tags: []string{"load"}}
	link.ForwardQuery = api.Some(true)
	link.ExpiredURL = api.Some("https://example.com/over")
	if isAlias {
		link.Alias = name
	}
	return link
}

// recordWrite records that the author's create or edit of a link was acknowledged.
func (s *site) recordWrite(action string, link api.Link) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.state.links[link.ShortURL] = append(s.state.links[link.ShortURL], link)
	s.state.audit[auditEvent{userID: s.author.UserID, tokenID: s.author.ID, action: action, kind: "link", subject: link.Key}]++
}

// recordClick records a visit by a browser.
func (s *site) recordClick(shortURL string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.state.clicks[shortURL]++
}

// snapshot returns a copy of what has been recorded so far.
func (s *site) snapshot() siteState {
	s.mu.Lock()
	defer s.mu.Unlock()
	// The copy can share each list of revisions, because recordWrite only appends to a list.
	return siteState{links: maps.Clone(s.state.links), clicks: maps.Clone(s.state.clicks), audit: maps.Clone(s.state.audit)}
}

// askAPI returns a node's reply to the admin's GET of a path below /api/v1.
func (s *site) askAPI(node *process, path string) json.RawMessage {
	s.t.Helper()
	got := dial(s.t, node.URL).ask("GET /api/v1/" + path + " HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer " + s.adminToken + "\r\n\r\n")
	if got.status != http.StatusOK {
		s.t.Fatalf("GET %s got %+v", path, got)
	}
	return json.RawMessage(got.body)
}

// listLinks returns the links that a node lists, deleted ones included, by short URL.
func (s *site) listLinks(node *process) map[string]api.Link {
	s.t.Helper()
	admin := node.ClientWith(s.adminToken)
	links := map[string]api.Link{}
	for _, state := range []string{"", "deleted"} {
		for _, link := range listAllPages(s.t, admin, api.LinkQuery{Filter: api.LinkFilter{State: state}, Limit: 1000}, func() {}) {
			if _, ok := links[link.ShortURL]; ok {
				s.t.Fatalf("%s is listed twice", link.ShortURL)
			}
			links[link.ShortURL] = link
		}
	}
	return links
}

// listAudit returns a node's audit log, newest first.
func (s *site) listAudit(node *process) []api.AuditEntry {
	s.t.Helper()
	admin := node.ClientWith(s.adminToken)
	var entries []api.AuditEntry
	query := api.AuditQuery{Limit: 1000}
	for {
		page, err := admin.Audit(s.t.Context(), query)
		testkit.Must(s.t, err)
		if len(page.MissingPrefixes) > 0 || !page.EntriesLostAt.IsZero() {
			s.t.Fatalf("the audit log lacks the prefixes %v, or the entries before %v", page.MissingPrefixes, page.EntriesLostAt)
		}
		entries = slices.Concat(entries, page.Items)
		if page.NextCursor == nil {
			return entries
		}
		query.Cursor = *page.NextCursor
	}
}
