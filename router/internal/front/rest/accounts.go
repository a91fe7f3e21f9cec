package rest

import (
	"net/http"

	"shortring/internal/api"
	"shortring/router/internal/front/admission"
)

// accountRoutes returns the routes of users, invitations, tokens and sessions.
func (a *API) accountRoutes() []route {
	credentials := credentialCalls{a.Services}
	return []route{
		{method: "GET", path: "/me", serve: a.me, cost: admission.Light},
		{method: "POST", path: "/me/password", serve: credentials.changePassword},
		{method: "POST", path: "/invitations", serve: credentials.invite},
		{method: "POST", path: "/users", serve: a.addUser},
		{method: "GET", path: "/users", serve: a.listUsers, parameters: accountParameters},
		{method: "PATCH", path: "/users/{user}", serve: a.editUser},
		{method: "DELETE", path: "/users/{user}", serve: a.removeUser},
		{method: "POST", path: "/users/{user}/erase", serve: a.eraseUser},
		{method: "POST", path: "/tokens", serve: a.createToken},
		{method: "GET", path: "/tokens", serve: a.listTokens, parameters: accountParameters},
		{method: "DELETE", path: "/tokens/{id}", serve: a.revokeToken},
		{method: "POST", path: "/tokens/{id}/rotate", serve: credentials.rotateToken},
		{method: "GET", path: "/sessions", serve: a.listSessions, parameters: accountParameters},
		{method: "DELETE", path: "/sessions/{id}", serve: a.endSession},
	}
}

func (a *API) me(c call) error {
	return respond(c, http.StatusOK, a.Accounts.Me(c.Caller.User, c.Caller.Site.Domains()), nil)
}

func (a *API) addUser(c call) error {
	fields, err := readBody[api.UserFields](c)
	if err != nil {
		return err
	}
	user, err := a.Accounts.AddUser(c.Ctx, c.Caller.User, fields)
	return respond(c, http.StatusCreated, user, err)
}

func (a *API) listUsers(c call) error {
	return listAccounts(c, a.Accounts.Users)
}

func (a *API) editUser(c call) error {
	fields, err := readBody[api.UserFields](c)
	if err != nil {
		return err
	}
	user, err := a.Accounts.EditUser(c.Ctx, c.Caller.User, c.pathPart("user"), fields)
	return respond(c, http.StatusOK, user, err)
}

func (a *API) removeUser(c call) error {
	return respondEmpty(c, a.Accounts.RemoveUser(c.Ctx, c.Caller.User, c.pathPart("user")))
}

func (a *API) createToken(c call) error {
	request, err := readBody[api.NewToken](c)
	if err != nil {
		return err
	}
	token, err := a.Accounts.CreateToken(c.Ctx, c.Caller.User, request)
	return respond(c, http.StatusCreated, token, err)
}

func (a *API) listTokens(c call) error {
	return listAccounts(c, a.Accounts.Tokens)
}

func (a *API) revokeToken(c call) error {
	return respondEmpty(c, a.Accounts.RevokeToken(c.Ctx, c.Caller.User, c.pathPart("id")))
}

func (a *API) listSessions(c call) error {
	return listAccounts(c, a.Accounts.Sessions)
}

func (a *API) endSession(c call) error {
	return respondEmpty(c, a.Accounts.EndSession(c.Ctx, c.Caller.User, c.pathPart("id")))
}
