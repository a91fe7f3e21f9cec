package console

import (
	"errors"
	"html/template"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/router/internal/service/accounts"
	"shortring/router/internal/service/problems"
)

const (
	accountPath = "/admin/account"
	rowsPerPage = 100
)

// rows is one page of a list that is stored entirely in the catalog.
type rows[T any] struct {
	Items []T
	// Next is the number of the next page, or empty on the last page.
	Next string
}

// pageOf returns the page of the list that the URL's parameter "page" selects. Pages are numbered from 0.
func pageOf[T any](c *call, all []T) (page rows[T]) {
	number, _ := strconv.Atoi(c.query.Get("page"))
	number = max(0, min(number, len(all)/rowsPerPage))
	page.Items = all[number*rowsPerPage:]
	if len(page.Items) > rowsPerPage {
		page.Items = page.Items[:rowsPerPage]
		page.Next = strconv.Itoa(number + 1)
	}
	return page
}

type accountPage struct {
	Tokens   api.AccountPage[api.Token]
	Sessions []api.Session
	// New is the token that has just been created, if any. It includes the secret.
	New         *api.Token
	Bookmarklet template.URL
	// SignInAgain is set if the session is too old to make a token. It is the address of a sign-in that leads back.
	SignInAgain string
	// HasPassword says that the user can change their password, and MayInvite that they can make a link to set one.
	HasPassword, MayInvite bool
	MinPasswordLength      int
	// Scopes holds the scopes that a new token may get.
	Scopes []scopeChoice
}

type scopeChoice struct {
	Scope   access.Scope
	Label   string
	Checked bool
}

var scopeLabels = map[access.Scope]string{
	access.ReadScope: "Read links", access.CreateScope: "Create links", access.WriteScope: "Read, create and change links",
	access.StatsScope: "Read clicks", access.BackupScope: "Take backups", access.AdminScope: "Everything",
}

// scopeChoices returns the scopes that the caller's own token covers, with the ticks that the form has.
func scopeChoices(c *call) (choices []scopeChoice) {
	for _, scope := range access.Scopes {
		isUseless := scope == access.BackupScope && !c.may(access.TakeBackup, access.Shared)
		if !isUseless && access.ScopesCover(c.Caller.User.Scopes, []access.Scope{scope}) {
			checked := slices.Contains(c.form.Values["scopes"], string(scope))
			choices = append(choices, scopeChoice{Scope: scope, Label: scopeLabels[scope], Checked: checked})
		}
	}
	return choices
}

func (k *Console) showAccount(c *call) error {
	// A user's page links here with new_user, to prefill the owner of a new token.
	c.form.Set("user", c.query.Get("new_user"))
	return k.sendAccount(c, nil)
}

func (k *Console) sendAccount(c *call, made *api.Token) error {
	script := `void open('` + template.JSEscapeString(k.rootURL(c.HTTP)+linksPath) +
		`?new_url='+encodeURIComponent(location.href)+'&new_title='+encodeURIComponent(document.title))`
	tokens, err := k.Accounts.Tokens(c.Ctx, c.Caller.User, c.accountQuery("owner"))
	c.query.fail(renameUserField("owner", err))
	me := k.Accounts.Me(c.Caller.User, c.Caller.Site.Domains())
	page := accountPage{
		Tokens: tokens, New: made, Bookmarklet: template.URL("javascript:" + url.PathEscape(script)), Scopes: scopeChoices(c),
		HasPassword:       !me.PasswordSetAt.IsZero() && c.may(access.SetPassword, access.OwnedBy(me.ID)),
		MayInvite:         me.Issuer == "" && c.may(access.ManageUsers, access.Shared),
		MinPasswordLength: accounts.MinPasswordLength,
	}
	if c.may(access.ManageSessions, access.OwnedBy(me.ID)) {
		page.Sessions, err = k.sessionsOf(c, me.ID)
		c.query.fail(err)
	}
	if k.Accounts.NeedsSignIn(c.Caller.User) {
		page.SignInAgain = address(signInPath, "next", address(accountPath, "new_user", c.form.Get("user")))
	}
	return render(c, "account", "account", "Your account", page)
}

