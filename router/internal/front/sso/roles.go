package sso

import (
	"fmt"
	"slices"
	"strings"

	"shortring/internal/access"
)

// rule gives a role to the users who are in a group, have an e-mail address, or have an address in a domain.
type rule struct {
	kind, value string
	role        access.Role
}

// parseRule parses a rule of the form KIND:VALUE=ROLE. It splits at the last "=", because the name of a group from a
// directory such as LDAP contains "=" too.
func parseRule(text string) (rule, error) {
	kind, rest, _ := strings.Cut(text, ":")
	at := strings.LastIndexByte(rest, '=')
	r := rule{
		kind:  lower(strings.TrimSpace(kind)),
		value: strings.TrimSpace(rest[:max(0, at)]),
		role:  access.Role(lower(strings.TrimSpace(rest[at+1:]))),
	}
	if r.kind == "domain" {
		r.value = strings.TrimPrefix(r.value, "@")
	}
	switch {
	case r.value == "" || !slices.Contains([]string{"group", "domain", "email"}, r.kind):
		return r, fmt.Errorf("%q is not group:NAME=ROLE, domain:HOST=ROLE or email:ADDRESS=ROLE", text)
	case !slices.Contains(access.Roles, r.role):
		return r, fmt.Errorf("%q must end in admin, editor, contributor, author or viewer", text)
	case r.kind == "email" && !strings.Contains(r.value, "@"):
		return r, fmt.Errorf("%q has no e-mail address; for all of a domain, use domain:HOST=ROLE", text)
	case r.kind == "domain" && strings.ContainsAny(r.value, "@*/ "):
		return r, fmt.Errorf("%q must name one whole domain, such as example.com", text)
	}
	return r, nil
}

// lower converts only ASCII letters to lower case. Unicode's mapping would turn the Kelvin sign into "k", and so let a
// different address match a rule.
func lower(text string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, text)
}

func (r rule) matches(who claims) bool {
	switch {
	case r.kind == "group":
		return slices.Contains(who.groups, r.value)
	case !who.verified:
		return false
	case r.kind == "domain":
		return who.emailDomain() == lower(r.value)
	}
	return lower(who.email) == lower(r.value)
}

type rules []rule

func (all rules) needGroups() bool {
	return slices.ContainsFunc(all, func(r rule) bool { return r.kind == "group" })
}

func (all rules) needEmail() bool {
	return slices.ContainsFunc(all, func(r rule) bool { return r.kind != "group" })
}

// roleOf returns the highest role that any rule gives the user, or "" if no rule matches.
//
// It returns an error instead if a claim is unknown, and a rule on that claim could give a higher role. Going on with
// the lower role would demote the user, and going on with no role would revoke their tokens.
func (all rules) roleOf(who claims) (access.Role, error) {
	var role access.Role
	for _, r := range all {
		if r.matches(who) && r.role.Outranks(role) {
			role = r.role
		}
	}
	for _, r := range all {
		unknown := who.addressUnknown
		if r.kind == "group" {
			unknown = who.groupsUnknown
		}
		if unknown != nil && r.role.Outranks(role) {
			return "", unknown
		}
	}
	return role, nil
}

// whyNoRole explains to a user why no rule matches them.
func (all rules) whyNoRole(who claims, groupsClaim string) string {
	var reasons []string
	switch {
	case !all.needEmail():
	case who.email == "":
		reasons = append(reasons, "the provider gave no e-mail address")
	case who.unmanaged && who.hostedDomain == "":
		reasons = append(reasons, fmt.Sprintf(
			`%.200q is a personal Google account, with no claim "hd", and not one that your organisation manages`,
			who.email))
	case who.unmanaged:
		reasons = append(reasons, fmt.Sprintf(
			`Google's claim "hd" says that %.200q is managed by %.200q, which no rule names`,
			who.email, who.hostedDomain))
	case !who.verificationStated:
		reasons = append(reasons, fmt.Sprintf(
			`the provider has not verified %.200q (it sent no claim "email_verified" for that address)`, who.email))
	case !who.verified:
		reasons = append(reasons, fmt.Sprintf("the provider has not verified %.200q", who.email))
	default:
		reasons = append(reasons, fmt.Sprintf("no rule covers %.200q", who.email))
	}
	switch {
	case !all.needGroups():
	case !who.listed:
		reasons = append(reasons, fmt.Sprintf("the provider named no groups (it sent no claim %q)", groupsClaim))
	case len(who.groups) == 0:
		reasons = append(reasons, "the provider named no groups")
	default:
		reasons = append(reasons, fmt.Sprintf("no rule covers your groups (%.300s)", strings.Join(who.groups, ", ")))
	}
	return strings.Join(reasons, ", and ")
}
