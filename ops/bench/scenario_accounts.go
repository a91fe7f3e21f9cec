//go:build linux

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"shortring/internal/api"
)

const (
	// fewUsers and manyUsers are the sizes of the two nodes that are compared. Each user has one token.
	fewUsers  = 100
	manyUsers = 100_000

	// usersPerBatch is how many users are added before they are removed again, so that a node stays near its size.
	usersPerBatch = 100

	// accountFillers is how many clients fill a node at once. Each has a token of its own, since a router makes the
	// changes of one token one after another.
	accountFillers = 8

	// accountsRoom is the free space that the two nodes need, counted in links that are stored as files.
	accountsRoom = 50_000
)

// accountsNode is a node that holds a certain number of users.
type accountsNode struct {
	*node
	client *api.Client
	// users and tokens collect the rounds of adding users, and of adding tokens.
	users, tokens *contender
	// named counts the names that have been given out.
	named atomic.Int64
}

// measureAccounts compares what adding a user and adding a token cost on a node with many users and on one with few.
// Both nodes keep their data in memory if it fits there, so that the disk's syncs do not hide a difference.
func measureAccounts(ctx context.Context, b *bench) ([]figure, error) {
	few, err := b.startWithUsers(ctx, fewUsers)
	if err != nil {
		return nil, err
	}
	many, err := b.startWithUsers(ctx, manyUsers)
	if err != nil {
		return nil, err
	}
	if err := b.alternate(many.users, few.users); err != nil {
		return nil, err
	}
	resident, err := many.residentMiB()
	if err != nil {
		return nil, err
	}
	listing, err := many.timeWholeList(ctx)
	if err != nil {
		return nil, err
	}
	at := " at " + comma(manyUsers) + " users"
	microsEach := func(s sample) float64 { return 1e6 / s.rate }
	return []figure{
		compare("adding a user"+at+", time", microseconds, microsEach, many.users, few.users, ratioAtMost(2)),
		compare("adding a user"+at+", CPU", microseconds, sample.cpuMicros, many.users, few.users, ratioAtMost(2)),
		compare("adding a token"+at+", time", microseconds, microsEach, many.tokens, few.tokens, ratioAtMost(2)),
		compare("adding a token"+at+", CPU", microseconds, sample.cpuMicros, many.tokens, few.tokens, ratioAtMost(2)),
		{name: "all users in one reply" + at, unit: milliseconds, ours: listing.Seconds() * 1e3},
		{name: "node's memory" + at, unit: mebibytes, ours: resident},
	}, nil
}

// startWithUsers starts a node, and adds users through the API until it has so many.
func (b *bench) startWithUsers(ctx context.Context, count int) (*accountsNode, error) {
	parent, err := b.fastestParent(accountsRoom)
	if err != nil {
		return nil, err
	}
	started, err := b.startNode(ctx, parent, nil)
	if err != nil {
		return nil, err
	}
	n := &accountsNode{node: started, client: api.NewClient(started.url, started.token)}
	b.cleanups = append(b.cleanups, func() error {
		n.client.Close()
		return nil
	})
	name := "at " + comma(count)
	n.tokens = &contender{name: name}
	n.users = &contender{name: name, round: func() (sample, error) { return n.round(ctx, b.Duration) }}

	b.say("adding " + comma(count) + " users, each with a token")
	fillers, filling := errgroup.WithContext(ctx)
	for range accountFillers {
		fillers.Go(func() error { return n.fill(filling, int64(count)) })
	}
	return n, fillers.Wait()
}

// fill adds users, each with a token, until so many names have been given out.
func (n *accountsNode) fill(ctx context.Context, count int64) error {
	own, err := n.client.CreateToken(ctx, api.NewToken{})
	if err != nil {
		return err
	}
	client := api.NewClient(n.url, own.Secret)
	defer client.Close()
	for serial := n.named.Add(1); serial <= count; serial = n.named.Add(1) {
		if err := addUser(ctx, client, userName(serial)); err != nil {
			return err
		}
		if err := addToken(ctx, client, userName(serial)); err != nil {
			return err
		}
	}
	return nil
}

func userName(serial int64) string {
	return fmt.Sprintf("person-%d@example.com", serial)
}

func addUser(ctx context.Context, client *api.Client, name string) error {
	_, err := client.AddUser(ctx, api.UserFields{Name: name})
	return err
}

func addToken(ctx context.Context, client *api.Client, user string) error {
	_, err := client.CreateToken(ctx, api.NewToken{User: user, Name: "laptop"})
	return err
}

func removeUser(ctx context.Context, client *api.Client, name string) error {
	return client.RemoveUser(ctx, name)
}

// round adds a batch of users, gives each a token and removes them again, one call at a time, until the duration has
// passed. It returns the sample of adding users, and records that of adding tokens.
func (n *accountsNode) round(ctx context.Context, duration time.Duration) (sample, error) {
	steps := []accountStep{{call: addUser}, {call: addToken}, {call: removeUser}}
	for end := time.Now().Add(duration); time.Now().Before(end); {
		names := make([]string, usersPerBatch)
		for i := range names {
			names[i] = userName(n.named.Add(1))
		}
		for i := range steps {
			if err := steps[i].run(ctx, n, names); err != nil {
				return sample{}, err
			}
		}
	}
	n.tokens.samples = append(n.tokens.samples, steps[1].sample())
	return steps[0].sample(), nil
}

// accountStep adds up what the calls of one kind have cost in a round.
type accountStep struct {
	call      func(ctx context.Context, client *api.Client, user string) error
	calls     int
	took, cpu time.Duration
}

func (s *accountStep) run(ctx context.Context, n *accountsNode, users []string) error {
	cpuBefore, err := n.cpuTime()
	if err != nil {
		return err
	}
	began := time.Now()
	for _, user := range users {
		if err := s.call(ctx, n.client, user); err != nil {
			return err
		}
	}
	s.took += time.Since(began)
	s.calls += len(users)
	cpuAfter, err := n.cpuTime()
	s.cpu += cpuAfter - cpuBefore
	return err
}

func (s *accountStep) sample() sample {
	return sample{requests: s.calls, rate: float64(s.calls) / s.took.Seconds(), cpu: s.cpu}
}

// timeWholeList returns how long GET /users takes with no limit. It fails unless the reply has every user.
func (n *accountsNode) timeWholeList(ctx context.Context) (time.Duration, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, n.url+"/api/v1/users", nil)
	if err != nil {
		return 0, err
	}
	request.Header.Set("Authorization", "Bearer "+n.token)
	began := time.Now()
	response, err := keptAlive.RoundTrip(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	took := time.Since(began)
	var all api.List[api.User]
	if err := errors.Join(err, json.Unmarshal(body, &all)); err != nil {
		return 0, err
	}
	const admins = 1
	if len(all.Items) != manyUsers+admins {
		return 0, fmt.Errorf("GET /users got the status %d and %s users", response.StatusCode, comma(len(all.Items)))
	}
	return took, nil
}
