// Package qr draws a short link as a QR code.
package qr

import (
	"cmp"
	"fmt"
	"mime"
	"net/http"
	"strconv"
	"strings"

	goqr "github.com/piglig/go-qr"
	"github.com/valyala/fasthttp"

	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/router/internal/edge/reply"
)

const (
	defaultPixels = 1024
	minPixels     = 128
	maxPixels     = 2048
	// quietModules is the margin that scanners need.
	quietModules = 4
)

// Send answers with the code as png, the default, or svg. Its side is the most that whole modules fill of size, in pixels.
func Send(ctx *fasthttp.RequestCtx, of api.Link, format, size string) error {
	pixels, _ := strconv.Atoi(cmp.Or(size, strconv.Itoa(defaultPixels)))
	if pixels < minPixels || pixels > maxPixels {
		return api.FieldErrorf(http.StatusBadRequest, "size", "must be a number from %d to %d", minPixels, maxPixels)
	}
	// Escaped, since scanners guess at the encoding of all else.
	code, err := goqr.EncodeText(link.Location(of.ShortURL), goqr.Medium)
	if err != nil {
		return api.Errorf(http.StatusBadRequest, "the short link is too long for a QR code")
	}
	scale := max(1, pixels/(code.Size()+2*quietModules))
	var image []byte
	contentType := "image/png"
	switch format = cmp.Or(strings.ToLower(format), "png"); format {
	case "png":
		image, err = drawPNG(code, scale)
	case "svg":
		contentType = "image/svg+xml"
		// Here the library takes the margin in pixels.
		image, err = code.ToSVGBytes(goqr.NewQrCodeImgConfig(scale, scale*quietModules, goqr.WithOptimalSVG()))
	default:
		return api.FieldErrorf(http.StatusBadRequest, "format", "must be png or svg")
	}
	if err != nil {
		return fmt.Errorf("draw a QR code: %w", err)
	}
	reply.Bytes(ctx, http.StatusOK, contentType, image)
	name := strings.ReplaceAll(of.Key, "/", "-") + "." + format
	ctx.Response.Header.Set("Content-Disposition", mime.FormatMediaType("inline", map[string]string{"filename": name}))
	return nil
}
