package main

import (
	"context"
	"errors"
	"fmt"

	"shortring/internal/api"
)

type keysArgument struct {
	Keys []string `arg:"" name:"key" help:"Keys, or whole short links. Put -- before a key that starts with a dash."`
}

// bulkCall makes one API call that changes the links with the given keys.
type bulkCall func(client *api.Client, keys []string) (api.BulkResults, error)

// each runs a bulk call over all the keys, and prints the result for each key. done is the past participle that
// describes a success, such as "deleted". It returns an error if any key failed.
func (a keysArgument) each(client *api.Client, out *output, done string, call bulkCall) error {
	keys := make([]string, len(a.Keys))
	for i, typed := range a.Keys {
		keys[i] = keyArgument{Key: typed}.key()
	}
	var all api.BulkResults
	for from, to := 0, 0; from < len(keys); from = to {
		// One call covers one domain, so it takes only consecutive keys with the same host.
		first := keyArgument{Key: a.Keys[from]}
		for to < min(len(keys), from+api.MaxBulkItems) && (keyArgument{Key: a.Keys[to]}).host() == first.host() {
			to++
		}
		answer, err := call(first.on(client), keys[from:to])
		if err != nil {
			return err
		}
		all.Results = append(all.Results, answer.Results...)
	}
	var rows [][]string
	for i, result := range all.Results {
		if result.Error == nil {
			rows = append(rows, row(done+" "+keys[i]))
		} else if !out.json {
			out.note("%q: %v", keys[i], result.Error)
		}
	}
	if err := show(out, all, rows...); err != nil || len(rows) == len(keys) {
		return err
	}
	return fmt.Errorf("%d of %d links were not %s", len(keys)-len(rows), len(keys), done)
}

type linkDelete struct{ keysArgument }

func (c *linkDelete) Run(ctx context.Context, client *api.Client, out *output) error {
	if len(c.Keys) > 1 {
		return c.each(client, out, "deleted", func(client *api.Client, keys []string) (api.BulkResults, error) {
			return client.DeleteLinks(ctx, keys)
		})
	}
	one := keyArgument{Key: c.Keys[0]}
	if err := one.on(client).DeleteLink(ctx, one.key()); err != nil {
		return err
	}
	return out.done("deleted", one.key())
}

type linkTag struct {
	keysArgument
	Add    []string `placeholder:"TAG" help:"Tags to add."`
	Remove []string `placeholder:"TAG" help:"Tags to remove."`
	Set    []string `placeholder:"TAG" help:"Tags in place of the old ones, or \"\" for none."`
}

func (c *linkTag) Run(ctx context.Context, client *api.Client, out *output) error {
	if c.Set == nil && len(c.Add)+len(c.Remove) == 0 {
		return errors.New("nothing to change: pass --add, --remove or --set")
	}
	return c.each(client, out, "tagged", func(client *api.Client, keys []string) (api.BulkResults, error) {
		return client.EditLinks(ctx, api.BulkEdit{
			Keys:       keys,
			Tags:       api.Optional[[]string]{Given: c.Set != nil, Value: c.Set},
			AddTags:    c.Add,
			RemoveTags: c.Remove,
		})
	})
}
