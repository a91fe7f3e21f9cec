package links

import (
	"cmp"
	"errors"
	"net/http"
	"strings"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/internal/wire"
	"shortring/router/internal/policy/hosts"
	"shortring/router/internal/policy/permit"
)

// Caller describes the user who makes a call, and the address at which they reached the router.
type Caller struct {
	User access.User
	Site Site
	// Domain is the domain that the call is about, as the user typed it. If it is empty, a key means a link on the
	// default domain, and a list covers all domains.
	Domain string
}

// On returns a copy of the caller whose Domain is the given domain. A blank domain changes nothing.
func (c Caller) On(domain string) Caller {
	c.Domain = cmp.Or(strings.TrimSpace(domain), c.Domain)
	return c
}

// domain returns the domain that the call is about. It fails if the domain is unknown or the caller may not use it.
func (c Caller) domain() (*hosts.Domain, error) {
	domain, err := c.Site.Domain(c.Domain)
	if err == nil && !access.May(c.User, access.UseDomain, access.Domain(domain.Label)) {
		err = c.refuseDomain()
	}
	return domain, err
}

// labelForNew returns the label of the domain on which the caller's new link would be made. It refuses a domain that
// has been removed.
func (c Caller) labelForNew() (string, error) {
	domain, err := c.domain()
	if err != nil {
		return "", err
	}
	if domain.Removed {
		return "", api.FieldErrorf(http.StatusBadRequest, "domain", "%s has been removed", link.DisplayHost(domain.Name))
	}
	return domain.Label, nil
}

// locate turns keys as the user typed them into stored keys on the call's domain. Each answer has either an error, or a
// record in which only Key is set. It does no I/O.
func (c Caller) locate(typed ...string) []wire.Answer {
	answers := make([]wire.Answer, len(typed))
	domain, domainErr := c.domain()
	for i := range answers {
		if domainErr != nil {
			answers[i].Err = domainErr
			continue
		}
		var err error
		if answers[i].Record.Key, err = link.ParseKeyOn(c.KeyOn(domain, typed[i]), domain.Label); err != nil {
			answers[i].Err = api.FieldErrorf(http.StatusNotFound, "key", "%v, so no link has it", err)
		}
	}
	return answers
}

// KeyOn returns the key that the caller means on the call's domain. A caller who names the domain with api.AsVisited
// has split a short URL into its host and its path, so KeyOn takes the base path off what they typed.
func (c Caller) KeyOn(domain *hosts.Domain, typed string) string {
	if !strings.HasPrefix(c.Domain, api.AsVisited) {
		return typed
	}
	return c.Site.BaseOf(domain).KeyIn(typed)
}

func (c Caller) refuseDomain() error {
	names := strings.Join(link.DisplayHosts(c.Site.domains.Names(c.User.Domains)), ", ")
	return api.FieldErrorf(http.StatusForbidden, "domain", "must be one of yours: %s", names)
}

// check returns nil if the caller may do the action to a link, and otherwise the problem to return to the caller.
func (c Caller) check(action access.Action, record *link.Record) error {
	err := access.Can(c.User, action, access.Link(record))
	refusal, refused := errors.AsType[*access.Refusal](err)
	switch {
	case refused && refusal.Reason == access.OtherDomain:
		return c.refuseDomain()
	case refused && refusal.Reason == access.OtherOwner:
		return api.Errorf(http.StatusForbidden,
			"the link %s is someone else's, and you may do that only to your own and your teams'", quoted(record.Key))
	}
	return permit.Explain(err)
}

// checkAny refuses a caller who may do the action to no link at all. It needs no record, so it can run before any link
// is read.
func (c Caller) checkAny(action access.Action) error {
	return permit.CheckAny(c.User, action)
}

// may reports whether the caller may do the action to the thing.
func (c Caller) may(action access.Action, thing access.Thing) bool {
	return access.May(c.User, action, thing)
}
