// Package sso asks an OpenID Connect provider who someone is, and gives them a role by the operator's rules.
//
// It keeps nothing of a sign-in under way, so one router can finish what another began. The
// provider is first called when someone signs in, so one that is down stops nothing else.
package sso

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/link"
)

const (
	// timeout bounds all that one request asks of the provider.
	timeout = 8 * time.Second
	// maxCalls is how many requests may wait for the provider.
	maxCalls = 32
)

// Provider is safe for concurrent use.
type Provider struct {
	config     Config
	rules      rules
	clock      link.Clock
	client     *http.Client
	calls      chan struct{}
	discovered atomic.Pointer[oidc.Provider]
}

// New returns nil if the config names no provider.
func New(config Config, clock link.Clock) (*Provider, error) {
	all, err := config.rules()
	if all == nil {
		return nil, err
	}
	return &Provider{config: config, rules: all, clock: clock, client: &http.Client{Timeout: timeout}, calls: make(chan struct{}, maxCalls)}, nil
}

// Attempt is a sign-in under way. Only the browser that began it may hold it, and must not be able to read it.
type Attempt struct {
	Callback string `json:"callback"`
	State    string `json:"state"`
	Nonce    string `json:"nonce"`
	Verifier string `json:"verifier"`
}

// Person is someone for whom the provider has just vouched.
type Person struct {
	access.Login
	Name string
	// Role is empty if no rule gives them one, and WhyNot then says why.
	Role   access.Role
	WhyNot string
}

// Begin returns the provider's page, which will send the browser on to the callback.
func (p *Provider) Begin(ctx context.Context, callback string) (page string, attempt Attempt, err error) {
	attempt = Attempt{Callback: callback, State: rand.Text(), Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier()}
	err = p.call(ctx, func(_ context.Context, provider *oidc.Provider) error {
		page = p.flow(provider, attempt).AuthCodeURL(attempt.State, oidc.Nonce(attempt.Nonce), oauth2.S256ChallengeOption(attempt.Verifier))
		return nil
	})
	return page, attempt, err
}

// Finish trades the callback's code for a person. The caller has checked the state.
func (p *Provider) Finish(ctx context.Context, attempt Attempt, code string) (person Person, err error) {
	err = p.call(ctx, func(ctx context.Context, provider *oidc.Provider) error {
		token, err := p.flow(provider, attempt).Exchange(ctx, code, oauth2.VerifierOption(attempt.Verifier))
		if refusal, refused := errors.AsType[*oauth2.RetrieveError](err); refused {
			return refusalOf(refusal)
		} else if err != nil {
			return unreachable(err)
		}
		signed, _ := token.Extra("id_token").(string)
		id, err := provider.Verifier(&oidc.Config{ClientID: p.config.ClientID, Now: p.clock}).Verify(ctx, signed)
		if err != nil {
			return api.Errorf(http.StatusForbidden, "the provider's ID token is not valid: %.300v", err)
		}
		if id.Nonce != attempt.Nonce || id.Subject == "" {
			return api.Errorf(http.StatusForbidden, "the provider's ID token is not for this sign-in; try again")
		}
		who, err := p.claimsOf(ctx, provider, id, token)
		if err != nil {
			return unreachable(err)
		}
		if who.verified && isGoogle(p.config.Issuer) && !p.rules.googleVouchesFor(who) {
			who.verified, who.unmanaged = false, true
		}
		person = Person{Login: access.Login{Issuer: p.config.Issuer, Subject: id.Subject}, Name: who.name()}
		person.Role, person.WhyNot = p.rules.roleOf(who)
		return nil
	})
	return person, err
}

// claimsOf also asks the userinfo endpoint if the ID token lacks what a rule needs, as the standard lets it.
func (p *Provider) claimsOf(ctx context.Context, provider *oidc.Provider, id *oidc.IDToken, token *oauth2.Token) (claims, error) {
	var inToken, inInfo map[string]json.RawMessage
	if err := id.Claims(&inToken); err != nil {
		return claims{}, err
	}
	groupsClaim := cmp.Or(p.config.GroupsClaim, "groups")
	who := claimsIn(inToken, groupsClaim)
	lacking := p.rules.needEmail() && who.email == "" || p.rules.needGroups() && who.groups == nil
	if !lacking || provider.UserInfoEndpoint() == "" {
		return who, nil
	}
	info, err := provider.UserInfo(ctx, oauth2.StaticTokenSource(token))
	if err != nil {
		return who, err
	}
	if info.Subject != id.Subject {
		return who, errors.New("its userinfo is about someone else")
	}
	err = info.Claims(&inInfo)
	return who.or(claimsIn(inInfo, groupsClaim)), err
}

// call discovers the provider if no call has yet. A failure is not kept.
func (p *Provider) call(ctx context.Context, do func(context.Context, *oidc.Provider) error) error {
	select {
	case p.calls <- struct{}{}:
		defer func() { <-p.calls }()
	default:
		return unreachable(fmt.Errorf("%d sign-ins are waiting for it", maxCalls))
	}
	ctx, cancel := context.WithTimeout(oidc.ClientContext(ctx, p.client), timeout)
	defer cancel()
	if p.discovered.Load() == nil {
		provider, err := oidc.NewProvider(ctx, p.config.Issuer)
		if err != nil {
			return unreachable(err)
		}
		p.discovered.Store(provider)
	}
	return do(ctx, p.discovered.Load())
}

func (p *Provider) flow(provider *oidc.Provider, attempt Attempt) *oauth2.Config {
	scopes := slices.DeleteFunc(slices.Clone(p.config.Scopes), func(scope string) bool { return scope == oidc.ScopeOpenID })
	if len(p.config.Scopes) == 0 {
		var offered struct {
			Scopes []string `json:"scopes_supported"`
		}
		// Some providers name groups only under this scope, and others refuse it.
		if scopes = []string{"email", "profile"}; p.rules.needGroups() && provider.Claims(&offered) == nil && slices.Contains(offered.Scopes, "groups") {
			scopes = append(scopes, "groups")
		}
	}
	return &oauth2.Config{
		ClientID: p.config.ClientID, ClientSecret: p.config.ClientSecret, Endpoint: provider.Endpoint(), RedirectURL: attempt.Callback,
		Scopes: append([]string{oidc.ScopeOpenID}, scopes...),
	}
}

// refusalOf leaves out the provider's own words, which may quote the client's secret.
func refusalOf(refusal *oauth2.RetrieveError) error {
	if refusal.Response.StatusCode >= http.StatusInternalServerError {
		return unreachable(errors.New(refusal.Response.Status))
	}
	return api.Errorf(http.StatusForbidden, "the provider refused to finish the sign-in, with %.60q", cmp.Or(refusal.ErrorCode, refusal.Response.Status))
}

func unreachable(cause error) error {
	return api.Errorf(http.StatusServiceUnavailable, "the sign-in provider cannot be used now: %.300v", cause)
}
