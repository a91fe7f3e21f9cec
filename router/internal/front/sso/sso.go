// Package sso signs users in through an OpenID Connect provider, and gives them a role by the operator's rules.
//
// The package stores nothing about a sign-in in progress, so one router can finish a sign-in that another began. The
// provider is first called when someone signs in, so a provider that is down affects nothing else.
package sso

import (
	"cmp"
	"context"
	"crypto/rand"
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
	// timeout limits the total time of the calls that one request makes to the provider.
	timeout = 8 * time.Second
	// maxCalls is how many requests may wait for the provider.
	maxCalls = 32
	// maxReplyBytes limits a reply from the provider. It is the limit that x/oauth2 has for the reply with the tokens.
	maxReplyBytes = 1 << 20
)

// Provider is a client of the configured OpenID Connect provider. It is safe for concurrent use.
type Provider struct {
	config     Config
	rules      rules
	clock      link.Clock
	client     *http.Client
	calls      chan struct{}
	discovered atomic.Pointer[oidc.Provider]
}

// New validates the configuration and returns a Provider. It returns nil and no error if no provider is configured.
func New(config Config, clock link.Clock) (*Provider, error) {
	all, err := config.rules()
	if all == nil {
		return nil, err
	}
	config.GroupsClaim = cmp.Or(config.GroupsClaim, defaultGroupsClaim)
	return &Provider{
		config: config, rules: all, clock: clock,
		client: &http.Client{Timeout: timeout, Transport: boundedTransport{}}, calls: make(chan struct{}, maxCalls),
	}, nil
}

// boundedTransport is the default transport with a limit of maxReplyBytes, because go-oidc reads replies without one.
type boundedTransport struct{}

func (boundedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := http.DefaultTransport.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxReplyBytes)
	}
	return response, err
}

// Attempt is the state of a sign-in in progress. The caller must give it only to the browser that began the sign-in, in
// a form that the browser cannot read.
type Attempt struct {
	Callback string `json:"callback"`
	State    string `json:"state"`
	Nonce    string `json:"nonce"`
	Verifier string `json:"verifier"`
	// WantsGroups says that the person's groups matter, to a rule or to a team.
	WantsGroups bool `json:"wants_groups,omitempty"`
}

// Person is a user whom the provider has just authenticated.
type Person struct {
	access.Login
	Name string
	// Role is empty if no rule gives the user a role. WhyNot then holds the explanation.
	Role   access.Role
	WhyNot string
	// Groups holds the groups that the provider has named. It may have left some out.
	Groups []string
}

// Begin starts a sign-in. It returns the URL of the provider's sign-in page, which later redirects the browser to the
// callback URL. teamsHaveGroups says that the person's groups are needed even if no rule asks for them.
func (p *Provider) Begin(ctx context.Context, callback string, teamsHaveGroups bool) (page string, attempt Attempt, err error) {
	attempt = Attempt{Callback: callback, State: rand.Text(), Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier()}
	attempt.WantsGroups = teamsHaveGroups || p.rules.needGroups()
	err = p.call(ctx, func(_ context.Context, provider *oidc.Provider) error {
		page = p.oauthConfig(provider, attempt).AuthCodeURL(
			attempt.State, oidc.Nonce(attempt.Nonce), oauth2.S256ChallengeOption(attempt.Verifier))
		return nil
	})
	return page, attempt, err
}

