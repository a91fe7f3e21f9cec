package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"shortring/internal/api"
)

const pollInterval = 200 * time.Millisecond

type waitFlag struct {
	Wait timeout `default:"5m" help:"How long to wait for a node to appear. The work itself is waited for however long it takes."`
}

// progressNotes says what a command is waiting for, once for each reason.
type progressNotes struct {
	out  *output
	last string
}

func (p *progressNotes) pause(ctx context.Context, reason string) error {
	if reason != p.last && !p.out.json {
		p.out.note("%s", reason)
	}
	p.last = reason
	select {
	case <-ctx.Done():
		return errors.New("interrupted")
	case <-time.After(pollInterval):
		return nil
	}
}

// begin asks for a change, and again for as long as a node that it names has not appeared or the root is away.
func (p *progressNotes) begin(ctx context.Context, wait timeout, ask func() (api.Prefix, error)) (api.Prefix, error) {
	for giveUp := time.Now().Add(time.Duration(wait)); ; {
		prefix, err := ask()
		problem, refused := errors.AsType[*api.Problem](err)
		if !refused || time.Now().After(giveUp) {
			return prefix, err
		}
		if nodeMissing := strings.HasPrefix(problem.Field, "node") && problem.Status == http.StatusNotFound; !nodeMissing && problem.Status != http.StatusServiceUnavailable {
			return prefix, err
		}
		if err := p.pause(ctx, "Waiting: "+problem.Detail); err != nil {
			return prefix, err
		}
	}
}

// follow polls a prefix for as long as pending has something to say of it. A prefix that is gone is the zero value.
func (p *progressNotes) follow(ctx context.Context, client *api.Client, prefix api.Prefix, pending func(api.Prefix) (string, error)) (api.Prefix, error) {
	name := prefix.Prefix
	reason, err := pending(prefix)
	for reason != "" && err == nil {
		if err := p.pause(ctx, reason); err != nil {
			return prefix, fmt.Errorf("the work goes on; follow it with: shortring prefix list (%w)", err)
		}
		var all api.List[api.Prefix]
		all, err = client.Prefixes(ctx)
		if _, unreachable := errors.AsType[*url.Error](err); unreachable {
			reason, err = "Waiting: the router does not answer.", nil
		} else if err == nil {
			prefix = api.Prefix{}
			if i := slices.IndexFunc(all.Items, func(other api.Prefix) bool { return other.Prefix == name }); i >= 0 {
				prefix = all.Items[i]
			}
			reason, err = pending(prefix)
		}
	}
	return prefix, err
}
