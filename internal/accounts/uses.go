package accounts

import (
	"time"

	"shortring/internal/table"
)

// tokenUse is the value of a row of the last uses of tokens.
type tokenUse struct {
	At time.Time `json:"at"`
}

func (t Token) useKey() string {
	return table.TokenUses.Key(t.User, t.ID)
}

// LastUse returns the stored time of a token's last use, or the zero time if there is none.
func (v View) LastUse(token Token) time.Time {
	use, _ := decode[tokenUse](v.snapshot.Get(token.useKey()))
	return use.At
}

// NoteUse stores when a token was last used, provided that the token still exists. It adds no audit event.
func (p *Plan) NoteUse(token Token, at time.Time) {
	p.change.Expect = append(p.change.Expect, p.snapshot.Get(token.key()))
	p.write(newRow(token.useKey(), tokenUse{At: at}))
}
