//go:build linux

package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"shortring/internal/api"
)

const (
	// noAnswer stands for a status when the connection ended without one.
	noAnswer = 0

	// refusedRest is the least that Retry-After can ask for.
	refusedRest = time.Second

	// halfSentRest is the router's read timeout, after which a half-sent request would have ended anyway.
	halfSentRest = 10 * time.Second

	// firstRush is the time over which the clients of a load begin.
	firstRush = time.Second

	slowReadBytes    = 1 << 10
	slowReadInterval = 100 * time.Millisecond
)

// costlyLoad is clients that each send one costly request, again and again.
type costlyLoad struct {
	name    string
	clients int
	address string
	// requests are raw HTTP, and may stop short. The clients take them in turn.
	requests []string
	// afterwards is what a client does once it has read the reply's headers. By default it reads the body.
	afterwards func(ctx context.Context, conn net.Conn, body io.Reader)
	// rest is how long, on average, a client that was refused or cut off stays away. By default it is refusedRest.
	rest time.Duration
	// expected are the statuses that show that the request reached what it was aimed at. 503 always does.
	expected []int

	mu       sync.Mutex
	sent     int
	statuses map[int]int
}

// costlyLoads returns all the loads. Each that needs a token has a user of its own.
func costlyLoads(ctx context.Context, n *node, key string) ([]*costlyLoad, error) {
	client := api.NewClient(n.url, n.token)
	defer client.Close()
	tokens := map[string]string{}
	for _, name := range []string{"workbooks", "codes", "rules", "exports", "readers", "uploads"} {
		_, userErr := client.AddUser(ctx, api.UserFields{Name: name, Role: "editor"})
		token, tokenErr := client.CreateToken(ctx, api.NewToken{User: name})
		if err := errors.Join(userErr, tokenErr); err != nil {
			return nil, err
		}
		tokens[name] = token.Secret
	}
	if err := createLargeLinks(ctx, client); err != nil {
		return nil, err
	}
	upload, err := workbookUpload(ctx, n.url, tokens["workbooks"])
	if err != nil {
		return nil, err
	}
	largeReplies := func(token string) []string {
		return []string{apiRequest("GET", "export?tag=large", token, ""), apiRequest("GET", "links?tag=large&limit=1000", token, "")}
	}
	var hugeImports []string
	for _, bytes := range []int{api.MaxBulkBytes, 512 << 10} { // the smaller is not refused for its size
		hugeImports = append(hugeImports, apiRequest("POST", "links/bulk-import", tokens["rules"], hugeRules(bytes)))
	}
	wholeUpload := apiRequest("POST", "links/bulk", tokens["uploads"], strings.Repeat(" ", api.MaxBulkBytes))
	loads := []*costlyLoad{
		{name: "workbooks that unpack to 250 MiB", clients: 2, requests: []string{upload}, expected: []int{200, 400, 413}},
		{name: "half-sent requests", clients: 6000, requests: halfSentRequests(), rest: halfSentRest, expected: []int{noAnswer, 401, 408}},
		{name: "QR codes", clients: 64, requests: []string{apiRequest("GET", "links/"+key+"/qr?size=2048", tokens["codes"], "")}, expected: []int{200}},
		{name: "imports of huge rules", clients: 2, requests: hugeImports, expected: []int{noAnswer, 200, 400, 413}},
		{name: "large replies", clients: 64, requests: largeReplies(tokens["exports"]), expected: []int{200}},
		{name: "large replies, read slowly", clients: 64, requests: largeReplies(tokens["readers"]), afterwards: readSlowly, expected: []int{200}},
		{name: "stalled uploads", clients: 8, requests: []string{wholeUpload[:len(wholeUpload)-1]}, expected: []int{noAnswer, 408}},
		{name: "idle visitors", clients: 6000, requests: []string{"GET /" + key + " HTTP/1.1\r\nHost: localhost\r\n\r\n"}, afterwards: stayIdle, expected: []int{302}},
	}
	for _, load := range loads {
		load.address, load.statuses = strings.TrimPrefix(n.url, "http://"), map[int]int{}
	}
	return loads, nil
}

// repeat is one client, until the context ends.
func (l *costlyLoad) repeat(ctx context.Context, client int) {
	rest := firstRush * time.Duration(client) / time.Duration(l.clients)
	for pause(ctx, rest) == nil {
		status := l.exchange(ctx, l.requests[client%len(l.requests)])
		l.mu.Lock()
		l.sent++
		if status != noAnswer || ctx.Err() == nil {
			l.statuses[status]++
		}
		l.mu.Unlock()
		rest = rand.N(2 * cmp.Or(l.rest, refusedRest))
		if status == http.StatusOK {
			rest = 0
		}
	}
}

func (l *costlyLoad) exchange(ctx context.Context, request string) (status int) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", l.address)
	if err != nil {
		return noAnswer
	}
	// A reset leaves no port in TIME_WAIT, of which there would soon be none left.
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	}
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	_, _ = io.Copy(conn, strings.NewReader(request)) // the server may answer before it has read it all
	response, err := http.ReadResponse(bufio.NewReaderSize(conn, 512), nil)
	if err != nil {
		return noAnswer
	}
	defer response.Body.Close()
	if l.afterwards != nil && response.StatusCode < http.StatusBadRequest {
		l.afterwards(ctx, conn, response.Body)
	} else {
		_, _ = io.Copy(io.Discard, response.Body) // the round may end first
	}
	return response.StatusCode
}

func readSlowly(ctx context.Context, _ net.Conn, body io.Reader) {
	for pause(ctx, slowReadInterval) == nil {
		if _, err := io.CopyN(io.Discard, body, slowReadBytes); err != nil {
			return
		}
	}
}

// stayIdle keeps the connection until the server or the end of the round closes it.
func stayIdle(_ context.Context, conn net.Conn, _ io.Reader) {
	_, _ = conn.Read(make([]byte, 1))
}

// check fails if a request got an answer which shows that it never reached what it was aimed at.
func (l *costlyLoad) check() error {
	for status := range l.statuses {
		if status != http.StatusServiceUnavailable && !slices.Contains(l.expected, status) {
			return errors.New(l.summary())
		}
	}
	return nil
}

func (l *costlyLoad) summary() string {
	summary := fmt.Sprintf("%s: %s sent", l.name, comma(l.sent))
	for _, status := range slices.Sorted(maps.Keys(l.statuses)) {
		if status == noAnswer {
			summary += fmt.Sprintf(", %s cut off", comma(l.statuses[status]))
		} else {
			summary += fmt.Sprintf(", %s got %d", comma(l.statuses[status]), status)
		}
	}
	return summary
}
