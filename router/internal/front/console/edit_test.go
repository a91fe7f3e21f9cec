package console_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

// editable is something that the console can edit. It has two text fields that accept URLs.
type editable struct {
	page, first, second string
	// set changes the fields through the API, as a colleague would. An empty value leaves its field unchanged.
	set func(client *api.Client, first, second string) error
	// get returns both fields, with a space between.
	get func() string
}

func unlessEmpty(value string) api.Optional[string] {
	return api.Optional[string]{Given: value != "", Value: value}
}

func (s site) link(key string) api.Link {
	s.t.Helper()
	link, err := s.Client.Link(s.t.Context(), key)
	testkit.Must(s.t, err)
	return link
}

func (s site) editLink(key string, edit api.LinkEdit) {
	s.t.Helper()
	_, err := s.Client.EditLink(s.t.Context(), key, edit, 0)
	testkit.Must(s.t, err)
}

// lastDomain returns the domain whose name sorts last. That is the default domain if there is no other.
func (s site) lastDomain() api.Domain {
	s.t.Helper()
	all, err := s.Client.Domains(s.t.Context())
	testkit.Must(s.t, err)
	return all.Items[len(all.Items)-1]
}

func (s site) users() []api.User {
	s.t.Helper()
	all, err := s.Client.Users(s.t.Context())
	testkit.Must(s.t, err)
	return all.Items
}

const original, mine, theirs = "https://example.com/original", "https://example.com/mine", "https://example.com/theirs"

var editables = map[string]func(site) editable{
	"link": func(s site) editable {
		key := s.create(s.Token, api.NewLink{LongURL: original, Title: original}).Key
		return editable{
			page: "/admin/link?key=" + key, first: "long_url", second: "title",
			set: func(client *api.Client, first, second string) error {
				_, err := client.EditLink(s.t.Context(), key, api.LinkEdit{LongURL: unlessEmpty(first), Title: unlessEmpty(second)}, 0)
				return err
			},
			get: func() string { return s.link(key).LongURL + " " + s.link(key).Title },
		}
	},
	"domain": func(s site) editable {
		_, err := s.Client.EditDomain(s.t.Context(), "default", api.DomainFields{RootURL: api.Some(original), ExpiredURL: api.Some(original)})
		testkit.Must(s.t, err)
		return editable{
			page: "/admin/domain?name=default", first: "root_url", second: "expired_url",
			set: func(client *api.Client, first, second string) error {
				_, err := client.EditDomain(s.t.Context(), "default", api.DomainFields{RootURL: unlessEmpty(first), ExpiredURL: unlessEmpty(second)})
				return err
			},
			get: func() string { return s.lastDomain().RootURL + " " + s.lastDomain().ExpiredURL },
		}
	},
}

func TestAnEditChangesOnlyWhatWasTouched(t *testing.T) {
	t.Parallel()
	for name, create := range editables {
		t.Run(name, func(t *testing.T) {
			s := startSite(t)
			thing := create(s)
			b := s.signedIn(s.Token)
			// The router adds https:// to this URL when it stores it.
			form := b.get(thing.page).formWith("shown").with(thing.first, "example.com/mine")
			testkit.Must(t, thing.set(s.Client, "", theirs))
			b.submit(form).is(http.StatusSeeOther)
			b.submit(form).is(http.StatusSeeOther) // a double click is no conflict
			testkit.Equal(t, "the fields", thing.get(), mine+" "+theirs)
		})
	}
}

func TestAConflictShowsBothValuesAndLetsThePersonChoose(t *testing.T) {
	t.Parallel()
	for name, create := range editables {
		for choice, want := range map[string]string{"mine": mine, "theirs": theirs} {
			t.Run(name+" "+choice, func(t *testing.T) {
				s := startSite(t)
				thing := create(s)
				b := s.signedIn(s.Token)
				form := b.get(thing.page).formWith("shown").with(thing.first, mine)
				testkit.Must(t, thing.set(s.Client, theirs+"-early", theirs))

				// A mistake in between must not make the colleague's value count as seen.
				form = b.submit(form.with(thing.first, "javascript:mistake")).is(http.StatusBadRequest).formWith("shown").with(thing.first, mine)
				page := b.submit(form).is(http.StatusConflict)
				page.says("Yours: " + mine)
				page.says("Theirs: " + theirs + "-early")
				page.focus()

				testkit.Must(t, thing.set(s.Client, theirs, ""))
				page = b.submit(page.formWith("shown")).is(http.StatusConflict)
				testkit.Equal(t, "the fields before the choice", thing.get(), theirs+" "+theirs)
				b.submit(page.formWith("shown").with("keep_"+thing.first, choice)).is(http.StatusSeeOther)
				testkit.Equal(t, "the fields", thing.get(), want+" "+theirs)
			})
		}
	}
}

