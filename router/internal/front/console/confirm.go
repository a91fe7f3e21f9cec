package console

import "cmp"

// question is asked before what is hard to undo, or stops links.
type question struct {
	Title, Text, Action string
	// Back is where Cancel leads. If it is empty, Cancel sends the form again with "cancelled", so that what was typed is kept.
	Back string
	// Answer is what the button sends as "confirmed". It is "yes", unless a graver question may follow.
	Answer string
	// Path and Multipart say how the form was sent, and so how to send it again.
	Path      string
	Multipart bool
}

// ask answers a form with a question. Its button sends the same form again.
func ask(c *call, section string, q question) error {
	q.Answer = cmp.Or(q.Answer, "yes")
	q.Path = string(c.HTTP.URI().RequestURI())
	q.Multipart = len(c.HTTP.Request.Header.MultipartFormBoundary()) > 0
	return render(c, "confirm", section, q.Title, q)
}

// confirmed reports whether the form answers a question.
func (f *form) confirmed() bool {
	return f.checked("confirmed")
}
