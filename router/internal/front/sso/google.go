package sso

import (
	"net/url"
	"slices"
	"strings"
)

const googleHost = "accounts.google.com"

// gmailDomains are the domains of Google's own mailboxes, whose accounts belong to no organisation.
var gmailDomains = []string{"gmail.com", "googlemail.com"}

// isGoogle reports whether the issuer is Google. Pass the configured issuer rather than a token's "iss" claim, because
// Google spells that claim in two ways.
func isGoogle(issuer string) bool {
	parsed, err := url.Parse(issuer)
	return err == nil && lower(strings.TrimSuffix(parsed.Hostname(), ".")) == googleHost
}

// googleVouchesFor reports whether a Google account is known to own its address today.
//
// Anyone can register a personal account with a company's address. Google calls that address verified for ever,
// also after its owner has left the company. Only the claim "hd" says that an organisation manages the account.
// An organisation may have several domains, so "hd" may also be another domain that the operator has a rule for.
func (all rules) googleVouchesFor(who claims) bool {
	domain := who.emailDomain()
	organisation := lower(who.hostedDomain)
	if slices.Contains(gmailDomains, domain) {
		return true
	}
	if organisation == "" {
		return false
	}
	return organisation == domain || slices.ContainsFunc(all, func(r rule) bool {
		return r.kind == "domain" && lower(r.value) == organisation
	})
}
