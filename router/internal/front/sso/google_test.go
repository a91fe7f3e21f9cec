package sso

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"

	"shortring/internal/access"
	"shortring/internal/testkit"
)

const googleIssuer = "https://" + googleHost

// startFakeProvider returns a Provider that sends every call to a test server on loopback, whatever the issuer's name
// is. The server uses the authorization code of a sign-in as the claims of the ID token that it returns.
func startFakeProvider(t *testing.T, issuer string) *Provider {
	t.Helper()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	testkit.Must(t, err)
	discovery := &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: key.Public(), KeyID: "key", Algorithm: oidc.RS256}}}
	discovery.SetIssuer(issuer)
	mux := http.NewServeMux()
	mux.Handle("/", discovery)
	mux.HandleFunc("/token", func(w http.ResponseWriter, r *http.Request) {
		signed := oidctest.SignIDToken(key, "key", oidc.RS256, r.FormValue("code"))
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(map[string]string{"access_token": "unused", "id_token": signed})
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)

	provider, err := New(Config{Issuer: issuer, ClientID: "shortring", Roles: []string{
		"domain:work.example=author", "domain:brand.example=editor", "email:boss@work.example=admin",
		"email:guest@other.example=viewer", "email:example@gmail.com=viewer",
	}}, time.Now)
	testkit.Must(t, err)
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", server.Listener.Addr().String())
	}
	provider.client.Transport = &http.Transport{DialContext: dial, DialTLSContext: dial, DisableKeepAlives: true}
	return provider
}

func signIn(t *testing.T, provider *Provider, issuer, email, hostedDomain string) Person {
	t.Helper()
	claims := fmt.Sprintf(`"iss": %q, "aud": "shortring", "sub": "1", "nonce": "n", "exp": %d, "email": %q, "email_verified": true`,
		issuer, time.Now().Add(time.Hour).Unix(), email)
	if hostedDomain != "" {
		claims += fmt.Sprintf(`, "hd": %q`, hostedDomain)
	}
	person, err := provider.Finish(t.Context(), Attempt{Nonce: "n"}, "{"+claims+"}")
	testkit.Must(t, err)
	return person
}

func TestGoogleMustNameTheOrganisationOfAnAddress(t *testing.T) {
	provider := startFakeProvider(t, googleIssuer)
	for _, account := range []struct {
		email, hostedDomain string
		want                access.Role
	}{
		{"ann@work.example", "", ""},
		{"boss@work.example", "", ""},
		{"guest@other.example", "", ""},
		{"ann@work.example", "elsewhere.example", ""},
		{"boss@work.example", "elsewhere.example", ""},
		{"ann@work.example", "Work.example", access.Author},
		{"boss@work.example", "work.example", access.Admin},
		{"guest@other.example", "other.example", access.Viewer},
		{"ann@brand.example", "work.example", access.Editor},
		{"example@gmail.com", "", access.Viewer},
	} {
		for _, spelling := range []string{googleIssuer, googleHost} {
			person := signIn(t, provider, spelling, account.email, account.hostedDomain)
			testkit.Equal(t, fmt.Sprint("the role of ", account, " from ", spelling), person.Role, account.want)
			if account.want == "" {
				testkit.Equal(t, person.WhyNot+": names the claim", strings.Contains(person.WhyNot, `"hd"`), true)
			}
		}
	}
}

func TestOtherProvidersNeedNoOrganisation(t *testing.T) {
	const issuer = "https://id.example.com"
	person := signIn(t, startFakeProvider(t, issuer), issuer, "ann@work.example", "")
	testkit.Equal(t, "the role", person.Role, access.Author)
}
