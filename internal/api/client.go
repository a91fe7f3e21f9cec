package api

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// maxReplyBytes limits how much of a reply is read. It is above the largest page that a server sends.
	maxReplyBytes = 64 << 20

	// callTimeout limits a call. It is well above the time after which a server gives up by itself.
	callTimeout = time.Minute
)

// Client calls a router. A refusal comes back as a *Problem.
type Client struct {
	server string
	token  string
	domain string
	http   *http.Client
	// watch is nil unless Watching has set it.
	watch func(progress float64)
}

// NewClient returns a client of the router at server, such as http://127.0.0.1:8080.
func NewClient(server, token string) *Client {
	return &Client{server: strings.TrimRight(server, "/"), token: token, http: &http.Client{
		Timeout:   callTimeout,
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: 64},
		// Following a redirect would turn a write into a GET, and then report the write as done.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// CreateLink makes a link. Calls that have the same idempotency key make only one link between them.
func (c *Client) CreateLink(ctx context.Context, link NewLink, idempotencyKey string) (Link, error) {
	return call[Link](ctx, c, request{method: http.MethodPost, path: "links", header: idempotent(idempotencyKey), body: link})
}

func idempotent(key string) http.Header {
	if key == "" {
		return nil
	}
	return http.Header{"Idempotency-Key": {key}}
}

// Link returns a link.
func (c *Client) Link(ctx context.Context, key string) (Link, error) {
	return call[Link](ctx, c, request{method: http.MethodGet, path: linkPath(key)})
}

// QR returns a link's QR code as "png" or "svg", about this many pixels wide. With 0 pixels it has the default size.
func (c *Client) QR(ctx context.Context, key, format string, pixels int) ([]byte, error) {
	path := withQuery(linkPath(key)+"/qr", url.Values{"format": {format}, "size": {positive(pixels)}})
	body, err := c.send(ctx, c.http, request{method: http.MethodGet, path: path})
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return io.ReadAll(io.LimitReader(body, maxReplyBytes))
}

// EditLink changes a link. If revision is not 0, the change is refused unless the link still has that revision.
func (c *Client) EditLink(ctx context.Context, key string, edit LinkEdit, revision uint64) (Link, error) {
	header := http.Header{}
	if revision != 0 {
		header.Set("If-Match", fmt.Sprintf(`"%d"`, revision))
	}
	return call[Link](ctx, c, request{method: http.MethodPatch, path: linkPath(key), header: header, body: edit})
}

// DeleteLink deletes a link, which can then be restored.
func (c *Client) DeleteLink(ctx context.Context, key string) error {
	return c.do(ctx, request{method: http.MethodDelete, path: linkPath(key)}, nil)
}

// RestoreLink undoes a delete.
func (c *Client) RestoreLink(ctx context.Context, key string) (Link, error) {
	return call[Link](ctx, c, request{method: http.MethodPost, path: linkPath(key) + "/restore"})
}

// EraseLink removes a link's content for good.
func (c *Client) EraseLink(ctx context.Context, key string) error {
	return c.do(ctx, request{method: http.MethodPost, path: linkPath(key) + "/erase"}, nil)
}

// Links returns a page of links, or the progress of an unfinished search.
func (c *Client) Links(ctx context.Context, query LinkQuery) (LinkPage, error) {
	values := query.Filter.Values()
	maps.Copy(values, url.Values{
		"tz": {query.TimeZone}, "sort": {query.Sort}, "limit": {positive(query.Limit)}, "cursor": {query.Cursor},
	})
	return getWithin[LinkPage](ctx, c, "links", values, query.Wait)
}

// withQuery returns a path with a query, which leaves out the values that are empty.
func withQuery(path string, values url.Values) string {
	maps.DeleteFunc(values, func(_ string, value []string) bool { return value[0] == "" })
	return strings.TrimSuffix(path+"?"+values.Encode(), "?")
}

// positive returns a number as the value of a parameter, or "" for 0, so that the parameter is left out.
func positive(number int) string {
	if number == 0 {
		return ""
	}
	return strconv.Itoa(number)
}

// Close drops the client's idle connections.
func (c *Client) Close() {
	c.http.CloseIdleConnections()
}

// linkPath returns the path of a link. It sends a key's slashes as "!", because some proxies refuse %2F.
func linkPath(key string) string {
	return "links/" + url.PathEscape(strings.ReplaceAll(key, "/", "!"))
}

type request struct {
	method, path string
	header       http.Header
	body         any
}

func (r request) encodeBody() ([]byte, error) {
	if r.body == nil {
		return nil, nil
	}
	body, err := encode(r.body)
	// The JSON encoder writes the escape \ufffd only in place of a byte that is not UTF-8. Such a body is refused,
	// since it would make a link to another URL than the caller gave.
	if bytes.Contains(bytes.ReplaceAll(body, []byte(`\\`), nil), []byte(`\ufffd`)) {
		return nil, Errorf(http.StatusBadRequest, "the request holds text that is not valid UTF-8")
	}
	return body, err
}

func encode[T any](value T) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false) // An escaped "&" would take six bytes of the body's limit.
	err := encoder.Encode(value)
	return text.Bytes(), err
}

func call[Reply any](ctx context.Context, c *Client, r request) (Reply, error) {
	var reply Reply
	err := c.do(ctx, r, &reply)
	return reply, err
}

func (c *Client) do(ctx context.Context, r request, reply any) error {
	body, err := c.send(ctx, c.http, r)
	if err != nil {
		return err
	}
	defer body.Close()
	if reply == nil {
		return nil
	}
	if err := json.NewDecoder(io.LimitReader(body, maxReplyBytes)).Decode(reply); err != nil {
		return fmt.Errorf("read the answer of %s: %w", c.server, err)
	}
	return nil
}

// TakesDomain reports whether a route works on links, and so takes the parameter domain. The path is what follows
// "/api/v1/".
func TakesDomain(path string) bool {
	return slices.ContainsFunc([]string{"links", "stats", "tags", "takedowns"}, func(start string) bool {
		return strings.HasPrefix(path, start)
	})
}

// send makes a request, and returns the body of a successful reply. Any other reply becomes a *Problem or an
// *Unfinished.
func (c *Client) send(ctx context.Context, through *http.Client, r request) (io.ReadCloser, error) {
	body, err := r.encodeBody()
	if err != nil {
		return nil, err
	}
	if c.domain != "" && TakesDomain(r.path) {
		path, query, _ := strings.Cut(r.path, "?")
		r.path = path + "?" + strings.TrimPrefix(query+"&domain="+url.QueryEscape(c.domain), "&")
	}
	httpRequest, err := http.NewRequestWithContext(ctx, r.method, c.server+"/api/v1/"+r.path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	maps.Copy(httpRequest.Header, r.header)
	httpRequest.Header.Set("Authorization", "Bearer "+c.token)
	httpRequest.Header.Set("Content-Type", "application/json")
	response, err := through.Do(httpRequest)
	if err != nil {
		return nil, err
	}
	isUnfinished := r.method == http.MethodGet && response.StatusCode == http.StatusAccepted
	if response.StatusCode < http.StatusMultipleChoices && !isUnfinished {
		return response.Body, nil
	}
	defer response.Body.Close()
	if isUnfinished {
		return nil, c.readUnfinished(response.Body)
	}
	var problem Problem
	if json.NewDecoder(io.LimitReader(response.Body, maxReplyBytes)).Decode(&problem) != nil || problem.Detail == "" {
		return nil, Errorf(response.StatusCode, "%s answered %s, and not as shortring does", c.server, response.Status)
	}
	return nil, &problem
}
