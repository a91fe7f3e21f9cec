// Package session keeps a browser's sign-in in an encrypted cookie that every router can decrypt.
//
// The cookie holds a random secret, of which the root stores only the hash. So a session ends when its row is
// removed, and even someone who has the catalog's key or a backup cannot forge a session.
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
	"shortring/router/internal/edge/basepath"
)

// Session is the content of the cookie of a signed-in browser.
type Session struct {
	// Secret identifies the session. It is empty in a cookie of format 1, which holds a token's secret under another
	// JSON name.
	Secret string `json:"session"`
	// CSRFToken is also in a hidden field of each form. Another site cannot read the token, and so cannot post a form
	// that the console accepts.
	CSRFToken string `json:"guard"`
}

// New returns the cookie's content for the session with this secret.
func New(secret string) Session {
	return Session{Secret: secret, CSRFToken: rand.Text()}
}

// Cookie stores a value in an encrypted cookie, which the browser can neither read nor change. The value expires after
// Lifetime.
type Cookie[T any] struct {
	Name     string
	Lifetime time.Duration
	Catalog  *cluster.Copy
	Clock    link.Clock
	// Marked makes the marker come and go with the cookie.
	Marked bool
}

// MarkerName names the marker, a cookie that says that the browser has signed in. The session's own cookie is sent only
// to the console, and the marker with every visit. It holds no secret, and proves nothing.
const MarkerName = "shortring-signed-in"

// HasMarker reports whether the request carries the marker.
func HasMarker(ctx *fasthttp.RequestCtx) bool {
	return len(ctx.Request.Header.Cookie(MarkerName)) > 0
}

// payload is what a cookie holds before encryption. It includes the expiry, so that the router can enforce it.
type payload[T any] struct {
	Value T         `json:"value"`
	Ends  time.Time `json:"ends"`
}

// cipher returns the cookie's cipher, whose key is derived from the catalog's key and the cookie's name. It returns nil
// until the router has a catalog.
func (c Cookie[T]) cipher() cipher.AEAD {
	catalog := c.Catalog.Current()
	if catalog == nil {
		return nil
	}
	// These three calls fail only for an invalid key size, and 32 bytes is valid.
	key, _ := hkdf.Key(sha256.New, catalog.HashKey, nil, "cookie "+c.Name, 32)
	block, _ := aes.NewCipher(key)
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return aead
}

// Get returns the value in the request's cookie. It reports false if the cookie is missing, forged or expired, or if
// the router has no catalog.
func (c Cookie[T]) Get(ctx *fasthttp.RequestCtx) (value T, found bool) {
	aead := c.cipher()
	data, err := base64.RawURLEncoding.AppendDecode(nil, ctx.Request.Header.Cookie(c.Name))
	if aead == nil || err != nil {
		return value, false
	}
	var content payload[T]
	data, err = aead.Open(nil, nil, data, nil)
	if err != nil || json.Unmarshal(data, &content) != nil || !c.Clock().Before(content.Ends) {
		return value, false
	}
	return content.Value, true
}

// Set encrypts the value and adds the cookie to the response. It does nothing on a router that has no catalog, because
// such a router has no key to encrypt with.
func (c Cookie[T]) Set(ctx *fasthttp.RequestCtx, value T, secure bool) {
	data, err := json.Marshal(payload[T]{Value: value, Ends: c.Clock().Add(c.Lifetime)})
	aead := c.cipher()
	if aead == nil || err != nil {
		return
	}
	seconds := int(c.Lifetime.Seconds())
	c.send(ctx, base64.RawURLEncoding.EncodeToString(aead.Seal(nil, nil, data, nil)), seconds, secure)
	if c.Marked {
		sendMarker(ctx, "1", seconds, secure)
	}
}

// Clear tells the browser to delete the cookie, but only if the request carried it. A browser leaves the cookie out
// when another site posts a form, so another site cannot sign anyone out.
func (c Cookie[T]) Clear(ctx *fasthttp.RequestCtx) {
	if len(ctx.Request.Header.Cookie(c.Name)) > 0 {
		c.send(ctx, "", -1, false)
	}
	if c.Marked && HasMarker(ctx) {
		sendMarker(ctx, "", -1, false)
	}
}

func (c Cookie[T]) send(ctx *fasthttp.RequestCtx, value string, seconds int, secure bool) {
	sendCookie(ctx, c.Name, value, basepath.Add(ctx, "/admin"), seconds, secure)
}

func sendMarker(ctx *fasthttp.RequestCtx, value string, seconds int, secure bool) {
	sendCookie(ctx, MarkerName, value, basepath.Add(ctx, "/"), seconds, secure)
}

func sendCookie(ctx *fasthttp.RequestCtx, name, value, path string, seconds int, secure bool) {
	var cookie fasthttp.Cookie
	cookie.SetKey(name)
	cookie.SetValue(value)
	cookie.SetPath(path)
	cookie.SetMaxAge(seconds)
	cookie.SetHTTPOnly(true)
	cookie.SetSecure(secure)
	// In strict mode, a user who followed a link from another site would appear to be signed out.
	cookie.SetSameSite(fasthttp.CookieSameSiteLaxMode)
	ctx.Response.Header.SetCookie(&cookie)
}
