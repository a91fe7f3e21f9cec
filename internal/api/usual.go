package api

import (
	"reflect"
	"strconv"
	"time"

	"shortring/internal/quickjson"
)

// This file reads the usual request for a link and the usual row of an import, and writes the usual link, without
// reflection. Those have no options, and their text needs no escapes. The results are exactly those of encoding/json,
// which must take all other cases.

// maxUsualBytes limits a usual request. An item of an array takes at least three bytes, so such a request cannot have
// more items than CheckBody allows.
const maxUsualBytes = 3 * maxElements

// ReadUsualNewLink decodes a request for a link, which need not have passed CheckBody. It returns false if the request
// is not a usual one, or is not valid.
func ReadUsualNewLink(body []byte) (request NewLink, ok bool) {
	if len(body) > maxUsualBytes {
		return NewLink{}, false
	}
	fields := quickjson.NewReader(body)
	for name, more := fields.Next(); more; name, more = fields.Next() {
		switch string(name) {
		case "long_url":
			request.LongURL = fields.String()
		case "url":
			request.URL = fields.String()
		case "custom_alias":
			request.CustomAlias = fields.String()
		case "alias":
			request.Alias = fields.String()
		case "domain":
			request.Domain = fields.String()
		case "expires_at":
			request.ExpiresAt = fields.String()
		case "title":
			request.Title = fields.String()
		case "tags":
			request.Tags = fields.Strings()
		case "notes":
			request.Notes = fields.String()
		case "team":
			request.Team = fields.String()
		default:
			return NewLink{}, false
		}
	}
	return request, fields.End()
}

// ReadUsualLinkData is ReadUsualNewLink for a row of an import.
func ReadUsualLinkData(body []byte) (row LinkData, ok bool) {
	if len(body) > maxUsualBytes {
		return LinkData{}, false
	}
	fields := quickjson.NewReader(body)
	for name, more := fields.Next(); more; name, more = fields.Next() {
		switch string(name) {
		case "key":
			row.Key = fields.String()
		case "domain":
			row.Domain = fields.String()
		case "long_url":
			row.LongURL = fields.String()
		case "title":
			row.Title = fields.String()
		case "tags":
			row.Tags = fields.Strings()
		case "notes":
			row.Notes = fields.String()
		case "state":
			row.State = fields.String()
		case "owner":
			row.Owner = fields.String()
		case "team":
			row.Team = fields.String()
		case "created_at":
			row.CreatedAt = fields.Time()
		case "expires_at":
			row.ExpiresAt = fields.Time()
		case "clicks":
			row.Clicks = int64(fields.Uint())
		case "row_id":
			row.RowID = fields.String()
		default:
			return LinkData{}, false
		}
	}
	return row, fields.End()
}

// AppendUsual appends the link as JSON. It returns false if the link is not a usual one, and the buffer is then of no
// use.
func (l *Link) AppendUsual(buffer []byte) (_ []byte, ok bool) {
	if len(l.FurtherKeys) > 0 || !reflect.ValueOf(&l.ShownOptions).Elem().IsZero() {
		return nil, false
	}
	fields := quickjson.NewWriter(buffer)
	fields.String("key", l.Key)
	fields.String("domain", l.Domain)
	fields.String("short_url", l.ShortURL)
	fields.String("long_url", l.LongURL)
	fields.String("state", l.State)
	fields.Bool("expired", l.Expired)
	fields.String("title", l.Title)
	fields.Strings("tags", l.Tags)
	fields.String("notes", l.Notes)
	fields.String("owner", l.Owner)
	fields.String("owner_name", l.OwnerName)
	fields.String("updated_by", l.UpdatedBy)
	fields.String("updated_by_name", l.UpdatedByName)
	fields.String("team", l.Team)
	fields.String("team_id", l.TeamID)
	fields.Time("created_at", l.CreatedAt)
	fields.Time("updated_at", l.UpdatedAt)
	writeTimeOrNull(&fields, "expires_at", l.ExpiresAt)
	fields.Uint("revision", l.Revision)
	if l.Clicks == nil {
		fields.Null("clicks")
	} else {
		fields.Int("clicks", *l.Clicks)
	}
	writeTimeOrNull(&fields, "last_click_at", l.LastClickAt)
	fields.String("analytics", l.Analytics)
	fields.Bool("taken_down", l.TakenDown)
	fields.Bool("unguessable", l.Unguessable)
	fields.Bool("password_protected", l.PasswordProtected)
	return fields.End()
}

// AppendUsual appends the result as JSON. It returns false unless the result is a usual link, and the buffer is then of
// no use.
func (r *BulkResult) AppendUsual(buffer []byte) (_ []byte, ok bool) {
	if r.Link == nil || r.Error != nil {
		return nil, false
	}
	buffer = append(buffer, `{"status":`...)
	buffer = strconv.AppendInt(buffer, int64(r.Status), 10)
	buffer = append(buffer, `,"link":`...)
	buffer, ok = r.Link.AppendUsual(buffer)
	return append(buffer, '}'), ok
}

func writeTimeOrNull(fields *quickjson.Writer, name string, value *time.Time) {
	if value == nil {
		fields.Null(name)
	} else {
		fields.Time(name, *value)
	}
}
