package sso

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
)

// Config describes an OpenID Connect provider. The zero value means that there is no provider.
type Config struct {
	Issuer, ClientID string
	// ClientSecret is empty for a public client.
	ClientSecret string
	// Roles are the rules that give users their roles, such as "group:marketing=editor".
	Roles []string
	// GroupsClaim names the claim that lists a user's groups, and is "groups" by default. A nested claim is named by
	// its path, such as "realm_access.roles".
	GroupsClaim string
	// Scopes are the scopes to request. By default they are email and profile, and also groups if a rule or a team needs
	// it and the provider offers it.
	Scopes []string
}

// Check returns the error that New would return for this configuration.
func (c Config) Check() error {
	_, err := c.rules()
	return err
}

// rules validates the configuration and returns its parsed rules, or nil if no provider is configured.
func (c Config) rules() (all rules, err error) {
	issuer, err := url.Parse(c.Issuer)
	switch {
	case c.Issuer == "" && c.ClientID+c.ClientSecret+c.GroupsClaim == "" && len(c.Roles)+len(c.Scopes) == 0:
		return nil, nil
	case c.Issuer == "":
		return nil, errors.New("the other --oidc flags need --oidc-issuer")
	case err != nil || issuer.Host == "" || issuer.User != nil || issuer.RawQuery+issuer.Fragment != "":
		return nil, errors.New("--oidc-issuer must be a URL with no user, query or fragment, such as https://id.example.com")
	case issuer.Scheme != "https" && (issuer.Scheme != "http" || !loopback(issuer.Hostname())):
		return nil, errors.New("--oidc-issuer must be https, or whoever is on the way could sign in as anyone")
	case c.ClientID == "":
		return nil, errors.New("--oidc-issuer needs --oidc-client-id")
	case len(c.Roles) == 0:
		return nil, errors.New("--oidc-issuer needs an --oidc-role, such as domain:example.com=author, or nobody could sign in")
	}
	for _, text := range c.Roles {
		parsed, err := parseRule(text)
		if err != nil {
			return nil, fmt.Errorf("--oidc-role: %w", err)
		}
		all = append(all, parsed)
	}
	return all, nil
}

func loopback(host string) bool {
	address, _ := netip.ParseAddr(host)
	return host == "localhost" || address.IsLoopback()
}
