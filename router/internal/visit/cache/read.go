package cache

import (
	"bytes"
	"context"

	"shortring/internal/link"
)

// read is wire.Get, but sure to fill in only the URL, the state, the expiry and the options.
func (c *Cache) read(ctx context.Context, key string) (link.Record, error) {
	results, err := c.source.Peek(ctx, []string{key})
	if err != nil {
		return link.Record{}, err
	}
	if results[0].Err != nil {
		return link.Record{}, results[0].Err
	}
	if url, plain := plainURL(results[0].Data); plain {
		return link.Record{URL: string(url), State: link.Active}, nil
	}
	return link.Decode(key, results[0].Data)
}

// plainURL knows the usual record, an active link with no expiry or options, by how
// link.Record.Encode begins it. Parsing its JSON would be a tenth of a miss's cost.
func plainURL(data []byte) (url []byte, plain bool) {
	url, fields, _ := bytes.Cut(data, []byte("\n"))
	fields, hasRevision := bytes.CutPrefix(fields, []byte(`{"rev":`))
	rest := bytes.TrimLeft(fields, "0123456789")
	return url, hasRevision && len(rest) < len(fields) && fields[0] != '0' &&
		bytes.HasPrefix(rest, []byte(`,"state":"active"`)) && !bytes.Contains(rest, []byte(`"expires"`)) && !bytes.Contains(rest, []byte(`"options"`))
}
