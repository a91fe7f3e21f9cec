package console

import (
	"net/http"
	"net/url"
	"strings"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/router/internal/service/accounts"
)

const (
	usersPath = "/admin/users"
	userPath  = "/admin/user"
)

type userPage struct {
	api.User
	Sessions []api.Session
}

var userFields = []editField{
	{name: "name", label: "Name"}, {name: "role", label: "Role"}, {name: "domains", label: "Domains", empty: "(all)"},
}

func userValues(user api.User) url.Values {
	return url.Values{"name": {user.Name}, "role": {user.Role}, "domains": {strings.Join(link.DisplayHosts(user.Domains), ", ")}}
}

func (k *Console) showUsers(c *call) error {
	users, err := k.Accounts.Users(c.Ctx, c.Caller.User, c.accountQuery("user"))
	if c.query.fail(err) && !c.may(access.ManageUsers, access.Shared) {
		return err
	}
	return render(c, "users", "users", "Users", users)
}

func (k *Console) addUser(c *call) error {
	fields := api.UserFields{Name: c.form.Get("name"), Role: c.form.Get("role"), Domains: api.Some(c.form.list("domains"))}
	user, err := k.Accounts.AddUserOnce(c.Ctx, c.Caller.User, fields, accounts.OnceKey(c.idempotencyKey()))
	if err == nil && c.form.checked("invite") {
		return passwordPages{k}.sendInvitation(c, api.NewInvitation{User: user.ID})
	}
	return finish(c, err, usersPath, "added", k.showUsers)
}

func (k *Console) user(c *call) (api.User, error) {
	id := c.query.Get("id")
	users, err := k.Accounts.Users(c.Ctx, c.Caller.User, api.AccountQuery{User: id, Limit: 1})
	if err := ignoreNotFound(err); err != nil {
		return api.User{}, err
	}
	if len(users.Items) == 0 || users.Items[0].ID != id {
		return api.User{}, api.Errorf(http.StatusNotFound, "there is no such user")
	}
	return users.Items[0], nil
}

func (k *Console) showUser(c *call) error {
	user, err := k.user(c)
	if err != nil {
		return err
	}
	c.form.showStored(userFields, userValues(user))
	sessions, err := k.sessionsOf(c, user.ID)
	if err != nil {
		return err
	}
	return render(c, "user", "users", user.Name, userPage{User: user, Sessions: sessions})
}

func (k *Console) editUser(c *call) error {
	plan := planOf(c.form.beginEdit(userFields), userValues, func(wanted *form, stored api.User) api.UserFields {
		changed := wanted.Get("domains") != userValues(stored).Get("domains")
		return api.UserFields{Name: wanted.Get("name"), Role: wanted.Get("role"), Domains: givenIf(changed, wanted.list("domains"))}
	})
	_, err := k.Accounts.ReviseUser(c.Ctx, c.Caller.User, c.query.Get("id"), plan)
	return finish(c, err, usersPath, "saved", k.showUser)
}

type removeUserPage struct {
	api.User
	// Count is nil if the user's links could not be counted.
	Count *linkCount
}

func (k *Console) removeUser(c *call) error {
	if c.form.confirmed() {
		err := k.Accounts.RemoveUser(c.Ctx, c.Caller.User, c.query.Get("id"))
		return finish(c, ignoreNotFound(err), usersPath, "removed", k.showUser)
	}
	user, err := k.user(c)
	if err != nil {
		return err
	}
	page := removeUserPage{User: user, Count: countLinks(k.Services, c, api.LinkFilter{Owner: user.ID})}
	return render(c, "remove-user", "users", "Remove this user?", page)
}
