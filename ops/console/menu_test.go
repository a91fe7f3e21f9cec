package console

import (
	"fmt"
	"testing"

	"shortring/internal/testkit"
)

func TestAnAdminsMenuStaysOnOneLineInADesktopWindow(t *testing.T) {
	s := serve(t)
	b := newTab(t, s.url, "UTC")
	b.signIn(s.addUser(t, "an-admin-with-a-very-long-name", "admin").Secret)
	for _, width := range []int64{1000, 1100, 1160, 1400} {
		b.look(width, "light")
		lines := eval[int](b, `new Set([...document.querySelectorAll(".top nav a")].map(a => a.offsetTop)).size`)
		testkit.Equal(t, fmt.Sprint("lines of the menu at ", width), lines, 1)
		overflows := eval[bool](b, `document.documentElement.scrollWidth > document.documentElement.clientWidth`)
		testkit.Equal(t, fmt.Sprint("the page is too wide at ", width), overflows, false)
	}
}
