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

// Caller is who asks, and at which address they reached us.
type Caller struct {
	User access.User
	Site Site
	// Domain is the one that the call is about, as it was typed. With none a key is on the default one, and a list has all.
	Domain string
}

// On returns the caller asking about a domain, if one is given.
func (c Caller) On(domain string) Caller {
	c.Domain = cmp.Or(strings.TrimSpace(domain), c.Domain)
	return c
}

// domain returns the one that the call is about, if the caller has it.
func (c Caller) domain() (*hosts.Domain, error) {
	domain, err := c.Site.Domain(c.Domain)
	if err == nil && !access.May(c.User, access.UseDomain, access.Domain(domain.Label)) {
		err = c.refuseDomain()
	}
	return domain, err
}

// labelForNew returns that of the domain on which the caller would make a link.
func (c Caller) labelForNew() (string, error) {
	domain, err := c.domain()
	if err != nil {
		return "", err
	}
	if domain.Removed {
		return "", api.FieldErrorf(http.StatusBadRequest, "domain", "%s has been removed", domain.Name)
	}
	return domain.Label, nil
}

// locate gives each key, as it was typed, a record that has only its stored key.
func (c Caller) locate(typed ...string) []wire.Answer {
	answers := make([]wire.Answer, len(typed))
	domain, domainErr := c.domain()
	for i := range answers {
		if answers[i].Err = domainErr; domainErr != nil {
			continue
		}
		var err error
		if answers[i].Record.Key, err = link.ParseKeyOn(typed[i], domain.Label); err != nil {
			answers[i].Err = api.FieldErrorf(http.StatusNotFound, "key", "%v, so no link has it", err)
		}
	}
	return answers
}

func (c Caller) refuseDomain() error {
	names := strings.Join(c.Site.domains.Names(c.User.Domains), ", ")
	return api.FieldErrorf(http.StatusForbidden, "domain", "must be one of yours: %s", names)
}

// check returns nil if the caller may do the action to a link, and otherwise the problem that answers the call.
func (c Caller) check(action access.Action, record *link.Record) error {
	err := access.Can(c.User, action, access.Link(record))
	refusal, refused := errors.AsType[*access.Refusal](err)
	switch {
	case refused && refusal.Reason == access.OtherDomain:
		return c.refuseDomain()
	case refused && refusal.Reason == access.OtherOwner:
		return api.Errorf(http.StatusForbidden,
			"the link %s is someone else's, and an author has only their own", quoted(record.Key))
	}
	return permit.Explain(err)
}

// checkOwn refuses a caller who may not do the action even to a link of their own, before any link is read.
func (c Caller) checkOwn(action access.Action) error {
	return permit.Check(c.User, action, access.OwnedBy(c.User.ID))
}

// may reports whether the caller may do the action to the thing.
func (c Caller) may(action access.Action, thing access.Thing) bool {
	return access.May(c.User, action, thing)
}
