package console

import (
	"strings"
	"testing"
)

func TestAPersonIsInvitedAndSignsInWithAPassword(t *testing.T) {
	const password = "plum kettle orbit"
	axe, s := axeSource(t), serve(t)
	b := inspector{newTab(t, s.url, "UTC"), axe}
	b.signIn(s.token)
	b.open("/admin/users")
	b.fill("#name", "ann")
	b.enter()
	b.shows("h1", "A link for ann")
	b.check("invited")

	b.open(strings.TrimPrefix(b.text("#secret"), s.url))
	b.check("invitation")
	b.fill("#password", password)
	b.fill("#repeated", password)
	b.enter()
	b.shows(".notice", "Your password is set")

	b.follow(".top form button")
	b.check("sign-in")
	b.fill("#name", "ann")
	b.fill("#password", password)
	b.enter()
	b.shows("h1", "Links")
	b.open("/admin/account")
	b.fill("#name", "laptop")
	b.enter()
	b.shows("#secret", "sr_")
	b.check("account")
}
