package console

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
)

// Once returns the value of the hidden field "once", which every form that makes something has. It is new on each page,
// so sending a form again can be told from filling in another. A form that was refused keeps its value, since
// a refusal may hide a write whose answer was lost.
func (f *form) Once() string {
	return cmp.Or(f.Get("once"), rand.Text())
}

// onceKey is the same whenever this session sends the same form with the same values, and nobody without
// the session can compute it. It is empty for a form that has no field "once".
func (c *call) onceKey() string {
	if !c.form.checked("once") {
		return ""
	}
	sum := sha256.Sum256([]byte(c.session.Secret + "\n" + c.form.Encode()))
	return hex.EncodeToString(sum[:])
}
