package console

import (
	"encoding/json"
	"net/http"
	"strings"

	"github.com/valyala/fasthttp"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/router/internal/edge/reply"
	"shortring/router/internal/service/links"
	"shortring/router/internal/service/problems"
)

const (
	missingPath = "/admin/missing"
	suggestPath = "/admin/suggest"
)

// goLinkPages serves the page about a missing key, and the suggestions with which a browser completes keys.
type goLinkPages struct {
	*Console
}

func (k *Console) goLinkRoutes() []route {
	return []route{{method: "GET", path: missingPath, serve: goLinkPages{k}.showMissing}}
}

// MissingPage returns the address of the page about a path that has no link on a domain. The path is as a visitor sent
// it, without the first slash. MissingPage reports false if it is too long to be a key.
func MissingPage(domain string, path []byte) (page string, ok bool) {
	key := strings.Trim(string(link.AppendUnescaped(nil, path)), "/")
	if key == "" || len(key) > link.MaxKeyBytes {
		return "", false
	}
	return address(missingPath, "key", key, "domain", domain), true
}

// Suggestions returns the address that completes a key on a domain, once the start of that key is appended to it.
func Suggestions(domain string) string {
	if domain == "" {
		return suggestPath + "?q="
	}
	return address(suggestPath, "domain", domain) + "&q="
}

type missingPage struct {
	// Name is the short URL that the key would have.
	Name    string
	Similar []api.Link
	// Exists is true if the key leads to a link by now, which is then the first of Similar.
	Exists bool
	// MayCreate is true if the caller may make links on the key's domain, and Teams has the teams for them.
	MayCreate bool
	Teams     teamMenu
	// Trouble says why Similar may lack some links.
	Trouble string
}

// showMissing shows the links that are like a key, and a form to create it. The status is 200, because anyone can put
// any key in the address, and a 404 would promise that it never existed.
func (p goLinkPages) showMissing(c *call) error {
	key := strings.ToValidUTF8(c.query.Get("key"), "")
	if key == "" || len(key) > link.MaxKeyBytes {
		return redirect(c.HTTP, linksPath)
	}
	caller := c.Caller.On(c.query.Get("domain"))
	similar, err := links.KeyFinder{Links: p.Links}.Similar(c.Ctx, caller, key)
	page := missingPage{Similar: similar.Items, Teams: teamMenuOf(p.Services, c, access.CreateLink, "No team")}
	if len(similar.Items) > 0 {
		found, err := p.Links.Get(c.Ctx, caller, key)
		page.Exists = err == nil && found.Stored == similar.Items[0].Stored
	}
	if err != nil {
		problem := problems.Of(err)
		if problem.Status < http.StatusInternalServerError {
			return err
		}
		page.Trouble = problem.Detail
	}
	domain, err := caller.Site.Domain(caller.Domain)
	if err != nil {
		return err
	}
	page.Name = caller.Site.ShortURL(link.Stored("", domain.Label)) + key
	page.MayCreate = access.MayAny(caller.User, access.CreateLink) && p.Links.DomainAllows(caller, access.CreateLink, domain.Label)
	c.form.Set("team", page.Teams.likeliest(c, domain.Name))
	c.form.Set("custom_alias", key)
	c.form.Set("domain", domain.Name)
	return render(c, "missing", "links", "Link not found", page)
}

// suggest completes a key, in the format of OpenSearch's suggestions: the text that was typed, and then lists of keys,
// of descriptions and of URLs. A browser asks unseen and shows no error, so whoever is refused gets empty lists.
func (p goLinkPages) suggest(ctx *fasthttp.RequestCtx) error {
	typed := string(ctx.QueryArgs().Peek("q"))
	var found []links.Completion
	err := p.signedIn(route{method: http.MethodGet, serve: func(c *call) (err error) {
		found, err = links.KeyFinder{Links: p.Links}.Complete(c.Ctx, c.Caller.On(c.query.Get("domain")), typed)
		return err
	}})(ctx)
	if err != nil {
		if status := problems.Of(err).Status; status != http.StatusUnauthorized && status != http.StatusForbidden {
			return err
		}
	}
	keys := make([]string, len(found))
	titles := make([]string, len(found))
	urls := make([]string, len(found))
	for i, one := range found {
		keys[i] = one.Key
		titles[i] = one.Link.Title
		urls[i] = one.Link.ShortURL
	}
	body, err := json.Marshal([]any{typed, keys, titles, urls})
	if err == nil {
		reply.Bytes(ctx, http.StatusOK, "application/x-suggestions+json", body)
	}
	return err
}
