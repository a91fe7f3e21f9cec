package console_test

import (
	"net/http"
	"testing"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

// allowOnly switches to the allowlist, with these hosts, and returns the path of a link to example.com.
func (s site) allowOnly(hosts ...string) string {
	s.t.Helper()
	for _, host := range hosts {
		_, err := s.Client.AddBlock(s.t.Context(), api.NewBlock{Host: host, Allow: true})
		testkit.Must(s.t, err)
	}
	_, err := s.Client.SetBlockMode(s.t.Context(), api.AllowlistMode)
	testkit.Must(s.t, err)
	return "/" + s.create(s.Token, api.NewLink{LongURL: original}).Key
}

func TestWhatStopsLinksAsksFirst(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		allowed            []string
		path, fields, says string
	}{
		"removing the last allowed host": {[]string{"example.com"}, "/admin/blocks/remove", "entry=example.com", "every link will stop working"},
		"blocking the last allowed host": {[]string{"example.com"}, "/admin/blocks", "host=EXAMPLE.com", "every link will stop working"},
		"removing one allowed host":      {[]string{"example.com", "b.example"}, "/admin/blocks/remove", "entry=example.com", "Every link to example.com"},
		"blocking a top-level domain":    {[]string{"com", "b.example"}, "/admin/blocks", "host=com", "Every link to com"},
	} {
		t.Run(name, func(t *testing.T) {
			s := startSite(t)
			link := s.allowOnly(c.allowed...)
			b := s.signedIn(s.Token)
			asked := b.post(c.path, c.fields).is(http.StatusOK)
			asked.says(c.says)
			testkit.Equal(t, "status of a link before the answer", s.Visit(link).Status, http.StatusFound)
			b.submit(asked.formWith("confirmed")).is(http.StatusSeeOther)
			testkit.Equal(t, "status of a link after it", s.Visit(link).Status, http.StatusGone)
		})
	}
}

func TestAgreeingToStopSomeLinksDoesNotStopAll(t *testing.T) {
	t.Parallel()
	s, other, shard := startPair(t)
	link := s.allowOnly("example.com", "b.example")
	b := s.signedIn(s.Token)
	answer := b.post("/admin/blocks/remove", "entry=example.com").formWith("confirmed")
	shard.beforePut.Store(new(func() error { return other.Client.RemoveBlock(t.Context(), "b.example") }))
	b.submit(answer).is(http.StatusOK).says("Stop every link?")
	testkit.Equal(t, "status of a link", s.Visit(link).Status, http.StatusFound)
}

func TestBlockingWhatCoversMostLinksAsksInEitherMode(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	b := s.signedIn(s.Token)
	b.post("/admin/blocks", "host=com").is(http.StatusOK).says("Every link to com")
	b.post("/admin/blocks/mode", "to=allowlist").is(http.StatusConflict).says("would stop every link")
	b.post("/admin/blocks", "host=example.com&allow=yes").is(http.StatusSeeOther)
	b.post("/admin/blocks/mode", "to=allowlist").is(http.StatusOK).says("The allowed hosts are: example.com.")
}

func TestTakingAHostOffADomainAsksFirst(t *testing.T) {
	t.Parallel()
	const host = "go.example.com"
	s := startSite(t)
	_, err := s.Client.AddDomain(t.Context(), api.NewDomain{Host: host, DomainFields: api.DomainFields{AddHosts: []string{"a.example"}, RootURL: api.Some(original)}})
	testkit.Must(t, err)
	b := s.signedIn(s.Token)
	form := b.get("/admin/domain?name=" + host).formWith("shown")
	b.submit(form.with("add_hosts", "GO.example.com, A.example")).is(http.StatusSeeOther)

	asked := b.submit(form.with("add_hosts", host, "root_url", mine)).is(http.StatusOK)
	asked.says("Every link on a.example will stop working")
	testkit.Equal(t, "status before the answer", s.Do(http.MethodGet, "/", "", "Host", "a.example").Status, http.StatusFound)
	b.submit(asked.formWith("confirmed")).is(http.StatusSeeOther)
	testkit.Equal(t, "status after it", s.Do(http.MethodGet, "/", "", "Host", "a.example").Status, http.StatusGone)
	testkit.Equal(t, "home page", s.lastDomain().RootURL, mine)
}
