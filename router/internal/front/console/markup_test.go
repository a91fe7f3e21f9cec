package console_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

// markup is text that, if it is not escaped, closes an attribute or a raw text element and then opens an element that
// browser.send looks for.
const markup = `"'></title></textarea><x-x onx=1>`

func TestStoredMarkupStaysText(t *testing.T) {
	t.Parallel()
	s := startSite(t, withPublic)
	ann := s.member(markup, "admin")
	link := s.create(ann.Secret, api.NewLink{
		LongURL: "https://example.com/url" + markup, Title: "title" + markup, Tags: []string{"tag" + markup}, Notes: "notes" + markup,
		LinkOptions: api.LinkOptions{
			UTM: api.Some(api.UTM{Source: "source" + markup}), Rules: api.Some([]api.Rule{{Name: "rule" + markup, Device: "desktop", URL: "https://example.com/" + markup}}),
		},
	})
	s.click(link.Key, "https://"+markup+".example/")
	s.click(link.Key, "https://referrer.example/"+markup)
	s.click(link.Key, "android-app://"+markup)
	s.awaitClicks(3)
	b := s.signedIn(ann.Secret)
	typed := url.QueryEscape(markup)
	b.post("/admin/tokens", "name=token"+typed).is(http.StatusOK)
	b.post("/admin/blocks", "host=bad.example&reason=reason"+typed).is(http.StatusSeeOther)
	b.post("/admin/domain?name=default", "root_url=https://example.com/home"+typed+"&not_found_page=page"+typed).is(http.StatusSeeOther)

	for path, labels := range map[string][]string{
		"/admin/links":                        {"url", "title", "tag"},
		"/admin/link?key=" + link.Key:         {"url", "title", "tag", "rule", "notes"},
		"/admin/tags":                         {"tag"},
		"/admin/overview?group_by=tag":        {"tag"},
		"/admin/overview?group_by=owner":      {""},
		"/admin/overview?group_by=utm_source": {"source"},
		"/admin/overview":                     {"title"},
		"/admin/account":                      {"token"},
		"/admin/blocks":                       {"reason"},
		"/admin/domains":                      {"home"},
		"/admin/domain?name=default":          {"page"},
		"/admin/users":                        {""},
		"/admin/user?id=" + ann.UserID:        {""},
		"/admin/audit":                        {""},
		"/admin/overview?tag=tag" + typed:     {"title"},
	} {
		shown := b.get(path).is(http.StatusOK)
		for _, label := range labels {
			shown.says(label + markup)
		}
	}
	b.get("/admin/overview").says("referrer.example")
	b.post("/admin/tags/rename", "tags=old"+typed+"&to=new"+typed).is(http.StatusOK).says("old" + markup + "” will become “new" + markup)
	b.post("/admin/user/remove?id="+ann.UserID, typed+"="+typed).is(http.StatusOK).says(markup + " will lose")
	b.post("/admin/import", "file="+url.QueryEscape("url,title\nhttps://example.com/,\"file\""+markup+"\"\n")).is(http.StatusOK).says("file" + markup)
}

func TestMarkupThatIsSentBackStaysText(t *testing.T) {
	t.Parallel()
	s := startSite(t, withPublic)
	fill := s.createOwnedItems(s.member("ann", "author"))
	b := s.signedIn(s.Token)
	typed := url.QueryEscape(markup)
	inQuery := strings.Fields("key id name new new_url new_title new_domain q tag owner host state sort domain cursor done next range from to format user subject " +
		"tags created_from created_to utm_source utm_content group_by compare resume prefix")
	everyField := func(page screen) (fields string) {
		for _, element := range page.elements {
			if name := attribute(element, "name"); name != "" {
				fields += name + "=" + typed + "&"
			}
		}
		return fields
	}
	for _, row := range append([]routePair{{request: "GET /"}, {request: "GET /admin/sign-in"}}, routePairs...) {
		method, path, _ := strings.Cut(fill.Replace(row.request), " ")
		if method == http.MethodGet {
			for _, name := range inQuery {
				b.get(withQuery(path, name+"="+typed))
			}
		} else {
			// Post the fields of the page at the same address, and then the fields that the route's row lists.
			b.post(path, strings.ReplaceAll(everyField(b.get(path)), "file=", "x=")+strings.ReplaceAll(row.fields, "=", "="+typed))
		}
	}
	refused := b.post("/admin/links", "long_url=https://example.com/&custom_alias="+typed+"&title="+typed).is(http.StatusBadRequest)
	testkit.Equal(t, "the title that was typed", attribute(refused.byID("title"), "value"), markup)
	testkit.Equal(t, "the URL that was typed", attribute(b.post("/admin/shorten", "long_url="+typed).is(http.StatusBadRequest).byID("long_url"), "value"), markup)
}
