package console

import (
	"net/http"
	"net/url"
	"strconv"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/router/internal/front/qr"
	"shortring/router/internal/service/links"
	"shortring/router/internal/service/problems"
)

const linkPath = "/admin/link"

type linkPage struct {
	links.Editable
	Teams teamMenu
	// Editing is true if a save was refused. The page then leaves out the click statistics, so that the form comes
	// first.
	Editing bool
	// ShowsClicks is false while Editing, and in a session whose token lacks the scope for clicks.
	ShowsClicks bool
	// Report is nil if the click statistics are left out or could not be read.
	Report *report
}

// link returns the link that the URL's parameters "key" and "domain" name.
func (k *Console) link(c *call) (api.Link, error) {
	c.Caller = c.Caller.On(c.query.Get("domain"))
	return k.Links.Get(c.Ctx, c.Caller, c.query.Get("key"))
}

func (k *Console) showLink(c *call) error {
	c.Caller = c.Caller.On(c.query.Get("domain"))
	link, err := k.Links.GetEditable(c.Ctx, c.Caller, c.query.Get("key"))
	if err != nil {
		return err
	}
	// The URL may have a further key or another spelling, but the page's forms need the link's own key.
	c.query.Set("key", link.Key)
	page := linkPage{Editable: link, Editing: c.form.posted != nil, Teams: teamMenuOf(k.Services, c, access.CreateLink, "No team")}
	page.ShowsClicks = !page.Editing && access.MayAny(c.Caller.User, access.ReadClicks)
	zone := c.zone
	if page.Editing {
		zone = zoneNamed(c.form.Get("zone"))
	} else if page.ShowsClicks {
		page.Report = k.linkReport(c, link.Key)
	}
	c.form.showStored(linkAndHolderFields, linkValues(link, zone))
	return render(c, "link", "links", brief(link.Key), page)
}

func (k *Console) editLink(c *call) error {
	fields := linkFields
	if c.form.Has("owner") {
		fields = linkAndHolderFields
	}
	posted := c.form.beginEdit(fields)
	zone := zoneNamed(c.form.Get("zone"))
	valuesOf := func(link links.Editable) url.Values { return linkValues(link, zone) }
	plan := planOf(posted, valuesOf, func(wanted *form, stored links.Editable) api.LinkEdit {
		// During an upgrade, a form may come from an older router. It has a revision in place of fingerprints.
		posted.outdated = c.form.Has("revision") && c.form.Get("revision") != strconv.FormatUint(stored.Revision, 10)
		return wanted.linkEdit(valuesOf(stored))
	})
	err := k.Links.Revise(c.Ctx, c.Caller.On(c.query.Get("domain")), c.query.Get("key"), plan)
	if err == nil && c.form.Has("owner") {
		// Someone who has given the link away may no longer be able to open its page.
		if _, err := k.link(c); err != nil && problems.Of(err).Status == http.StatusForbidden {
			return redirect(c.HTTP, address(linksPath, "done", "passed-on"))
		}
	}
	return finish(c, err, linkPath, "saved", k.showLink)
}

func (k *Console) changeLink(c *call) error {
	action := c.form.Get("action")
	if action == "erase" && !c.form.confirmed() {
		return k.askToErase(c)
	}
	err := k.applyAction(c, c.Caller.On(c.query.Get("domain")), c.query.Get("key"), action)
	if err == nil && action == "erase" {
		return redirect(c.HTTP, address(linksPath, "done", action))
	}
	return finish(c, err, linkPath, action, k.showLink)
}

func (k *Console) askToErase(c *call) error {
	erased, err := k.link(c)
	if err != nil {
		return err
	}
	return ask(c, "links", question{
		Title: "Erase this link?", Action: "Erase for good", Back: c.query.With(linkPath),
		Text: link.DisplayURL(erased.ShortURL) +
			" will lose its destination, its history and its clicks for good, and only an admin can use its key again.",
	})
}

func (k *Console) sendQR(c *call) error {
	link, err := k.link(c)
	if err != nil {
		return err
	}
	return qr.Send(c.HTTP, link, c.query.Get("format"), "")
}
