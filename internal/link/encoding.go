package link

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"shortring/internal/jsonrest"
)

// Encode returns the record's stored form.
func (r Record) Encode() ([]byte, error) {
	data, usual := encodeUsual(&r)
	if usual {
		return data, nil
	}
	return encodeAny(r)
}

// encodeAny is Encode for every kind of record.
func encodeAny(r Record) ([]byte, error) {
	out := bytes.NewBuffer(make([]byte, 0, len(r.URL)+256))
	if !r.Tombstone() {
		if strings.Contains(r.URL, "\n") {
			return nil, fmt.Errorf("encode record %q: its URL holds a line break", r.Key)
		}
		out.WriteString(r.URL)
		r.URL = ""
	}
	out.WriteByte('\n')
	firstLine := out.Len()
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(&r); err != nil {
		return nil, fmt.Errorf("encode record %q: %w", r.Key, err)
	}
	data := bytes.TrimSuffix(out.Bytes(), []byte("\n"))
	if r.Unknown.IsZero() {
		return data, nil
	}
	fields, err := r.Unknown.AddTo(data[firstLine:])
	if err != nil {
		return nil, fmt.Errorf("encode record %q: %w", r.Key, err)
	}
	return slices.Concat(data[:firstLine], fields), nil
}

// Decode reads the stored form of a key's record.
func Decode(key string, data []byte) (Record, error) {
	record := Record{Key: key}
	if decodeUsual(data, &record) {
		return record, nil
	}
	return decodeAny(key, data)
}

// decodeAny is Decode for every kind of record.
func decodeAny(key string, data []byte) (Record, error) {
	firstLine, rest, _ := bytes.Cut(data, []byte("\n"))
	record := Record{Key: key, URL: string(firstLine)}
	unknown, err := jsonrest.Unmarshal(rest, &record)
	record.Unknown = unknown
	if err == nil {
		err = record.Check()
	}
	if err != nil {
		return Record{}, fmt.Errorf("decode record %q: %w", key, err)
	}
	return record, nil
}

// Check returns an error if the record lacks what every stored record has. Decode refuses such a record.
func (r Record) Check() error {
	if r.Revision == 0 || !slices.Contains([]State{Active, Disabled, Deleted, Erased, Pointer}, r.State) {
		return errors.New("no revision, or an unknown state")
	}
	return nil
}

// DecodeForVisit is a quicker Decode for a caller that only answers a visit. It may leave out every field that Plan,
// StateForVisits and Expired do not need, so its result must never be written back.
func DecodeForVisit(key string, data []byte) (Record, error) {
	if url, ok := plainURL(data); ok {
		return Record{Key: key, URL: string(url), State: Active}, nil
	}
	return Decode(key, data)
}

// plainURL returns the destination of the usual record, an active link with no expiry and no options. It does not parse
// the JSON, which would be a tenth of the cost of a cache miss. It relies on Encode writing the revision first and the
// state second. A record in any other form is not recognised, and is then decoded in full.
func plainURL(data []byte) (url []byte, ok bool) {
	url, fields, _ := bytes.Cut(data, []byte("\n"))
	fields, startsWithRevision := bytes.CutPrefix(fields, []byte(`{"rev":`))
	rest := bytes.TrimLeft(fields, "0123456789")
	hasRevision := startsWithRevision && len(rest) < len(fields) && fields[0] != '0'
	return url, hasRevision && bytes.HasPrefix(rest, []byte(`,"state":"active"`)) &&
		!bytes.Contains(rest, []byte(`"expires"`)) && !bytes.Contains(rest, []byte(`"options"`))
}
