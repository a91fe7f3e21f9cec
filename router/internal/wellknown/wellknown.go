// Package wellknown serves the files that every domain has beside its links: robots.txt, favicon.ico and all under .well-known.
package wellknown

import (
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"mime"
	"net/http"
	"os"
	"path"
	"strings"

	"github.com/valyala/fasthttp"

	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/router/internal/hosts"
	"shortring/router/internal/reply"
)

// maxFileBytes is several times what Apple or Google will read.
const maxFileBytes = 1 << 20

// Links may be crawled, since previews in chats and a destination's rank in searches depend on it.
var (
	robotsOfDefault = []byte("User-agent: *\nDisallow: /api/\nDisallow: /admin/\nDisallow: /rest/\nDisallow: /v4/\nDisallow: /yourls-api.php\n")
	robotsOfOthers  = []byte("User-agent: *\nDisallow:\n")
	noSuchFile      = reply.NewNotice(api.Errorf(http.StatusNotFound, "There is no such file."))
)

// Files reads from its folder at each request, so a change shows at once. With none, it has only robots.txt.
type Files struct {
	Dir string
}

// Check says why the folder cannot be served.
func (f Files) Check() error {
	if f.Dir == "" {
		return nil
	}
	if _, err := os.ReadDir(f.Dir); err != nil {
		return fmt.Errorf("--well-known: %w", err)
	}
	return nil
}

// Serve answers for a path less its first slash: from the domain's own subfolder, or else from the folder itself.
func (f Files) Serve(ctx *fasthttp.RequestCtx, domain *hosts.Domain, sent []byte) {
	name := strings.TrimPrefix(string(link.AppendUnescaped(nil, sent)), ".well-known/")
	content, found := f.read(cmp.Or(domain.Name, hosts.DefaultName), name)
	if !found {
		content, found = f.read(".", name)
	}
	if !found && string(sent) == "robots.txt" {
		if content, found = robotsOfOthers, true; domain.Default() {
			content = robotsOfDefault
		}
	}
	if !found || !ctx.IsGet() && !ctx.IsHead() {
		noSuchFile.Send(ctx)
		return
	}
	contentType := cmp.Or(mime.TypeByExtension(path.Ext(name)), "text/plain; charset=utf-8")
	if name == "apple-app-site-association" {
		contentType = "application/json"
	}
	reply.Bytes(ctx, http.StatusOK, contentType, content)
	ctx.Response.Header.Set("Cache-Control", "public, max-age=3600")
	ctx.Response.Header.Set("Content-Security-Policy", "sandbox") // the console shares this origin
}

func (f Files) read(folder, name string) ([]byte, bool) {
	if f.Dir == "" || !fs.ValidPath(name) || strings.Contains("/"+name, "/.") {
		return nil, false
	}
	file, err := os.OpenInRoot(f.Dir, path.Join(folder, name))
	if err != nil {
		return nil, false
	}
	defer file.Close() //nolint:errcheck // only read
	content, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	return content, err == nil && len(content) <= maxFileBytes
}
