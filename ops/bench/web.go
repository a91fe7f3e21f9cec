//go:build linux

package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

const requestTimeout = 10 * time.Second

// keptAlive is a transport that keeps a connection open for every client.
var keptAlive = &http.Transport{MaxIdleConnsPerHost: clients}

// webServer is a server that answers visits.
type webServer struct {
	*server
	url, dir string
}

// startWeb starts a web server, and waits until it answers 404 for an unknown key. shortring does that only once its
// shard has become the leader.
func (b *bench) startWeb(ctx context.Context, p program, address string) (*webServer, error) {
	w := &webServer{url: "http://" + address, dir: p.dir}
	var err error
	w.server, err = b.start(ctx, p, w.answers)
	return w, err
}

// answers fails unless the server answers 404 for an unknown key.
func (w *webServer) answers(ctx context.Context) error {
	got, err := get(ctx, w.url+"/a000000")
	if err == nil && got.status != http.StatusNotFound {
		return fmt.Errorf("an unknown key got status %d", got.status)
	}
	return err
}

func (w *webServer) address() string {
	_, address, _ := strings.Cut(w.url, "://")
	return address
}

type answer struct {
	status int
	header http.Header
	body   string
}

// get fetches a URL. It never follows a redirect, so no request leaves this machine.
func get(ctx context.Context, url string) (answer, error) {
	return getThrough(ctx, keptAlive, url)
}

func getThrough(ctx context.Context, transport *http.Transport, url string) (answer, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return answer{}, err
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return answer{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return answer{response.StatusCode, response.Header, string(body)}, err
}
