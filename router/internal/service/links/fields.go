package links

import (
	"errors"
	"net/http"
	"strings"
	"time"

	"shortring/internal/api"
	"shortring/internal/link"
)

// setFields checks the fields that are given, and sets them in the record.
func (s *Service) setFields(caller Caller, record *link.Record, now time.Time, fields api.LinkEdit) (err error) {
	urlField, url := "long_url", fields.LongURL
	if !url.Given {
		urlField, url = "url", fields.URL
	} else if fields.URL.Given && fields.URL.Value != url.Value {
		return differ("url", "long_url")
	}
	if url.Given {
		if record.URL, err = s.ParseDestination(caller, url.Value); err != nil {
			return api.Invalid(urlField, err)
		}
	}
	if fields.ExpiresAt.Given {
		if record.Expires = (time.Time{}); strings.TrimSpace(fields.ExpiresAt.Value) != "" {
			if record.Expires, err = link.ParseExpiry(fields.ExpiresAt.Value, now); err != nil {
				return api.Invalid("expires_at", err)
			}
		}
	}
	if fields.Title.Given {
		if record.Title, err = link.ParseTitle(fields.Title.Value); err != nil {
			return api.Invalid("title", err)
		}
	}
	if fields.Tags.Given {
		if record.Tags, err = link.ParseTags(fields.Tags.Value); err != nil {
			return api.Invalid("tags", err)
		}
	}
	return s.setOptions(caller, record, fields.LinkOptions)
}

// ErrLoop refuses a destination that is ours.
var ErrLoop = errors.New("points at this shortener itself")

// ParseDestination is the one way for a URL into a link.
func (s *Service) ParseDestination(caller Caller, typed string) (string, error) {
	destination, err := link.ParseURLOf(typed, s.schemes)
	if err != nil {
		return "", err
	}
	if destination.Host == "" && !link.Web(destination.URL) { // an app's or a mailbox's
		return destination.URL, nil
	}
	if link.Web(destination.URL) && caller.Site.holds(destination) {
		return "", ErrLoop
	}
	return destination.URL, s.screen.Admit(destination.Host)
}

func differ(field, other string) error {
	return api.FieldErrorf(http.StatusBadRequest, field, "is another name for %s, and the two differ", other)
}
