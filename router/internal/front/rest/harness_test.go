package rest_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"shortring/internal/access"
	"shortring/internal/accounts"
	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/internal/mirror"
	"shortring/internal/table"
	"shortring/internal/testkit"
	"shortring/internal/testkit/shardtest"
	"shortring/internal/wire"
	"shortring/router"
	"shortring/router/internal/routertest"
)

const byteOrderMark = "\ufeff"

// caller calls a real node with one token, and checks each reply against the node's OpenAPI document. Its methods never
// stop a test, so any goroutine may use them.
type caller struct {
	t        *testing.T
	node     *routertest.Node
	root     wire.Shard
	dir      string
	contract contract
	token    string
}

// start starts a node, and returns a caller who is its admin.
func start(t *testing.T, options ...func(*router.Config)) caller {
	t.Helper()
	root := shardtest.Start(t)
	node := routertest.Start(t, root, options...)
	return caller{t: t, node: node, root: root, dir: root.Dir, contract: fetchContract(t, node), token: node.Token}
}

func (c caller) with(token string) caller {
	c.token = token
	return c
}

func (c caller) in(t *testing.T) caller {
	t.Helper()
	c.t = t
	return c
}

// newUser adds a user with one token, and returns a caller who is that user.
func (c caller) newUser(name, role string) caller {
	c.t.Helper()
	c.call("POST /users", toJSON(api.UserFields{Name: name, Role: role})).is(http.StatusCreated)
	return c.with(c.newToken(name).Secret)
}

func (c caller) newToken(user string) api.Token {
	c.t.Helper()
	return decode[api.Token](c.call("POST /tokens", toJSON(api.NewToken{User: user})), http.StatusCreated)
}

// store writes users and tokens straight to the root, and returns once the router has them.
func (c caller) store(users []access.User, tokens []accounts.Token) {
	c.t.Helper()
	const rowsPerChange = 5000
	for rows := range slices.Chunk(accounts.Rows(users, tokens), rowsPerChange) {
		testkit.Must(c.t, c.root.ChangeRows(c.t.Context(), wire.RowChange{Change: table.Change{Write: rows}}))
	}
	// A router fetches the latest users before it answers that a user does not exist.
	c.call("GET /users?user=nobody", "").is(http.StatusNotFound)
}

// signIn begins a session of the console with the caller's token, and returns the session's id.
func (c caller) signIn() string {
	c.t.Helper()
	reply := c.node.Do(http.MethodPost, "/admin/sign-in", "token="+c.token, "Content-Type", formType)
	testkit.Equal(c.t, "the status of a sign-in", reply.Status, http.StatusSeeOther)
	sessions := c.sessions("user=" + c.me().ID)
	return sessions[len(sessions)-1].ID
}

func (c caller) sessions(query string) []api.Session {
	c.t.Helper()
	return decode[api.List[api.Session]](c.call("GET /sessions?"+query, ""), http.StatusOK).Items
}

func (c caller) me() api.User {
	c.t.Helper()
	return decode[api.User](c.call("GET /me", ""), http.StatusOK)
}

func (c caller) send(method, path, body string, headers ...string) answer {
	c.t.Helper()
	if c.token != "" {
		headers = append([]string{"Authorization", "Bearer " + c.token}, headers...)
	}
	a := answer{t: c.t, asked: fmt.Sprintf("%s %.80s %.80s", method, path, body), Reply: c.node.Do(method, path, body, headers...)}
	if err := c.contract.check(c.t.Context(), method, path, body, a.Reply); err != nil {
		c.t.Errorf("%s breaks the OpenAPI document: %.600v", a.asked, err)
	}
	return a
}

// call sends a request such as "GET /links" to the API.
func (c caller) call(request, body string, headers ...string) answer {
	c.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	return c.send(method, "/api/v1"+path, body, headers...)
}

// unchecked sends a request without checking the reply against the OpenAPI document. It is for requests that the
// document does not describe.
func (c caller) unchecked(request string) answer {
	c.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	return answer{t: c.t, asked: request, Reply: c.node.Do(method, "/api/v1"+path, "", "Authorization", "Bearer "+c.token)}
}

func (c caller) create(body string, headers ...string) api.Link {
	c.t.Helper()
	return c.call("POST /links", body, headers...).link(http.StatusCreated)
}

func (c caller) get(key string) api.Link {
	c.t.Helper()
	return c.call("GET /links/"+url.PathEscape(key), "").link(http.StatusOK)
}

func (c caller) edit(key, body string, headers ...string) api.Link {
	c.t.Helper()
	return c.call("PATCH /links/"+url.PathEscape(key), body, headers...).link(http.StatusOK)
}

