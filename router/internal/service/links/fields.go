package links

import (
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
	if fields.FurtherKeys.Given {
		if record.FurtherKeys, err = parseFurtherKeys(record, fields.FurtherKeys.Value); err != nil {
			return err
		}
	}
	return s.setOptions(caller, record, fields.LinkOptions)
}

// mismatchError returns the error for a request that gives different values under two names of the same field.
func mismatchError(field, other string) error {
	return api.FieldErrorf(http.StatusBadRequest, field, "is another name for %s, and the two differ", other)
}
