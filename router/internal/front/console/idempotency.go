package console

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
)

// Once returns the value of the hidden field "once", which is in every form that creates something. Each page gets a
// new random value, so a form that is sent twice can be told from two separate forms. A refused form keeps its value,
// because the write may have succeeded and only its reply been lost.
func (f *form) Once() string {
	return cmp.Or(f.Get("once"), rand.Text())
}

// idempotencyKey returns a key that is the same whenever this session sends the same form with the same values. Nobody
// can compute the key without the session's secret. It is empty for a form that has no field "once".
func (c *call) idempotencyKey() string {
	if !c.form.checked("once") {
		return ""
	}
	sum := sha256.Sum256([]byte(c.session.Secret + "\n" + c.form.Encode()))
	return hex.EncodeToString(sum[:])
}
