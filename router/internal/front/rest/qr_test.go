package rest_test

import (
	"encoding/xml"
	"fmt"
	"image/color"
	"image/png"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

func TestQRCodesScan(t *testing.T) {
	zbarimg, admin := testkit.Program(t, "zbarimg"), startBranded(t)
	for _, test := range []struct{ domain, alias, query, path string }{
		{alias: "offer", path: "offer"},
		{alias: "docs/start", query: "&size=128", path: "docs/start"},
		{alias: "größe-夏🎉", query: "&format=png", path: "gr%C3%B6%C3%9Fe-%E5%A4%8F%F0%9F%8E%89"},
		{domain: brand, alias: "offer", path: "offer"},
	} {
		made := admin.create(toJSON(api.NewLink{URL: somewhere, Alias: test.alias, Domain: test.domain}))
		short, err := url.Parse(made.ShortURL)
		testkit.Must(t, err)
		testkit.Equal(t, "it is on the other domain", short.Hostname() == brand, test.domain != "")
		reply := admin.call("GET /links/"+url.PathEscape(test.alias)+"/qr?domain="+test.domain+test.query, "")
		reply.is(http.StatusOK)
		file := filepath.Join(t.TempDir(), "code.png")
		testkit.Must(t, os.WriteFile(file, []byte(reply.Body), 0o600))
		scanned, err := exec.CommandContext(t.Context(), zbarimg, "--quiet", "--raw", "--nodbus", file).Output()
		testkit.Must(t, err)
		testkit.Equal(t, "scanned", string(scanned), short.Scheme+"://"+short.Host+"/"+test.path+"\n")
		admin.at(test.domain, "/"+test.path).leadsTo(somewhere)
	}
	admin.call("GET /links/sale/qr?format=gif", "").refused(http.StatusBadRequest, "format", "png or svg")
	admin.call("GET /links/sale/qr?size=9000", "").refused(http.StatusBadRequest, "size", "2048")
	admin.call("GET /links/nothing/qr", "").is(http.StatusNotFound)
}

// A code with no light margin does not scan on a dark page.
func TestBothQRFormatsHaveAWhiteMargin(t *testing.T) {
	admin := start(t)
	admin.alias("sale")
	bitmap, err := png.Decode(strings.NewReader(admin.call("GET /links/sale/qr", "").Body))
	testkit.Must(t, err)
	run := func(from int, shade color.Gray) (end int) {
		for end = from; end < bitmap.Bounds().Dx() && color.GrayModel.Convert(bitmap.At(end, end)) == shade; {
			end++
		}
		return end
	}
	margin := run(0, color.Gray{Y: 255})
	module := run(margin, color.Gray{}) - margin // The corner's outer square is one module thick.
	testkit.Equal(t, "margin of the PNG", margin, 4*module)

	var svg struct {
		ViewBox string `xml:"viewBox,attr"`
		Ground  struct {
			Width string `xml:"width,attr"`
			Fill  string `xml:"fill,attr"`
		} `xml:"rect"`
		Path struct {
			Outline string `xml:"d,attr"`
		} `xml:"path"`
	}
	testkit.Must(t, xml.Unmarshal([]byte(admin.call("GET /links/sale/qr?format=svg", "").Body), &svg))
	testkit.Equal(t, "ground", svg.Ground.Width+" "+svg.Ground.Fill, "100% #FFFFFF")
	testkit.Equal(t, "viewBox", svg.ViewBox, fmt.Sprintf("0 0 %d %[1]d", bitmap.Bounds().Dx()))
	testkit.Equal(t, "the outline begins after the margin", strings.HasPrefix(svg.Path.Outline, fmt.Sprintf("M%d,%[1]d", margin)), true)
}
