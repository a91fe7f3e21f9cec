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
	// noAnswer is used in place of a status when a connection ends without a reply.
	noAnswer = 0

	// refusedBackoff is the average wait after a refusal. It is the shortest wait that Retry-After can ask for.
	refusedBackoff = time.Second

	// halfSentBackoff is the average wait between half-sent requests. It equals the router's read timeout, after which
	// such a request would have ended anyway.
	halfSentBackoff = 10 * time.Second

	// rampUp is the period over which the clients of a load start.
	rampUp = time.Second

	slowReadBytes    = 1 << 10
	slowReadInterval = 100 * time.Millisecond
)

// costlyLoad is a group of clients, each of which repeats one request that is expensive for the server.
type costlyLoad struct {
	name    string
	clients int
	address string
	// requests are raw HTTP, and may be incomplete on purpose. They are shared out among the clients in turn.
	requests []string
	// afterwards is what a client does once it has read the headers of a successful reply. If it is nil, the client
	// reads the body.
	afterwards func(ctx context.Context, conn net.Conn, body io.Reader)
	// backoff is how long a client waits, on average, after any outcome other than status 200. The default is
	// refusedBackoff.
	backoff time.Duration
	// expected lists the statuses which show that the request reached the code that it is meant to load. 503 is always
	// accepted.
	expected []int

	mu       sync.Mutex
	sent     int
	statuses map[int]int
}

// costlyLoads prepares and returns all the loads. Each load that needs a token gets its own user.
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
	// The smaller body is not refused for its size alone.
	for _, bytes := range []int{api.MaxBulkBytes, 512 << 10} {
		hugeImports = append(hugeImports, apiRequest("POST", "links/bulk-import", tokens["rules"], hugeRules(bytes)))
	}
	fullUpload := apiRequest("POST", "links/bulk", tokens["uploads"], strings.Repeat(" ", api.MaxBulkBytes))
	loads := []*costlyLoad{
		{name: "workbooks that unpack to 250 MiB", clients: 2, requests: []string{upload}, expected: []int{200, 400, 413}},
		{
			name: "half-sent requests", clients: 6000, requests: halfSentRequests(),
			backoff: halfSentBackoff, expected: []int{noAnswer, 401, 408},
		},
		{
			name: "QR codes", clients: 64, requests: []string{apiRequest("GET", "links/"+key+"/qr?size=2048", tokens["codes"], "")},
			expected: []int{200},
		},
		{name: "imports of huge rules", clients: 2, requests: hugeImports, expected: []int{noAnswer, 200, 400, 413}},
		{name: "large replies", clients: 64, requests: largeReplies(tokens["exports"]), expected: []int{200}},
		{
			name: "large replies, read slowly", clients: 64, requests: largeReplies(tokens["readers"]),
			afterwards: readSlowly, expected: []int{200},
		},
		{name: "stalled uploads", clients: 8, requests: []string{fullUpload[:len(fullUpload)-1]}, expected: []int{noAnswer, 408}},
		{
			name: "idle visitors", clients: 6000, requests: []string{"GET /" + key + " HTTP/1.1\r\nHost: localhost\r\n\r\n"},
			afterwards: stayIdle, expected: []int{302},
		},
	}
	for _, load := range loads {
		load.address = strings.TrimPrefix(n.url, "http://")
		load.statuses = map[int]int{}
	}
	return loads, nil
}

// repeat runs one client, which sends its request again and again until the context ends.
func (l *costlyLoad) repeat(ctx context.Context, client int) {
	backoff := rampUp * time.Duration(client) / time.Duration(l.clients)
	for pause(ctx, backoff) == nil {
		status := l.exchange(ctx, l.requests[client%len(l.requests)])
		l.mu.Lock()
		l.sent++
		if status != noAnswer || ctx.Err() == nil {
			l.statuses[status]++
		}
		l.mu.Unlock()
		backoff = rand.N(2 * cmp.Or(l.backoff, refusedBackoff))
		if status == http.StatusOK {
			backoff = 0
		}
	}
}

// exchange sends one request on a new connection, and returns the status of the reply.
func (l *costlyLoad) exchange(ctx context.Context, request string) (status int) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", l.address)
	if err != nil {
		return noAnswer
	}
	// Close with a reset, which leaves no port in TIME_WAIT. Otherwise the local ports would soon run out.
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	}
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	_, _ = io.Copy(conn, strings.NewReader(request)) // The server may reply and close before it has read everything.
	response, err := http.ReadResponse(bufio.NewReaderSize(conn, 512), nil)
	if err != nil {
		return noAnswer
	}
	defer response.Body.Close()
	if l.afterwards != nil && response.StatusCode < http.StatusBadRequest {
		l.afterwards(ctx, conn, response.Body)
	} else {
		_, _ = io.Copy(io.Discard, response.Body) // The round may end before the body does.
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

// stayIdle keeps the connection open until the server closes it or the round ends.
func stayIdle(_ context.Context, conn net.Conn, _ io.Reader) {
	_, _ = conn.Read(make([]byte, 1))
}

// check fails if any request got an unexpected status, which means that the load did not reach the code that it is
// meant for.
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