func TestAChangeBetweenTheReadAndTheWriteIsNotUndone(t *testing.T) {
	t.Parallel()
	for name, create := range editables {
		t.Run(name, func(t *testing.T) {
			s, other, shard := startPair(t)
			thing := create(s)
			b := s.signedIn(s.Token)
			form := b.get(thing.page).formWith("shown").with(thing.first, mine)
			shard.beforePut.Store(new(func() error { return thing.set(other.Client, "", theirs) }))
			b.submit(form).is(http.StatusSeeOther)
			testkit.Equal(t, "the fields", thing.get(), mine+" "+theirs)

			form = b.get(thing.page).formWith("shown").with(thing.first, original)
			shard.beforePut.Store(new(func() error { return thing.set(other.Client, theirs, "") }))
			b.submit(form).is(http.StatusConflict)
			testkit.Equal(t, "the fields after a conflict", thing.get(), theirs+" "+theirs)
		})
	}
}

func TestAUsersFormUndoesNoDemotion(t *testing.T) {
	t.Parallel()
	s, other, shard := startPair(t)
	ann := s.member("ann", "admin")
	b := s.signedIn(s.Token)
	demoteDuringTheSave := func(role string) {
		shard.beforePut.Store(new(func() error {
			_, err := other.Client.EditUser(t.Context(), ann.UserID, api.UserFields{Role: role, Domains: api.Some([]string{"default"})})
			return err
		}))
	}
	form := b.get("/admin/user?id=" + ann.UserID).formWith("shown")
	demoteDuringTheSave("editor")
	b.submit(form.with("name", "anne")).is(http.StatusSeeOther)
	user := s.users()[1]
	testkit.Equal(t, "the user", fmt.Sprintln(user.Name, user.Role, user.Domains), "anne editor [default]\n")

	form = b.get("/admin/user?id=" + ann.UserID).formWith("shown")
	demoteDuringTheSave("viewer")
	page := b.submit(form.with("role", "author")).is(http.StatusConflict)
	page.says("Yours: author")
	page.says("Theirs: viewer")
	testkit.Equal(t, "the role", s.users()[1].Role, "viewer")
}

func TestEveryOptionOfALinkSurvivesAnOlderForm(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	key := s.create(s.Token, api.NewLink{LongURL: original}).Key
	b := s.signedIn(s.Token)
	blank := b.get("/admin/link?key=" + key).formWith("shown")
	s.editLink(key, api.LinkEdit{
		Title: api.Some("Sale"), Tags: api.Some([]string{"a, b", "c"}), ExpiresAt: api.Some("2099-01-01T00:00:30Z"),
		LinkOptions: api.LinkOptions{
			Password: api.Some("open sesame"), Analytics: api.Some("counts"), ForwardQuery: api.Some(true), ForwardPath: api.Some(true),
			UTM: api.Some(api.UTM{Source: "mail"}), StartsAt: api.Some("2098-01-01T00:00:30Z"), ExpiredURL: api.Some(theirs), MaxClicks: api.Some[int64](5),
			Rules: api.Some([]api.Rule{{Device: "ios", URL: theirs}}),
		},
	})
	want := s.link(key)
	full := b.get("/admin/link?key=" + key).formWith("shown")
	for _, form := range []filled{blank, full} {
		b.submit(form).is(http.StatusSeeOther)
		testkit.Equal(t, "the revision after a save with no change", s.link(key).Revision, want.Revision)
	}

	b.submit(blank.with("utm_medium", "print")).is(http.StatusSeeOther)
	testkit.Equal(t, "the campaign", s.link(key).UTM, api.UTM{Source: "mail", Medium: "print"})
	b.submit(blank.with("rule_device", "android", "rule_url", mine)).is(http.StatusConflict).says("Theirs: device: ios; url: " + theirs)

	s.editLink(key, api.LinkEdit{LinkOptions: api.LinkOptions{Password: api.Some("their password")}})
	page := b.submit(full.with("no_password", "on")).is(http.StatusConflict)
	page.says("Yours: (none)")
	b.submit(page.formWith("shown")).is(http.StatusSeeOther)
	testkit.Equal(t, "it has a password", s.link(key).PasswordProtected, false)
	b.submit(blank.with("password", "my password")).is(http.StatusSeeOther)
	b.submit(blank.with("password", "my password")).is(http.StatusSeeOther)
	testkit.Equal(t, "it has a password again", s.link(key).PasswordProtected, true)
}

