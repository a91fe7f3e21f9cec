package console

import "cmp"

// question is the content of a confirmation page. The console asks before a change that is hard to undo, or that stops
// links from working.
type question struct {
	Title, Text, Action string
	// Back is the address that Cancel leads to. If it is empty, Cancel sends the form again with the field "cancelled",
	// so that what the user typed is kept.
	Back string
	// Answer is the value that the button sends in the field "confirmed". It is "yes", unless a second question about a
	// more serious effect may come next.
	Answer string
	// Path and Multipart say how the form was sent, and so how to send it again.
	Path      string
	Multipart bool
}

// ask responds to a posted form with a confirmation page, whose button sends the same form again.
func ask(c *call, section string, q question) error {
	q.Answer = cmp.Or(q.Answer, "yes")
	q.Path = string(c.HTTP.URI().RequestURI())
	q.Multipart = len(c.HTTP.Request.Header.MultipartFormBoundary()) > 0
	return render(c, "confirm", section, q.Title, q)
}

// confirmed reports whether the form was sent by the confirming button of a confirmation page.
func (f *form) confirmed() bool {
	return f.checked("confirmed")
}
