package console

import (
	"net/http"
	"strconv"

	"shortring/internal/api"
	"shortring/router/internal/links"
	"shortring/router/internal/qr"
)

type linkPage struct {
	api.Link
	OwnerName string
	// Report is nil if the clicks cannot be had.
	Report *report
}

// link returns the one that the query names.
func (k *Console) link(c *call) (api.Link, error) {
	c.Caller = c.Caller.On(c.query.Get("domain"))
	return k.Links.Get(c.Ctx, c.Caller, c.query.Get("key"))
}

func (k *Console) showLink(c *call) error {
	link, err := k.link(c)
	if err != nil {
		return err
	}
	if !c.form.Has("revision") {
		c.form.Values = valuesOf(link, c.zone)
	}
	page := linkPage{Link: link, Report: k.report(c, link.Key)}
	if c.admin() || link.Owner == c.Caller.User.ID { // only an admin may read other users, whose names may be e-mail addresses
		page.OwnerName = k.Accounts.Catalog.Current().Users[link.Owner].Name
	}
	return render(c, "link", "links", brief(link.Key), page)
}

func (k *Console) editLink(c *call) error {
	link, err := k.link(c)
	if err != nil {
		return err
	}
	edit := c.form.edit(valuesOf(link, zoneNamed(c.form.Get("zone"))))
	if revision := strconv.FormatUint(link.Revision, 10); c.form.Get("revision") != revision {
		c.form.Set("revision", revision)
		c.form.fail(api.Errorf(http.StatusConflict, "someone changed this link while you were editing; save again to overwrite that, or open it again to see it"))
	}
	if c.form.problem == nil {
		_, err := k.Links.Edit(c.Ctx, c.Caller, links.Target{Key: link.Key, Revision: link.Revision}, edit)
		if !c.form.fail(err) {
			return goTo(c.HTTP, c.query.With("/admin/link", "done", "saved"))
		}
	}
	return k.showLink(c)
}

func (k *Console) changeLink(c *call) error {
	link, err := k.link(c)
	if err != nil {
		return err
	}
	action := c.form.Get("action")
	if action == "erase" && !confirmed(c, "links", "Erase this link?", question{
		Text:   link.ShortURL + " will lose its destination and its clicks for good, and its key can never be used again.",
		Action: "Erase for good", Back: c.query.With("/admin/link"),
	}) {
		return nil
	}
	switch err := k.act(c, c.Caller, link.Key, action); {
	case c.form.fail(err):
		return k.showLink(c)
	case action == "erase":
		return goTo(c.HTTP, address(linksPath, "done", action))
	}
	return goTo(c.HTTP, c.query.With("/admin/link", "done", action))
}

func (k *Console) sendQR(c *call) error {
	link, err := k.link(c)
	if err != nil {
		return err
	}
	return qr.Send(c.HTTP, link, c.query.Get("format"), "")
}
