package console

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/valyala/fasthttp"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/router/internal/front"
	"shortring/router/internal/service/links"
	"shortring/router/internal/service/problems"
)

const (
	historyPath = "/admin/link/history"
	reclaimPath = "/admin/link/reclaim"

	revisionsPerPage = 25
)

// historyPages serves the routes that show a link's history, revert a link and reclaim an erased alias.
type historyPages struct{ *front.Services }

func (k *Console) historyRoutes() []route {
	p := historyPages{k.Services}
	return []route{
		{method: "GET", path: historyPath, serve: p.showHistory},
		{method: "POST", path: "/admin/link/revert", serve: p.revert},
		{method: "GET", path: reclaimPath, serve: p.showReclaim, needs: access.ReclaimKey},
		{method: "POST", path: reclaimPath, serve: p.reclaim},
	}
}

type historyPage struct {
	api.History
	Link api.Link
}

func (p historyPages) showHistory(c *call) (err error) {
	caller := c.Caller.On(c.query.Get("domain"))
	var page historyPage
	if page.Link, err = p.Links.Get(c.Ctx, caller, c.query.Get("key")); err != nil {
		return err
	}
	if page.History, err = p.Histories.History(c.Ctx, caller, c.query.Get("key"), revisionsPerPage, c.query.Get("cursor")); err != nil {
		return err
	}
	return render(c, "history", "links", "History of "+brief(page.Link.Key), page)
}

type revertPage struct {
	// To is the revision to go back to, and From the one that the changes were worked out from.
	To      int64
	From    uint64
	Changes []api.FieldChange
}

// revert first shows what would change. The confirmed form names the revision that it showed, so it changes nothing
// but what the user has seen.
func (p historyPages) revert(c *call) error {
	caller := c.Caller.On(c.query.Get("domain"))
	key := c.query.Get("key")
	to := api.Revert{Revision: c.form.number("revision", c.form.Get("revision"))}
	from, _ := strconv.ParseUint(c.form.Get("confirmed"), 10, 64) // Anything else is no confirmation.
	if from != 0 {
		_, err := p.Histories.Revert(c.Ctx, caller, links.Target{Key: key, Revision: from}, to)
		if err == nil || problems.Of(err).Status != http.StatusPreconditionFailed {
			return finish(c, err, historyPath, "reverted", p.showHistory)
		}
	}
	next, err := p.Histories.PreviewRevert(c.Ctx, caller, key, to)
	switch {
	case c.form.fail(err):
		return p.showHistory(c)
	case len(next.After) == 0 && from != 0:
		// The form was sent twice, or someone else has done the same.
		return finish(c, nil, historyPath, "reverted", p.showHistory)
	case len(next.After) == 0:
		c.form.fail(api.Errorf(http.StatusConflict, "a revert to revision %d would change nothing", to.Revision))
		return p.showHistory(c)
	case from != 0:
		c.form.fail(api.Errorf(http.StatusConflict, "someone has changed the link meanwhile, so look again at what would change"))
	}
	return render(c, "revert", "links", "Revert this link?", revertPage{To: to.Revision, From: next.Revision - 1, Changes: next.Changes()})
}

func (p historyPages) showReclaim(c *call) error {
	if !c.HTTP.IsPost() {
		c.form.Set("long_url", c.query.Get("new_url"))
	}
	return render(c, "reclaim", "links", "Reclaim an alias", struct{}{})
}

func (p historyPages) reclaim(c *call) error {
	request := c.form.newLink()
	if c.form.Failed() {
		return p.showReclaim(c)
	}
	_, err := p.Histories.Reclaim(c.Ctx, c.Caller.On(c.query.Get("domain")), c.query.Get("key"), request, c.idempotencyKey())
	return finish(c, err, linkPath, "reclaimed", p.showReclaim)
}

// ReclaimOffer returns the address at which the user can reclaim the alias for which the form for a new link was
// refused, or "" if there is none.
func (f frame) ReclaimOffer() string {
	if !links.IsErasedAlias(f.Form.problem) || !access.May(f.User, access.ReclaimKey, access.Shared) {
		return ""
	}
	return address(reclaimPath, "key", f.Form.Get("custom_alias"), "domain", f.Form.Get("domain"), "new_url", f.Form.Get("long_url"))
}

// reclaimOffer returns the address at which the user of a session can reclaim the erased link whose page they have
// asked for, or "" if there is none.
func (p historyPages) reclaimOffer(ctx *fasthttp.RequestCtx, secret string, problem *api.Problem) string {
	query := formOf(ctx.QueryArgs())
	if problem.Status != http.StatusGone || !ctx.IsGet() || !query.checked("key") || secret == "" {
		return ""
	}
	// The session has just been admitted, so the router knows it and does not have to wait.
	soon, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	user, err := p.Gate.Session(secret)(soon)
	if err != nil || !access.May(user, access.ReclaimKey, access.Shared) {
		return ""
	}
	return address(reclaimPath, "key", query.Get("key"), "domain", query.Get("domain"))
}
