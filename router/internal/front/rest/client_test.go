package rest_test

import (
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

// client returns the Go client, behind a proxy that checks its calls against the OpenAPI document.
func (c caller) client() *api.Client {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, readErr := io.ReadAll(r.Body)
		var headers []string
		for name := range r.Header {
			headers = append(headers, name, r.Header.Get(name))
		}
		reply := c.with("").send(r.Method, r.RequestURI, string(body), headers...)
		maps.Copy(w.Header(), reply.Header)
		w.WriteHeader(reply.Status)
		_, writeErr := io.WriteString(w, reply.Body)
		testkit.Equal(c.t, "the proxy's error", errors.Join(readErr, writeErr), nil)
	}))
	c.t.Cleanup(proxy.Close)
	return api.NewClient(proxy.URL, c.token)
}

func statusOf(err error) int {
	if problem, refused := errors.AsType[*api.Problem](err); refused {
		return problem.Status
	}
	return 0
}

func TestClientManagesLinks(t *testing.T) {
	admin := start(t)
	client, ctx := admin.client(), t.Context()
	const key = "été/c++"
	for range 2 {
		_, err := client.CreateLink(ctx, api.NewLink{URL: somewhere, Alias: key, Title: "t", Tags: []string{"a&b"}}, "1")
		testkit.Must(t, err)
	}
	page, err := client.Links(ctx, api.LinkQuery{Filter: api.LinkFilter{Text: "c++", Tags: []string{"a&b"}, Owner: "admin", State: "active"}, Limit: 1})
	testkit.Must(t, err)
	testkit.Equal(t, "links", len(page.Items), 1)

	// If the client escaped this URL for HTML, the body would be over its limit.
	destination := somewhere + "?" + strings.Repeat("&", 16000)
	edit := api.LinkEdit{URL: api.Some(destination), Tags: api.Some([]string(nil))}
	_, err = client.EditLink(ctx, key, edit, 2)
	testkit.Equal(t, "status of a stale edit", statusOf(err), http.StatusPreconditionFailed)
	edited, err := client.EditLink(ctx, key, edit, 1)
	testkit.Must(t, err)
	testkit.Equal(t, "only the URL and the tags changed", edited.LongURL == destination && len(edited.Tags) == 0 && edited.Title == "t", true)

	testkit.Must(t, client.DeleteLink(ctx, key))
	restored, err := client.RestoreLink(ctx, key)
	testkit.Must(t, err)
	testkit.Equal(t, "revision", restored.Revision, 4)
	testkit.Must(t, client.EraseLink(ctx, key))
	_, err = client.Link(ctx, key)
	testkit.Equal(t, "status of an erased link", statusOf(err), http.StatusGone)
}

func TestClientManagesAccounts(t *testing.T) {
	client, ctx := start(t).client(), t.Context()
	_, err := client.AddUser(ctx, api.UserFields{Name: "a/b?"})
	testkit.Must(t, err)
	user, err := client.EditUser(ctx, "a/b?", api.UserFields{Role: "viewer"})
	testkit.Must(t, err)
	testkit.Equal(t, "role", user.Role, "viewer")
	token, err := client.CreateToken(ctx, api.NewToken{User: user.ID})
	testkit.Must(t, err)
	testkit.Must(t, client.RevokeToken(ctx, token.ID))
	tokens, err := client.Tokens(ctx)
	testkit.Must(t, err)
	testkit.Equal(t, "tokens", len(tokens.Items), 1)
	testkit.Must(t, client.RemoveUser(ctx, user.Name))
	users, err := client.Users(ctx)
	testkit.Must(t, err)
	testkit.Equal(t, "users", len(users.Items), 1)
}

func TestClientNeverRewritesText(t *testing.T) {
	admin := start(t)
	client, ctx := admin.client(), t.Context()
	const sound, latin1 = somewhere + "/\ufffd/\\ufffd", somewhere + "/caf\xe9"
	_, err := client.CreateLink(ctx, api.NewLink{URL: sound, Alias: "kept"}, "")
	testkit.Must(t, err)

	_, createErr := client.CreateLink(ctx, api.NewLink{URL: latin1}, "")
	_, editErr := client.EditLink(ctx, "kept", api.LinkEdit{URL: api.Some(latin1)}, 0)
	for _, err := range []error{createErr, editErr} {
		testkit.Equal(t, "status for text that is not UTF-8", statusOf(err), http.StatusBadRequest)
	}
	sameList(t, "links", admin.keys(""), "kept")
	testkit.Equal(t, "long_url", admin.get("kept").LongURL, sound)
}
