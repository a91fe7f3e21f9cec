package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"shortring/internal/api"
)

type keysArgument struct {
	Keys []string `arg:"" name:"key" help:"Keys, or whole short links. Put -- before a key that starts with a dash."`
}

// each makes a bulk call for all the keys, and prints what became of each.
func (a keysArgument) each(out *output, done string, call func(keys []string) (api.BulkResults, error)) error {
	keys := make([]string, len(a.Keys))
	for i, typed := range a.Keys {
		keys[i] = keyArgument{Key: typed}.key()
	}
	var all api.BulkResults
	for part := range slices.Chunk(keys, api.MaxBulkItems) {
		answer, err := call(part)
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
		return c.each(out, "deleted", func(keys []string) (api.BulkResults, error) { return client.DeleteLinks(ctx, keys) })
	}
	key := keyArgument{Key: c.Keys[0]}.key()
	if err := client.DeleteLink(ctx, key); err != nil {
		return err
	}
	return out.done("deleted", key)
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
	return c.each(out, "tagged", func(keys []string) (api.BulkResults, error) {
		return client.EditLinks(ctx, api.BulkEdit{
			Keys: keys, Tags: api.Optional[[]string]{Given: c.Set != nil, Value: c.Set}, AddTags: c.Add, RemoveTags: c.Remove,
		})
	})
}
