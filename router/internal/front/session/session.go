// Package session keeps who is signed in, in a sealed cookie that every router can open.
//
// The cookie holds a random secret, of which the root stores only the hash. So a session ends when its row is removed,
// and whoever has the catalog's key or a backup can forge none.
package session

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"time"

	"github.com/valyala/fasthttp"

	"shortring/internal/cluster"
	"shortring/internal/link"
)

// Session is what a browser holds of its sign-in.
type Session struct {
	// Secret is the session's own. A cookie of format 1 has a token's secret under another name, so this is empty in
	// one.
	Secret string `json:"session"`
	// Guard is in each form too. Another site cannot read it, and so cannot post one.
	Guard string `json:"guard"`
}

// New returns the cookie's content for the session with this secret.
func New(secret string) Session {
	return Session{Secret: secret, Guard: rand.Text()}
}

// Cookie holds a value that the browser can neither read nor change, for a while.
type Cookie[T any] struct {
	Name     string
	Lifetime time.Duration
	Catalog  *cluster.Copy
	Clock    link.Clock
}

type sealed[T any] struct {
	Value T         `json:"value"`
	Ends  time.Time `json:"ends"`
}

// cipher is nil until the router has a catalog.
func (c Cookie[T]) cipher() cipher.AEAD {
	catalog := c.Catalog.Current()
	if catalog == nil {
		return nil
	}
	// These fail only for other sizes of key.
	key, _ := hkdf.Key(sha256.New, catalog.HashKey, nil, "cookie "+c.Name, 32)
	block, _ := aes.NewCipher(key)
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return aead
}

// Get reports false if the request has no such cookie, or one that is forged or has ended.
func (c Cookie[T]) Get(ctx *fasthttp.RequestCtx) (value T, found bool) {
	aead := c.cipher()
	data, err := base64.RawURLEncoding.AppendDecode(nil, ctx.Request.Header.Cookie(c.Name))
	if aead == nil || err != nil {
		return value, false
	}
	var content sealed[T]
	if data, err = aead.Open(nil, nil, data, nil); err != nil || json.Unmarshal(data, &content) != nil || !c.Clock().Before(content.Ends) {
		return value, false
	}
	return content.Value, true
}

// Set does nothing on a router that has no catalog, and so knows nobody.
func (c Cookie[T]) Set(ctx *fasthttp.RequestCtx, value T, secure bool) {
	data, err := json.Marshal(sealed[T]{Value: value, Ends: c.Clock().Add(c.Lifetime)})
	if aead := c.cipher(); aead != nil && err == nil {
		c.send(ctx, base64.RawURLEncoding.EncodeToString(aead.Seal(nil, nil, data, nil)), int(c.Lifetime.Seconds()), secure)
	}
}

// Clear has the browser drop the cookie, if it sent one. It sends none for another site, which so can sign nobody out.
func (c Cookie[T]) Clear(ctx *fasthttp.RequestCtx) {
	if len(ctx.Request.Header.Cookie(c.Name)) > 0 {
		c.send(ctx, "", -1, false)
	}
}

func (c Cookie[T]) send(ctx *fasthttp.RequestCtx, value string, seconds int, secure bool) {
	var cookie fasthttp.Cookie
	cookie.SetKey(c.Name)
	cookie.SetValue(value)
	cookie.SetPath("/admin")
	cookie.SetMaxAge(seconds)
	cookie.SetHTTPOnly(true)
	cookie.SetSecure(secure)
	cookie.SetSameSite(fasthttp.CookieSameSiteLaxMode) // not strict, or a link from elsewhere would find one signed out
	ctx.Response.Header.SetCookie(&cookie)
}
