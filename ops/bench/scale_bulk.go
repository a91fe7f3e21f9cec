//go:build linux

package main

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"shortring/internal/api"
)

const (
	// bulkCallers is one more than a router serves at a time, so that it never waits for us.
	bulkCallers = 3
	bulkTimeout = time.Minute

	// One link in tagEvery has the tag, and is a witness.
	tagEvery = 250
	benchTag = "campaign"
)

// createdMark is what comes before the key of each link that was made.
var createdMark = []byte(`{"status":201,"link":{"key":"`)

type bulkCall struct {
	body  []byte
	links int
	// witnessURLs are those of every tagEvery-th link.
	witnessURLs []string
}

// bulkLoad makes count links. It writes and scans the JSON by itself, since it
// shares the cores with the node.
func (s *scale) bulkLoad(ctx context.Context, token string, count int) error {
	transport := &http.Transport{MaxIdleConnsPerHost: bulkCallers, DisableCompression: true}
	defer transport.CloseIdleConnections()
	client := &http.Client{Transport: transport, Timeout: bulkTimeout}
	calls := make(chan bulkCall)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer close(calls)
		for left := count; left > 0; left -= api.MaxBulkItems {
			select {
			case calls <- s.urls.bulkCall(min(left, api.MaxBulkItems)):
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return nil
	})
	for range bulkCallers {
		group.Go(func() error {
			var reply bytes.Buffer
			for call := range calls {
				if err := s.sendBulk(ctx, client, token, call, &reply); err != nil {
					return fmt.Errorf("bulk create: %w", err)
				}
			}
			return nil
		})
	}
	return group.Wait()
}

func (m *urlMaker) bulkCall(links int) bulkCall {
	call := bulkCall{links: links}
	body := append(make([]byte, 0, links*(meanURLBytes+20)), `{"links":[`...)
	for i := range links {
		body = append(body, `{"long_url":"`...)
		start := len(body)
		if body = m.appendURL(body); i%tagEvery == 0 {
			call.witnessURLs = append(call.witnessURLs, string(body[start:]))
			body = append(body, `","tags":["`+benchTag+`"]},`...)
		} else {
			body = append(body, `"},`...)
		}
	}
	body = append(body[:len(body)-1], "]}"...)
	call.body = body
	return call
}

func (s *scale) sendBulk(ctx context.Context, client *http.Client, token string, call bulkCall, reply *bytes.Buffer) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.node.url+"/api/v1/links/bulk", bytes.NewReader(call.body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Content-Type", "application/json")
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	reply.Reset()
	if _, err := reply.ReadFrom(response.Body); err != nil {
		return err
	}
	keys := createdKeys(reply.Bytes())
	if len(keys) != call.links*keyBytes {
		trouble := reply.Bytes()[max(0, bytes.Index(reply.Bytes(), []byte(`"error":`))):]
		return fmt.Errorf("status %d, and %d of %d links made: %.400s", response.StatusCode, len(keys)/keyBytes, call.links, trouble)
	}
	witnesses := make([]witness, len(call.witnessURLs))
	for i, url := range call.witnessURLs {
		witnesses[i] = witness{key: string(keys[i*tagEvery*keyBytes:][:keyBytes]), url: url}
	}
	s.stored.add(keys, witnesses...)
	return nil
}

// createdKeys returns them end to end. No string can hold the mark, as its quotes would be escaped.
func createdKeys(reply []byte) []byte {
	keys := make([]byte, 0, api.MaxBulkItems*keyBytes)
	for {
		var found bool
		if _, reply, found = bytes.Cut(reply, createdMark); !found || bytes.IndexByte(reply, '"') != keyBytes {
			return keys
		}
		keys = append(keys, reply[:keyBytes]...)
	}
}
