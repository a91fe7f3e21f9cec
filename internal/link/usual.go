package link

import (
	"bytes"
	"strings"

	"shortring/internal/quickjson"
)

// This file encodes and decodes the usual record without reflection. That is an active link with no options, whose text
// needs no escapes in JSON. The results are exactly those of encodeAny and decodeAny, which take every other record.

// usualFieldBytes is about what the JSON of a usual record takes, apart from its title, its tags and its notes.
const usualFieldBytes = 128

// encodeUsual returns the stored form of a record, or false if the record is not a usual one.
func encodeUsual(r *Record) (data []byte, ok bool) {
	hasRareFields := r.StateBefore != "" || r.TakenDown != "" || r.Swept || r.Spent != 0 || r.Spends != 0 ||
		len(r.Spenders) > 0 || len(r.Content) > 0 || !r.Unknown.IsZero() || !r.Options.IsZero() || r.Lineage != (Lineage{}) ||
		len(r.FurtherKeys) > 0 || r.PointsTo != "" || r.TargetReclaimedAt != 0
	if r.State != Active || hasRareFields || strings.Contains(r.URL, "\n") {
		return nil, false
	}
	data = make([]byte, 0, len(r.URL)+len(r.Title)+len(r.Notes)+usualFieldBytes)
	data = append(data, r.URL...)
	data = append(data, '\n')
	fields := quickjson.NewWriter(data)
	fields.Uint("rev", r.Revision)
	fields.String("state", string(Active))
	if r.Owner != "" {
		fields.String("owner", r.Owner)
	}
	if r.Team != "" {
		fields.String("team", r.Team)
	}
	if r.Editor != "" {
		fields.String("editor", r.Editor)
	}
	if r.Request != 0 {
		var digits [16]byte
		fields.String("request", string(r.Request.appendTo(digits[:0])))
	}
	if !r.Created.IsZero() {
		fields.Time("created", r.Created)
	}
	if !r.Updated.IsZero() {
		fields.Time("updated", r.Updated)
	}
	if !r.Expires.IsZero() {
		fields.Time("expires", r.Expires)
	}
	if r.Title != "" {
		fields.String("title", r.Title)
	}
	if len(r.Tags) > 0 {
		fields.Strings("tags", r.Tags)
	}
	if r.Notes != "" {
		fields.String("notes", r.Notes)
	}
	if r.Clicks != 0 {
		fields.Int("clicks", r.Clicks)
	}
	return fields.End()
}

// decodeUsual fills an empty record from its stored form. It returns false if the record is not a usual one, and the
// record is then of no use.
func decodeUsual(data []byte, r *Record) (ok bool) {
	url, rest, _ := bytes.Cut(data, []byte("\n"))
	fields := quickjson.NewReader(rest)
	for name, more := fields.Next(); more; name, more = fields.Next() {
		switch string(name) {
		case "rev":
			r.Revision = fields.Uint()
		case "state":
			if string(fields.Text()) != string(Active) {
				return false
			}
			r.State = Active
		case "owner":
			r.Owner = fields.String()
		case "team":
			r.Team = fields.String()
		case "editor":
			r.Editor = fields.String()
		case "request":
			if r.Request.UnmarshalText(fields.Text()) != nil {
				return false
			}
		case "created":
			r.Created = fields.Time()
		case "updated":
			r.Updated = fields.Time()
		case "expires":
			r.Expires = fields.Time()
		case "title":
			r.Title = fields.String()
		case "tags":
			r.Tags = fields.Strings()
		case "notes":
			r.Notes = fields.String()
		case "clicks":
			r.Clicks = int64(fields.Uint())
		default:
			return false
		}
	}
	r.URL = string(url)
	return fields.End() && r.Revision > 0 && r.State == Active
}
