package console

import (
	"errors"
	"html/template"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"shortring/internal/api"
	"shortring/router/internal/service/accounts"
	"shortring/router/internal/service/problems"
)

const (
	accountPath = "/admin/account"
	rowsPerPage = 100
)

// rows is one page of a list that the catalog has whole.
type rows[T any] struct {
	Items []T
	// Next is the number of the page after it, or empty.
	Next string
}

func pageOf[T any](c *call, all []T) (page rows[T]) {
	number, _ := strconv.Atoi(c.query.Get("page"))
	number = max(0, min(number, len(all)/rowsPerPage))
	if page.Items = all[number*rowsPerPage:]; len(page.Items) > rowsPerPage {
		page.Items, page.Next = page.Items[:rowsPerPage], strconv.Itoa(number+1)
	}
	return page
}

type accountPage struct {
	Tokens   api.AccountPage[api.Token]
	Sessions []api.Session
	// New has the secret of a token that has just been made.
	New         *api.Token
	Bookmarklet template.URL
}

func (k *Console) showAccount(c *call) error {
	c.form.Set("user", c.query.Get("new_user")) // as a user's page sends it
	return k.sendAccount(c, nil)
}

func (k *Console) sendAccount(c *call, made *api.Token) error {
	script := `void open('` + template.JSEscapeString(k.origin(c.HTTP)+linksPath) + `?new_url='+encodeURIComponent(location.href)+'&new_title='+encodeURIComponent(document.title))`
	tokens, err := k.Accounts.Tokens(c.Ctx, c.Caller.User, c.accountQuery("owner"))
	c.query.fail(blaming("owner", err))
	sessions, err := k.sessionsOf(c, c.Caller.User.ID)
	c.query.fail(err)
	return render(c, "account", "account", "Tokens and tools", accountPage{
		Tokens: tokens, Sessions: sessions, New: made, Bookmarklet: template.URL("javascript:" + url.PathEscape(script)),
	})
}

// accountQuery returns the query for the page of users or tokens that the URL asks for. UserField is the name of the
// URL's field that limits the list to one user.
func (c *call) accountQuery(userField string) api.AccountQuery {
	return api.AccountQuery{User: strings.TrimSpace(c.query.Get(userField)), Cursor: c.query.Get("cursor"), Limit: rowsPerPage}
}

// blaming returns an error about the field "user" as one about another field, and any other error as it is.
// It is for a page on which another control already has that name.
func blaming(field string, err error) error {
	problem, ok := errors.AsType[*api.Problem](err)
	if !ok || problem.Field != "user" {
		return err
	}
	return api.FieldErrorf(problem.Status, field, "%s", strings.TrimPrefix(problem.Detail, "user "))
}

func (k *Console) createToken(c *call) error {
	request := api.NewToken{User: c.form.Get("user"), Name: c.form.Get("name")}
	made, err := k.Accounts.CreateTokenOnce(c.Ctx, c.Caller.User, request, accounts.OnceKey(c.onceKey()))
	if c.form.fail(err) {
		return k.sendAccount(c, nil)
	}
	clear(c.form.Values)
	k.outdatePages(c.HTTP)
	return k.sendAccount(c, &made) // not by a redirect, whose URL would hold the secret
}

func (k *Console) revokeToken(c *call) error {
	if !c.form.confirmed() {
		return ask(c, "account", question{
			Title: "Revoke this token?", Action: "Revoke", Back: accountPath,
			Text: "Programs that use it will be refused, and whoever signed in with it will be signed out.",
		})
	}
	id := c.form.Get("token")
	err := k.Accounts.RevokeToken(c.Ctx, c.Caller.User, id)
	if !k.Accounts.TokenExists(id) { // someone else's token gets 404 too, and must not be called revoked
		err = unlessGone(err)
	}
	return finish(c, err, accountPath, "revoked", k.showAccount)
}

// finish goes on to a page that says what was done, or else shows one with the error.
func finish(c *call, err error, path, done string, show func(*call) error) error {
	if c.form.fail(err) {
		return show(c)
	}
	return goTo(c.HTTP, c.query.With(path, "done", done))
}

// unlessGone takes a removal to have worked if there was nothing left to remove, as after a double click.
func unlessGone(err error) error {
	if err != nil && problems.Of(err).Status == http.StatusNotFound {
		return nil
	}
	return err
}
