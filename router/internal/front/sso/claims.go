package sso

import (
	"cmp"
	"encoding/json"
	"strings"
)

// claims holds what the provider states about a user.
type claims struct {
	email, username string
	verified        bool
	groups          []string
	// hostedDomain is Google's claim "hd": the domain of the organisation that manages the account.
	hostedDomain string
	// unmanaged is true if Google calls the e-mail address verified, but googleVouchesFor does not accept it.
	unmanaged bool
}

// claimsIn decodes the claims of an ID token or a userinfo reply. A claim of the wrong type is treated as missing.
func claimsIn(raw map[string]json.RawMessage, groupsClaim string) claims {
	text := func(name string) (value string) {
		_ = json.Unmarshal(raw[name], &value)
		return value
	}
	who := claims{
		email:        text("email"),
		username:     cmp.Or(text("preferred_username"), text("name")),
		hostedDomain: text("hd"),
		// Some providers send this boolean as a string.
		verified: string(raw["email_verified"]) == "true" || text("email_verified") == "true",
	}
	// Some providers send a single group as a string instead of a list.
	if only := text(groupsClaim); only != "" {
		who.groups = []string{only}
	} else if json.Unmarshal(raw[groupsClaim], &who.groups) != nil {
		who.groups = nil
	}
	return who
}

// or returns the claims with any missing values taken from more. The e-mail address and its verified flag always come
// from the same source, so that one address is never verified by another.
func (c claims) or(more claims) claims {
	if c.email == "" {
		c.email, c.verified = more.email, more.verified
		c.hostedDomain = cmp.Or(c.hostedDomain, more.hostedDomain)
	}
	if len(c.groups) == 0 {
		c.groups = more.groups
	}
	c.username = cmp.Or(c.username, more.username)
	return c
}

// emailDomain returns what follows the last "@" of the address, in lower case, or "".
func (c claims) emailDomain() string {
	at := strings.LastIndexByte(c.email, '@')
	if at < 0 {
		return ""
	}
	return lower(c.email[at+1:])
}

// name returns the user's e-mail address if it is verified, and otherwise the username.
func (c claims) name() string {
	if c.verified && c.email != "" {
		return c.email
	}
	return c.username
}
