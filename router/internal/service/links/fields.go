package links

import (
	"errors"
	"net/http"
	"strings"
	"time"

	"shortring/internal/api"
	"shortring/internal/link"
)

// setFields validates the fields that are given, and sets them in the record.
func (s *Service) setFields(caller Caller, record *link.Record, now time.Time, fields api.LinkEdit) (err error) {
	urlField := "long_url"
	url := fields.LongURL
	if !url.Given {
		urlField = "url"
		url = fields.URL
	} else if fields.URL.Given && fields.URL.Value != url.Value {
		return mismatchError("url", "long_url")
	}
	if url.Given {
		if record.URL, err = s.ParseDestination(caller, url.Value); err != nil {
			return api.Invalid(urlField, err)
		}
	}
	if fields.ExpiresAt.Given {
		record.Expires = time.Time{}
		if strings.TrimSpace(fields.ExpiresAt.Value) != "" {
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
	if fields.Notes.Given {
		if record.Notes, err = link.ParseNotes(fields.Notes.Value); err != nil {
			return api.Invalid("notes", err)
		}
	}
	return s.setOptions(caller, record, fields.LinkOptions)
}

// ErrLoop is the error for a destination that points back at this shortener.
var ErrLoop = errors.New("points at this shortener itself")

// ParseDestination validates a URL that visitors will be sent to, and returns it in the form to store. It refuses a URL
// that points back at this shortener or at a blocked host. Every URL in a link must pass through this function.
func (s *Service) ParseDestination(caller Caller, typed string) (string, error) {
	destination, err := link.ParseURLOf(typed, s.schemes)
	if err != nil {
		return "", err
	}
	// A URL for an app or a mailbox may have no host to check.
	if destination.Host == "" && !link.Web(destination.URL) {
		return destination.URL, nil
	}
	if link.Web(destination.URL) && caller.Site.contains(destination) {
		return "", ErrLoop
	}
	return destination.URL, s.screen.Admit(destination.Host)
}

// mismatchError returns the error for a request that gives different values under two names of the same field.
func mismatchError(field, other string) error {
	return api.FieldErrorf(http.StatusBadRequest, field, "is another name for %s, and the two differ", other)
}