// accountQuery returns the query for the page of users or tokens that the URL asks for. UserField is the name of the
// URL's field that limits the list to one user.
func (c *call) accountQuery(userField string) api.AccountQuery {
	return api.AccountQuery{User: strings.TrimSpace(c.query.Get(userField)), Cursor: c.query.Get("cursor"), Limit: rowsPerPage}
}

// renameUserField turns an error about the field "user" into an error about the given field, and returns any other
// error unchanged. It is needed on a page where a different control is already named "user".
func renameUserField(field string, err error) error {
	problem, ok := errors.AsType[*api.Problem](err)
	if !ok || problem.Field != "user" {
		return err
	}
	return api.FieldErrorf(problem.Status, field, "%s", strings.TrimPrefix(problem.Detail, "user "))
}

func (k *Console) createToken(c *call) error {
	request := api.NewToken{
		User: c.form.Get("user"), Name: c.form.Get("name"), Scopes: c.form.Values["scopes"], ExpiresAt: c.form.Get("expires_at"),
	}
	made, err := k.Accounts.CreateTokenOnce(c.Ctx, c.Caller.User, request, accounts.OnceKey(c.idempotencyKey()))
	return tokenPages{k}.sendNew(c, made, err)
}

// tokenPages serves the pages that show a token's secret.
type tokenPages struct{ console *Console }

func (p tokenPages) rotate(c *call) error {
	if !c.form.confirmed() {
		// The confirmation carries this field, so that sending it twice makes one token.
		c.form.Set("once", c.form.Once())
		return ask(c, "account", question{
			Title: "Rotate this token?", Action: "Rotate", Back: accountPath,
			Text: "You get a new token with the same name, scopes and expiry. The old one goes on working for a day, " +
				"and then whoever signed in with it is signed out.",
		})
	}
	key := accounts.OnceKey(c.idempotencyKey())
	made, err := p.console.Accounts.RotateToken(c.Ctx, c.Caller.User, c.form.Get("token"), api.Rotation{}, key)
	return p.sendNew(c, made, err)
}

// sendNew shows the secret of a token that has just been made, or else the reason why it was not.
func (p tokenPages) sendNew(c *call, made api.Token, err error) error {
	k := p.console
	if c.form.fail(err) {
		return k.sendAccount(c, nil)
	}
	clear(c.form.Values)
	k.invalidateBrowserCache(c.HTTP)
	// The page is sent directly, because a redirect would have to carry the secret in its URL.
	return k.sendAccount(c, &made)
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
	// Another user's token also gives 404, so a 404 counts as success only if the token really is gone.
	if !k.Accounts.TokenExists(id) {
		err = ignoreNotFound(err)
	}
	return finish(c, err, accountPath, "revoked", k.showAccount)
}

// finish responds to a posted change. If err is nil, it redirects to the path, whose page shows the message that done
// selects. Otherwise it calls show to render the form again with the error.
func finish(c *call, err error, path, done string, show func(*call) error) error {
	if c.form.fail(err) {
		return show(c)
	}
	return redirect(c.HTTP, c.query.With(path, "done", done))
}

// ignoreNotFound returns nil for a 404, and any other error unchanged. A removal then succeeds if there was nothing
// left to remove, as after a double click.
func ignoreNotFound(err error) error {
	if err != nil && problems.Of(err).Status == http.StatusNotFound {
		return nil
	}
	return err
}

// accountRoutes returns the routes of the caller's own account, and of invitations, tokens and sessions.
func (k *Console) accountRoutes() []route {
	return []route{
		{method: "GET", path: "/admin/account", serve: k.showAccount},
		{method: "POST", path: "/admin/tokens", serve: k.createToken},
		{method: "POST", path: "/admin/tokens/revoke", serve: k.revokeToken},
		{method: "POST", path: "/admin/tokens/rotate", serve: tokenPages{k}.rotate},
		{method: "POST", path: "/admin/password", serve: passwordPages{k}.change},
		{method: "POST", path: "/admin/invite", serve: passwordPages{k}.invite},
		{method: "POST", path: "/admin/sessions/end", serve: k.endSession},
	}
}
