package qr

import (
	"bytes"
	"image"
	"image/color"
	"image/png"

	goqr "github.com/piglig/go-qr"
)

var shades = color.Palette{color.White, color.Black}

// picture is an image of a QR code that computes each pixel on demand. The library's own PNG output paints all pixels
// first, which takes 28 MB at the largest size.
type picture struct {
	code *goqr.QrCode
	// scale is the side of one module, which is one square of the code, in pixels.
	scale int
}

func (picture) ColorModel() color.Model { return shades }

func (p picture) Bounds() image.Rectangle {
	side := (p.code.Size() + 2*quietModules) * p.scale
	return image.Rect(0, 0, side, side)
}

func (p picture) At(x, y int) color.Color { return shades[p.ColorIndexAt(x, y)] }

// ColorIndexAt implements image.PalettedImage, which makes package png write only one bit for each pixel.
func (p picture) ColorIndexAt(x, y int) uint8 {
	if p.code.Module(x/p.scale-quietModules, y/p.scale-quietModules) {
		return 1
	}
	return 0
}

func drawPNG(code *goqr.QrCode, scale int) ([]byte, error) {
	var encoded bytes.Buffer
	err := png.Encode(&encoded, picture{code: code, scale: scale})
	return encoded.Bytes(), err
}
