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
	// bulkCallers is one more than the number of bulk calls that a router serves at once, so that it always has one
	// waiting.
	bulkCallers = 3
	bulkTimeout = time.Minute

	// One link in every tagEvery gets the tag benchTag, and is remembered as a knownLink.
	tagEvery = 250
	benchTag = "campaign"
)

// createdPrefix is the text that precedes the key of each created link in a bulk reply.
var createdPrefix = []byte(`{"status":201,"link":{"key":"`)

type bulkCall struct {
	body  []byte
	links int
	// knownURLs holds the URL of every tagEvery-th link in the call.
	knownURLs []string
}

// bulkLoad creates count links through the bulk API. It writes and scans the JSON by hand to save CPU, because it
// shares the cores with the node that is being measured.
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
		body = m.appendURL(body)
		if i%tagEvery == 0 {
			call.knownURLs = append(call.knownURLs, string(body[start:]))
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
	knownLinks := make([]knownLink, len(call.knownURLs))
	for i, url := range call.knownURLs {
		knownLinks[i] = knownLink{key: string(keys[i*tagEvery*keyBytes:][:keyBytes]), url: url}
	}
	s.stored.add(keys, knownLinks...)
	return nil
}

// createdKeys returns the keys in a bulk reply, concatenated. createdPrefix cannot occur inside a JSON string, because
// its quotes would be escaped there.
func createdKeys(reply []byte) []byte {
	keys := make([]byte, 0, api.MaxBulkItems*keyBytes)
	for {
		var found bool
		_, reply, found = bytes.Cut(reply, createdPrefix)
		if !found || bytes.IndexByte(reply, '"') != keyBytes {
			return keys
		}
		keys = append(keys, reply[:keyBytes]...)
	}
}
