package main

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"shortring/internal/testkit"
)

// answer is the part of an HTTP response that tests look at.
type answer struct {
	status         int
	location, body string
}

// connection is a TCP connection on which a test writes HTTP as text, so it can send half a request or a malformed one.
type connection struct {
	tb      testing.TB
	conn    net.Conn
	replies *bufio.Reader
}

// dial connects to the host of a URL.
func dial(tb testing.TB, url string) *connection {
	tb.Helper()
	host, _, _ := strings.Cut(strings.TrimPrefix(url, "http://"), "/")
	conn, err := net.Dial("tcp", host)
	testkit.Must(tb, err)
	tb.Cleanup(func() { _ = conn.Close() })
	return &connection{tb: tb, conn: conn, replies: bufio.NewReader(conn)}
}

func (c *connection) send(text string) {
	c.tb.Helper()
	testkit.Must(c.tb, c.conn.SetDeadline(time.Now().Add(time.Minute)))
	_, err := io.WriteString(c.conn, text)
	testkit.Must(c.tb, err)
}

func (c *connection) receive() answer {
	c.tb.Helper()
	response, err := http.ReadResponse(c.replies, nil)
	testkit.Must(c.tb, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	testkit.Must(c.tb, err)
	return answer{status: response.StatusCode, location: response.Header.Get("Location"), body: string(body)}
}

func (c *connection) ask(request string) answer {
	c.tb.Helper()
	c.send(request)
	return c.receive()
}

// get sends a GET for a path and returns the answer. It never follows a redirect.
func (c *connection) get(path string) answer {
	c.tb.Helper()
	return c.ask(getRequest(path))
}

func getRequest(path string) string {
	return "GET " + path + " HTTP/1.1\r\nHost: localhost\r\n\r\n"
}