// Finish exchanges the authorization code that the callback received for the user's identity and role. The caller must
// already have checked the callback's state against the attempt.
//
// If the role depends on a claim that could not be learned, Finish returns an error, and never a Person with a lower
// role or none. After an error the caller must leave the user's role, tokens and sessions as they are.
func (p *Provider) Finish(ctx context.Context, attempt Attempt, code string) (person Person, err error) {
	err = p.call(ctx, func(ctx context.Context, provider *oidc.Provider) error {
		token, err := p.oauthConfig(provider, attempt).Exchange(ctx, code, oauth2.VerifierOption(attempt.Verifier))
		if refusal, refused := errors.AsType[*oauth2.RetrieveError](err); refused {
			return refusalOf(refusal)
		}
		if err != nil {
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
		who, err := p.claimsOf(ctx, provider, id, token, attempt.WantsGroups)
		if err != nil {
			return unreachable(err)
		}
		person, err = p.personOf(id.Subject, who)
		return err
	})
	return person, err
}

// personOf applies the rules to a user's claims.
func (p *Provider) personOf(subject string, who claims) (Person, error) {
	if who.verified && isGoogle(p.config.Issuer) && !p.rules.googleVouchesFor(who) {
		who.verified = false
		who.unmanaged = true
	}
	role, err := p.rules.roleOf(who)
	if err != nil {
		return Person{}, err
	}
	person := Person{Login: access.Login{Issuer: p.config.Issuer, Subject: subject}, Name: who.name(), Role: role, Groups: who.groups}
	if role == "" {
		person.WhyNot = p.rules.whyNoRole(who, p.config.GroupsClaim)
	}
	return person, nil
}

// claimsOf returns the user's claims. The standard lets a provider leave claims out of the ID token, so if the token
// lacks a name or a claim that is needed, claimsOf also asks the userinfo endpoint. If that call fails, the claims
// that the token lacks are marked as unknown.
func (p *Provider) claimsOf(
	ctx context.Context, provider *oidc.Provider, id *oidc.IDToken, token *oauth2.Token, wantsGroups bool,
) (claims, error) {
	var inToken, inInfo rawClaims
	if err := id.Claims(&inToken); err != nil {
		return claims{}, err
	}
	who := claimsIn(inToken, p.config.GroupsClaim)
	lacking := who.name() == "" ||
		p.rules.needEmail() && !who.verificationStated ||
		wantsGroups && !who.complete()
	if !lacking || provider.UserInfoEndpoint() == "" {
		return who, nil
	}
	info, err := provider.UserInfo(ctx, oauth2.StaticTokenSource(token))
	if err != nil {
		return who.withoutUserinfo(userinfoFailure(err, token)), nil
	}
	if info.Subject != id.Subject {
		return claims{}, errors.New("its userinfo is about someone else")
	}
	if err := info.Claims(&inInfo); err != nil {
		return claims{}, err
	}
	return who.withUserinfo(claimsIn(inInfo, p.config.GroupsClaim)), nil
}

// call runs do within the limits of maxCalls and timeout. It first fetches the provider's discovery document, unless an
// earlier call has done so. A failed discovery is not cached, so the next call tries again.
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
		if mismatch, ok := errors.AsType[*oidc.IssuerMismatchError](err); ok {
			return wrongIssuer(mismatch.Discovered)
		}
		if err != nil {
			return unreachable(err)
		}
		p.discovered.Store(provider)
	}
	return do(ctx, p.discovered.Load())
}

// oauthConfig returns the OAuth 2.0 configuration for one sign-in, including the scopes to request.
func (p *Provider) oauthConfig(provider *oidc.Provider, attempt Attempt) *oauth2.Config {
	scopes := slices.DeleteFunc(slices.Clone(p.config.Scopes), func(scope string) bool { return scope == oidc.ScopeOpenID })
	if len(p.config.Scopes) == 0 {
		var offered struct {
			Scopes []string `json:"scopes_supported"`
		}
		scopes = []string{"email", "profile"}
		// Some providers list a user's groups only if the scope "groups" is requested, and others refuse that scope.
		if attempt.WantsGroups && provider.Claims(&offered) == nil && slices.Contains(offered.Scopes, "groups") {
			scopes = append(scopes, "groups")
		}
	}
	return &oauth2.Config{
		ClientID:     p.config.ClientID,
		ClientSecret: p.config.ClientSecret,
		Endpoint:     provider.Endpoint(),
		RedirectURL:  attempt.Callback,
		Scopes:       append([]string{oidc.ScopeOpenID}, scopes...),
	}
}