func (c caller) delete(key string) {
	c.t.Helper()
	c.call("DELETE /links/"+url.PathEscape(key), "").is(http.StatusNoContent)
}

func (c caller) page(query string) api.LinkPage {
	c.t.Helper()
	return decode[api.LinkPage](c.call("GET /links?"+query, ""), http.StatusOK)
}

// keys returns the keys of a list of links. It reads every page, since any page may be short.
func (c caller) keys(query string) []string {
	c.t.Helper()
	var keys []string
	for page := c.page(query); ; page = c.page(query + "&cursor=" + *page.NextCursor) {
		for _, item := range page.Items {
			keys = append(keys, item.Key)
		}
		if page.NextCursor == nil {
			return keys
		}
	}
}

// visit visits a key without a token, and escapes the key as a browser would.
func (c caller) visit(key string) answer {
	c.t.Helper()
	return c.with("").send(http.MethodGet, (&url.URL{Path: "/" + key}).EscapedPath(), "")
}

// files returns the content of each file in the data folders that match a pattern, by path.
func (c caller) files(pattern string) map[string]string {
	c.t.Helper()
	files := map[string]string{}
	folders, err := filepath.Glob(filepath.Join(c.dir, pattern))
	for _, folder := range folders {
		err = errors.Join(err, filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			content, err := os.ReadFile(path)
			files[path] = string(content)
			return err
		}))
	}
	if err != nil || len(files) == 0 {
		c.t.Errorf("read %d files in %q: %v", len(files), pattern, err)
	}
	return files
}

// records returns the files of every prefix, which hold all links and the catalog. It adds the version of the accounts.
func (c caller) records() map[string]string {
	c.t.Helper()
	records := c.files("?")
	rows, err := c.root.ReadRows(c.t.Context(), wire.RowQuery{Prefix: cluster.Root, Keys: []string{mirror.VersionKey}})
	if err != nil || len(rows) != 1 {
		c.t.Errorf("read %d versions of the accounts: %v", len(rows), err)
		return records
	}
	records[mirror.VersionKey] = string(rows[0].Value)
	return records
}

// answer is a reply, with the assertions that tests make about one.
type answer struct {
	routertest.Reply
	t     *testing.T
	asked string
}

func (a answer) is(status int) {
	a.t.Helper()
	if a.Status != status {
		a.t.Errorf("%s: status %d, want %d: %.300s", a.asked, a.Status, status, a.Body)
	}
}

func (a answer) link(status int) api.Link {
	a.t.Helper()
	link := decode[api.Link](a, status)
	testkit.Equal(a.t, "ETag", a.Header.Get("ETag"), fmt.Sprintf(`"%d"`, link.Revision))
	return link
}

func (a answer) leadsTo(location string) {
	a.t.Helper()
	a.is(http.StatusFound)
	testkit.Equal(a.t, a.asked+"Location", a.Header.Get("Location"), location)
}

func (a answer) gone(cause string) {
	a.t.Helper()
	a.refused(http.StatusGone, "", cause)
	testkit.Equal(a.t, a.asked+"Location", a.Header.Get("Location"), "")
}

func (a answer) refused(status int, field, cause string) {
	a.t.Helper()
	problem := decode[api.Problem](a, status)
	if problem.Status != status || problem.Field != field || !strings.HasPrefix(problem.Detail, field) || !strings.Contains(problem.Detail, cause) {
		a.t.Errorf("%s: got %.300s, want a %d about %q that says %q", a.asked, a.Body, status, field, cause)
	}
}

func decode[T any](a answer, status int) T {
	a.t.Helper()
	a.is(status)
	var value T
	if err := json.Unmarshal([]byte(a.Body), &value); err != nil {
		a.t.Errorf("%s: %v", a.asked, err)
	}
	return value
}

func toJSON[T any](value T) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}

// together makes n calls at once, and returns their results in order.
func together[T any](n int, call func(i int) T) []T {
	results, begin := make([]T, n), make(chan struct{})
	var calls sync.WaitGroup
	for i := range n {
		calls.Go(func() {
			<-begin
			results[i] = call(i)
		})
	}
	close(begin)
	calls.Wait()
	return results
}

func countStatus(answers []answer, status int) (count int) {
	for _, a := range answers {
		if a.Status == status {
			count++
		}
	}
	return count
}

func sameList(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s = %q, want %q", what, got, want)
	}
}

func sameSet(t *testing.T, what string, got, want []string) {
	t.Helper()
	sameList(t, what, slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))...)
}
