package links

import (
	"net/http"
	"strings"
	"time"

	"shortring/internal/api"
	"shortring/internal/link"
)

// setFields checks the fields that are given, and sets them in the record.
func (c Caller) setFields(record *link.Record, now time.Time, fields api.LinkEdit) (err error) {
	urlField, url := "long_url", fields.LongURL
	if !url.Given {
		urlField, url = "url", fields.URL
	} else if fields.URL.Given && fields.URL.Value != url.Value {
		return differ("url", "long_url")
	}
	if url.Given {
		if record.URL, err = c.Site.parseDestination(url.Value); err != nil {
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
	if fields.Analytics.Given {
		record.Options.Analytics, err = link.ParseAnalytics(fields.Analytics.Value)
	}
	return api.Invalid("analytics", err)
}

func differ(field, other string) error {
	return api.FieldErrorf(http.StatusBadRequest, field, "is another name for %s, and the two differ", other)
}
