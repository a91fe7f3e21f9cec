package console

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/valyala/fasthttp"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/router/internal/front/admission"
	"shortring/router/internal/front/session"
	"shortring/router/internal/service/accounts"
)

const (
	// markLifetime is how long a browser is remembered after its last sign-in with a password.
	markLifetime = 365 * 24 * time.Hour

	// acceptTimeout bounds the use of an invitation, which waits for the hasher and then for the root.
	acceptTimeout = 2 * admission.CallTimeout
)

// passwordPages serves the pages on which people are invited, and set and use their passwords.
type passwordPages struct{ console *Console }

// marks returns the cookie by which a browser shows that it has signed in with a password before. Signing out leaves
// it, since it only keeps other people's guesses from locking the browser out.
func (p passwordPages) marks() session.Cookie[string] {
	k := p.console
	return session.Cookie[string]{Name: "shortring-known", Lifetime: markLifetime, Catalog: k.Accounts.Catalog, Clock: k.Gate.Clock}
}

// signIn begins a session if the form has the name and the password of a user.
func (p passwordPages) signIn(ctx *fasthttp.RequestCtx, typed *form) error {
	k := p.console
	mark, _ := p.marks().Get(ctx)
	attempt := accounts.Attempt{Name: typed.Get("name"), Password: typed.Get("password"), From: k.Gate.Limiter.WhoSent(ctx), Mark: mark}
	proof, err := k.Accounts.Passwords().Check(context.Background(), attempt)
	if err != nil {
		admission.AnnounceWait(ctx, err)
		return err
	}
	return p.beginSession(ctx, proof, k.safeNextPage(typed.Get("next")))
}

// beginSession signs in someone who has proved their password, and redirects to a page.
func (p passwordPages) beginSession(ctx *fasthttp.RequestCtx, proof accounts.Proof, next string) error {
	k := p.console
	p.marks().Set(ctx, proof.Mark(), k.secure(ctx))
	identify := func(context.Context) (access.User, error) { return proof.User, nil }
	request := admission.Request{HTTP: ctx, Work: admission.Writing, Identify: identify, ByPassword: true}
	return serveSignIn(k, request, next, func(c admission.Call) (string, error) {
		return k.Accounts.Passwords().BeginSession(c.Ctx, proof, k.browserOf(ctx))
	})
}

type invitedPage struct {
	// Made is nil if no link was made. The form then has the reason.
	Made *api.Invitation
	// Back is the page that the inviter came from, and SignInAgain is as in accountPage.
	Back, SignInAgain string
}

// invite makes an invitation, for the form on a user's page, a team's page or the account page.
func (p passwordPages) invite(c *call) error {
	request := api.NewInvitation{User: c.form.Get("name"), Team: c.form.Get("team"), TeamRole: c.form.Get("team_role")}
	return p.sendInvitation(c, request)
}

// sendInvitation makes an invitation, and responds with the only page that shows its link.
func (p passwordPages) sendInvitation(c *call, request api.NewInvitation) error {
	k := p.console
	made, err := k.Accounts.Invitations().Make(c.Ctx, c.Caller.User, request, k.rootURL(c.HTTP), accounts.OnceKey(c.idempotencyKey()))
	section := "users"
	page := invitedPage{Back: usersPath}
	if request.Team != "" {
		section = "teams"
		page.Back = address("/admin/team", "id", request.Team)
	}
	if !c.form.fail(renameUserField("name", err)) {
		page.Made = &made
		k.invalidateBrowserCache(c.HTTP)
	} else if k.Accounts.NeedsSignIn(c.Caller.User) {
		page.SignInAgain = address(signInPath, "next", page.Back)
	}
	return render(c, "invited", section, "Invitation", page)
}

type invitationPage struct {
	// Name is that of the invited user. It is empty if the link does not work.
	Name      string
	MinLength int
}

// showInvitation asks for a password. It does not use the link up, since a mail scanner may be the first to open it.
func (p passwordPages) showInvitation(ctx *fasthttp.RequestCtx) error {
	return p.sendPasswordForm(ctx, formOf(ctx.QueryArgs()))
}

func (p passwordPages) sendPasswordForm(ctx *fasthttp.RequestCtx, typed *form) error {
	// The page's address has the secret. The policy no-referrer would also blank the Origin that crossSite relies on.
	ctx.Response.Header.Set("Referrer-Policy", "strict-origin")
	within, cancel := context.WithTimeout(context.Background(), admission.CallTimeout)
	defer cancel()
	invitee, err := p.console.Accounts.Invitations().Invitee(within, strings.TrimSpace(typed.Get("code")))
	typed.fail(err)
	page := invitationPage{MinLength: accounts.MinPasswordLength}
	if typed.problem != accounts.ErrInvitationGone {
		page.Name = invitee.Name
	}
	typed.forgetSecrets()
	send(ctx, typed.status(), "invitation", view[invitationPage]{frame: frame{Title: "Set your password", Form: typed}, Page: page})
	return nil
}

// accept sets the password of an invited user, and signs them in.
func (p passwordPages) accept(ctx *fasthttp.RequestCtx) error {
	typed := formOf(ctx.PostArgs())
	if typed.fail(typed.checkRepeated("password")) {
		return p.sendPasswordForm(ctx, typed)
	}
	within, cancel := context.WithTimeout(context.Background(), acceptTimeout)
	defer cancel()
	proof, err := p.console.Accounts.Invitations().Accept(within, strings.TrimSpace(typed.Get("code")), typed.Get("password"))
	if typed.fail(err) {
		return p.sendPasswordForm(ctx, typed)
	}
	if p.beginSession(ctx, proof, address(linksPath, "done", "password")) != nil {
		// The link is used up, so the way on is an ordinary sign-in, which shows the cause if it fails too.
		return redirect(ctx, address(signInPath, "done", "password"))
	}
	return nil
}

// change changes the password of someone who is signed in.
func (p passwordPages) change(c *call) error {
	k := p.console
	err := c.form.checkRepeated("new_password")
	if err == nil {
		mark, _ := p.marks().Get(c.HTTP)
		request := api.PasswordChange{Current: c.form.Get("current_password"), New: c.form.Get("new_password")}
		var proof accounts.Proof
		proof, err = k.Accounts.Passwords().Change(c.Ctx, c.Caller.User, request, k.Gate.Limiter.WhoSent(c.HTTP), mark)
		if err == nil {
			p.marks().Set(c.HTTP, proof.Mark(), k.secure(c.HTTP))
		}
	}
	admission.AnnounceWait(c.HTTP, err)
	c.form.forgetSecrets()
	return finish(c, err, accountPath, "password", k.showAccount)
}

// checkRepeated returns an error if the form has the field "repeated", and that differs from the named one.
func (f *form) checkRepeated(name string) error {
	if f.Has("repeated") && f.Get("repeated") != f.Get(name) {
		return api.FieldErrorf(http.StatusBadRequest, "repeated", "differs from the first")
	}
	return nil
}

// forgetSecrets removes the passwords and the token that were typed, which a page must never contain.
func (f *form) forgetSecrets() {
	for _, name := range []string{"token", "password", "current_password", "new_password", "repeated"} {
		f.Del(name)
	}
}
