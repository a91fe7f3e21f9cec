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
	// quietModules is the width of the blank margin that scanners need, in modules (the squares of the code).
	quietModules = 4
)

// Send replies with the QR code of a link. format is "png", which is the default, or "svg". size is the wanted side in
// pixels, and is rounded down so that each module is a whole number of pixels.
func Send(ctx *fasthttp.RequestCtx, of api.Link, format, size string) error {
	pixels, _ := strconv.Atoi(cmp.Or(size, strconv.Itoa(defaultPixels)))
	if pixels < minPixels || pixels > maxPixels {
		return api.FieldErrorf(http.StatusBadRequest, "size", "must be a number from %d to %d", minPixels, maxPixels)
	}
	// The URL is escaped to ASCII, because scanners have to guess the encoding of any other text.
	code, err := goqr.EncodeText(link.Location(of.ShortURL), goqr.Medium)
	if err != nil {
		return api.Errorf(http.StatusBadRequest, "the short link is too long for a QR code")
	}
	scale := max(1, pixels/(code.Size()+2*quietModules))
	var image []byte
	contentType := "image/png"
	format = cmp.Or(strings.ToLower(format), "png")
	switch format {
	case "png":
		image, err = drawPNG(code, scale)
	case "svg":
		contentType = "image/svg+xml"
		// For SVG the library takes the margin in pixels rather than in modules.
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
