package main

import (
	"os"
	"testing"

	"shortring/internal/testkit"
)

// These cases only choose a token and an address. Nothing is sent.
func TestAdminTokenIsNotOfferedToAnotherHostUnasked(t *testing.T) {
	t.Chdir(testkit.Dir(t))
	testkit.Must(t, os.Mkdir("data", 0o700))
	testkit.Must(t, os.WriteFile("data/admin-token", []byte("the-admin-token\n"), 0o600))
	testkit.Must(t, os.WriteFile("data/address", []byte("http://here.invalid:9000\n"), 0o600))
	for _, c := range []struct {
		server string
		flags  clientFlags
		want   string
	}{
		{server: "localhost:9000", want: "the-admin-token"},
		{server: "http://[::1]:9000", want: "the-admin-token"},
		{server: "here.invalid:9000", want: "the-admin-token"},
		{server: "https://other.invalid"},
		{server: "https://other.invalid", flags: clientFlags{Data: "data"}, want: "the-admin-token"},
		{server: "https://other.invalid", flags: clientFlags{Token: "its-own-token"}, want: "its-own-token"},
	} {
		testkit.Must(t, c.flags.Server.UnmarshalText([]byte(c.server)))
		token, err := c.flags.token()
		testkit.Equal(t, "the token for "+c.server, token, c.want)
		testkit.Equal(t, "refusal of "+c.server, err != nil, c.want == "")
	}
}