func TestAFormOfAnOlderRouterIsStillCheckedByItsRevision(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	key := s.create(s.Token, api.NewLink{LongURL: original}).Key
	b := s.signedIn(s.Token)
	s.editLink(key, api.LinkEdit{LongURL: api.Some(theirs)})
	b.post("/admin/link?key="+key, "revision=1&long_url="+original).is(http.StatusConflict).says("Theirs: " + theirs)
}

func TestADomainsFormKeepsPagesAndHostsThatItDidNotTouch(t *testing.T) {
	t.Parallel()
	const host, page = "go.example.com", "\n<p>One\r\n<p>Two\n"
	s := startSite(t)
	_, err := s.Client.AddDomain(t.Context(), api.NewDomain{Host: host, DomainFields: api.DomainFields{NotFoundPage: api.Some(page)}})
	testkit.Must(t, err)
	b := s.signedIn(s.Token)
	form := b.get("/admin/domain?name=" + host).formWith("shown")
	_, err = s.Client.EditDomain(t.Context(), host, api.DomainFields{AddHosts: []string{"www." + host}, ExpiredPage: api.Some("<p>Over")})
	testkit.Must(t, err)

	b.submit(form.with("root_url", mine)).is(http.StatusSeeOther)
	b.submit(form.with("expired_url", mine)).is(http.StatusBadRequest).says("cannot go with a URL")
	b.submit(form.with("add_hosts", host+", other.example")).is(http.StatusConflict).says("Theirs: " + host + ", www." + host)
	d := s.lastDomain()
	testkit.Equal(t, "the domain", strings.Join(append(d.Hosts, d.RootURL, d.NotFoundPage, d.ExpiredPage), "|"), host+"|www."+host+"|"+mine+"|"+page+"|<p>Over")
}

func TestNoBrowserMayRefillAFormThatChangesSomething(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	fill := s.createOwnedItems(s.member("ann", "author"))
	b := s.signedIn(s.Token)
	_, err := s.Client.AddDomain(t.Context(), api.NewDomain{Host: "ann.example"})
	testkit.Must(t, err)
	checked := 0
	for _, row := range routePairs {
		if !strings.HasPrefix(row.request, "GET ") {
			continue
		}
		for _, element := range b.use(row, fill).elements {
			// The import form is exempt. Its options describe nothing that is stored, so old values cannot undo a
			// change.
			if attribute(element, "method") == "post" && attribute(element, "id") != "import" {
				testkit.Equal(t, "autocomplete of the form for "+attribute(element, "action"), attribute(element, "autocomplete"), "off")
				checked++
			}
		}
	}
	testkit.Equal(t, "forms were found", checked > 0, true)
}

func TestWhatIsTypedAfterChoosingTheirValueIsSaved(t *testing.T) {
	t.Parallel()
	for name, create := range editables {
		t.Run(name, func(t *testing.T) {
			s := startSite(t)
			thing := create(s)
			b := s.signedIn(s.Token)
			form := b.get(thing.page).formWith("shown").with(thing.first, mine)
			testkit.Must(t, thing.set(s.Client, theirs, theirs))
			form = b.submit(form).is(http.StatusConflict).formWith("shown")
			b.submit(form.with("keep_"+thing.first, "theirs").with(thing.first, mine+"-merged")).is(http.StatusSeeOther)
			testkit.Equal(t, "the fields", thing.get(), mine+"-merged "+theirs)
		})
	}
}

func TestADomainsFormKeepsWhatWasTypedThroughACancelAndAnOverlongPage(t *testing.T) {
	t.Parallel()
	const host = "go.example.com"
	s := startSite(t)
	_, err := s.Client.AddDomain(t.Context(), api.NewDomain{Host: host, DomainFields: api.DomainFields{AddHosts: []string{"www." + host}}})
	testkit.Must(t, err)
	b := s.signedIn(s.Token)
	form := b.get("/admin/domain?name="+host).formWith("shown").with("root_url", mine)

	asked := b.submit(form.with("add_hosts", host))
	asked.says("Take hosts off this domain?")
	cancelled := b.submit(asked.formWith("shown").with("cancelled", "yes")).is(http.StatusOK)
	testkit.Equal(t, "the home page after Cancel", strings.Join(cancelled.values("root_url"), ""), mine)

	refused := b.submit(form.with("not_found_page", strings.Repeat("x", 200_000))).is(http.StatusBadRequest)
	refused.focus()
	testkit.Equal(t, "the home page after the refusal", strings.Join(refused.values("root_url"), ""), mine)
	testkit.Equal(t, "the stored domain", len(s.lastDomain().Hosts) == 2 && s.lastDomain().RootURL == "", true)
}
