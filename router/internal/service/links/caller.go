package links

import (
	"cmp"
	"net/http"
	"strings"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/internal/wire"
	"shortring/router/internal/policy/hosts"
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
	if err == nil && !c.User.MayUse(domain.Label) {
		err = api.FieldErrorf(http.StatusForbidden, "domain", "must be one of yours: %s", strings.Join(c.Site.domains.Names(c.User.Domains), ", "))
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

func (c Caller) maySee(record link.Record) error {
	if c.User.Role == access.Author && record.Owner != c.User.ID {
		return api.Errorf(http.StatusForbidden, "the link %s is someone else's, and an author has only their own", quoted(record.Key))
	}
	return nil
}

func (c Caller) mayWrite() error {
	if c.User.Role == access.Viewer {
		return api.Errorf(http.StatusForbidden, "a viewer may read links, but not make or change them")
	}
	return nil
}
