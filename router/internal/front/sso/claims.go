package sso

import (
	"cmp"
	"encoding/json"
	"strings"
)

// claims is what the provider says of someone.
type claims struct {
	email, username string
	verified        bool
	groups          []string
	// hostedDomain is Google's claim "hd": the domain of the organisation that manages the account.
	hostedDomain string
	// unmanaged says that the address is not believed, although Google calls it verified.
	unmanaged bool
}

// claimsIn takes a claim of the wrong type for one that is missing.
func claimsIn(raw map[string]json.RawMessage, groupsClaim string) claims {
	text := func(name string) (value string) {
		_ = json.Unmarshal(raw[name], &value)
		return value
	}
	who := claims{
		email: text("email"), username: cmp.Or(text("preferred_username"), text("name")), hostedDomain: text("hd"),
		verified: string(raw["email_verified"]) == "true" || text("email_verified") == "true", // some providers quote it
	}
	if only := text(groupsClaim); only != "" { // and some give a list of one as that one
		who.groups = []string{only}
	} else if json.Unmarshal(raw[groupsClaim], &who.groups) != nil {
		who.groups = nil
	}
	return who
}

// or fills in what is missing. An address comes with its own verdict, never with another's.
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

// name is never an address that has not been verified.
func (c claims) name() string {
	if c.verified && c.email != "" {
		return c.email
	}
	return c.username
}
