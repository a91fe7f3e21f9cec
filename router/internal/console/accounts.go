package console

import (
	"html/template"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"shortring/internal/api"
)

const (
	accountPath = "/admin/account"
	usersPath   = "/admin/users"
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
	Tokens rows[api.Token]
	// New has the secret of a token that has just been made.
	New         *api.Token
	Bookmarklet template.URL
}

func (k *Console) showAccount(c *call) error {
	return k.sendAccount(c, nil)
}

func (k *Console) sendAccount(c *call, made *api.Token) error {
	script := `void open('` + template.JSEscapeString(k.origin(c.HTTP)+linksPath) + `?new_url='+encodeURIComponent(location.href)+'&new_title='+encodeURIComponent(document.title))`
	return render(c, "account", "account", "Tokens and tools", accountPage{
		Tokens: pageOf(c, k.Accounts.Tokens(c.Caller.User).Items), New: made, Bookmarklet: template.URL("javascript:" + url.PathEscape(script)),
	})
}

func (k *Console) createToken(c *call) error {
	made, err := k.Accounts.CreateToken(c.Ctx, c.Caller.User, api.NewToken{User: c.form.Get("user"), Name: c.form.Get("name")})
	if c.form.fail(err) {
		return k.sendAccount(c, nil)
	}
	clear(c.form.Values)
	return k.sendAccount(c, &made) // not by a redirect, whose URL would hold the secret
}

func (k *Console) revokeToken(c *call) error {
	if !confirmed(c, "account", "Revoke this token?", question{
		Text: "Programs that use it will be refused, and whoever signed in with it will be signed out.", Action: "Revoke", Back: accountPath,
	}) {
		return nil
	}
	return finish(c, k.Accounts.RevokeToken(c.Ctx, c.Caller.User, c.form.Get("token")), accountPath, "revoked", k.showAccount)
}

// finish goes on to a page that says what was done, or else shows one with the error.
func finish(c *call, err error, path, done string, show func(*call) error) error {
	if c.form.fail(err) {
		return show(c)
	}
	return goTo(c.HTTP, c.query.With(path, "done", done))
}

func (k *Console) showUsers(c *call) error {
	users, err := k.Accounts.Users(c.Caller.User)
	if err != nil {
		return err
	}
	return render(c, "users", "users", "Users", pageOf(c, users.Items))
}

func (f *form) user() api.UserFields {
	return api.UserFields{Name: f.Get("name"), Role: f.Get("role"), Domains: api.Some(f.list("domains"))}
}

func (k *Console) addUser(c *call) error {
	_, err := k.Accounts.AddUser(c.Ctx, c.Caller.User, c.form.user())
	return finish(c, err, usersPath, "added", k.showUsers)
}

func (k *Console) user(c *call) (api.User, error) {
	users, err := k.Accounts.Users(c.Caller.User)
	if err != nil {
		return api.User{}, err
	}
	if i := slices.IndexFunc(users.Items, func(user api.User) bool { return user.ID == c.query.Get("id") }); i >= 0 {
		return users.Items[i], nil
	}
	return api.User{}, api.Errorf(http.StatusNotFound, "there is no such user")
}

func (k *Console) showUser(c *call) error {
	user, err := k.user(c)
	if err != nil {
		return err
	}
	if !c.form.Has("name") {
		c.form.Values = url.Values{"name": {user.Name}, "role": {user.Role}, "domains": {strings.Join(user.Domains, ", ")}}
	}
	return render(c, "user", "users", user.Name, user)
}

func (k *Console) editUser(c *call) error {
	_, err := k.Accounts.EditUser(c.Ctx, c.Caller.User, c.query.Get("id"), c.form.user())
	return finish(c, err, usersPath, "saved", k.showUser)
}

func (k *Console) removeUser(c *call) error {
	user, err := k.user(c)
	if err != nil || !confirmed(c, "users", "Remove this user?", question{
		Text: user.Name + " will lose all their tokens. Their links go on working.", Action: "Remove", Back: usersPath,
	}) {
		return err
	}
	return finish(c, k.Accounts.RemoveUser(c.Ctx, c.Caller.User, user.ID), usersPath, "removed", k.showUser)
}
