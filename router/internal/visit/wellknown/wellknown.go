// Package wellknown serves the files that every domain has beside its links: robots.txt, favicon.ico and all under .well-known.
//
// It serves nothing from outside its folder, no hidden file, and to no domain another's subfolder.
package wellknown

import (
	"bytes"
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

	"shortring/internal/link"
	"shortring/router/internal/edge/budget"
	"shortring/router/internal/edge/reply"
	"shortring/router/internal/policy/hosts"
)

// maxFileBytes is several times what Apple or Google will read.
const maxFileBytes = 1 << 20

const wellKnown = ".well-known"

// Links may be crawled, since previews in chats and a destination's rank in searches depend on it.
var (
	robotsOfDefault = []byte("User-agent: *\nDisallow: /api/\nDisallow: /admin/\nDisallow: /rest/\nDisallow: /v4/\nDisallow: /yourls-api.php\n")
	robotsOfOthers  = []byte("User-agent: *\nDisallow:\n")
)

// Files reads from its folder at each request, so a change shows at once. With none, it has only robots.txt.
type Files struct {
	Dir   string
	Pages *reply.Pages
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

// Serve answers for a path less its first slash.
func (f Files) Serve(ctx *fasthttp.RequestCtx, memory *budget.Budget, domain *hosts.Domain, sent []byte) {
	name := string(link.AppendUnescaped(nil, sent))
	var content []byte
	file, size := f.open(cmp.Or(domain.Name, hosts.DefaultName), name)
	found := file != nil
	if found {
		defer file.Close() //nolint:errcheck // only read
		if memory.Of(ctx).Keep(budget.Overhead(&ctx.Request.Header)+size) != nil {
			reply.Problem(ctx, budget.ErrBusy)
			return
		}
		content = make([]byte, size)
		_, err := io.ReadFull(file, content)
		found = err == nil
	}
	if !found && string(sent) == "robots.txt" {
		if content, found = robotsOfOthers, true; domain.Default() {
			content = robotsOfDefault
		}
	}
	if !found || !ctx.IsGet() && !ctx.IsHead() {
		f.Pages.Send(ctx, reply.NoSuchFile)
		return
	}
	contentType := cmp.Or(mime.TypeByExtension(path.Ext(name)), "text/plain; charset=utf-8")
	if name == wellKnown+"/apple-app-site-association" {
		contentType = "application/json"
	}
	if contentType == "application/json" { // an editor's byte order mark would make phones pass over the file
		content = bytes.TrimPrefix(content, []byte("\ufeff"))
	}
	reply.Bytes(ctx, http.StatusOK, contentType, content)
	ctx.Response.Header.Set("Cache-Control", "public, max-age=3600")
	ctx.Response.Header.Set("Content-Security-Policy", "sandbox") // the console shares this origin
}

// open looks in a domain's own subfolder, and then in the folder itself. It returns the file and its size, or nil.
func (f Files) open(own, name string) (*os.File, int) {
	bare := strings.TrimPrefix(name, wellKnown+"/")
	first, _, nested := strings.Cut(bare, "/")
	inDomainFolder := nested && (first == hosts.DefaultName || strings.Contains(first, "."))
	if f.Dir == "" || !fs.ValidPath(name) || strings.Contains("/"+bare, "/.") || inDomainFolder {
		return nil, 0
	}
	root, err := os.OpenRoot(f.Dir)
	if err != nil {
		return nil, 0
	}
	defer root.Close() //nolint:errcheck // only read
	for _, folder := range []string{own, "."} {
		// A folder with a .well-known of its own is a site's root, whose other files are not ours to show.
		file := bare
		if _, err := root.Lstat(path.Join(folder, wellKnown)); err == nil {
			file = name
		}
		if opened, size := openFile(root, path.Join(folder, file)); opened != nil {
			return opened, size
		}
	}
	return nil, 0
}

func openFile(root *os.Root, name string) (*os.File, int) {
	file, err := root.Open(name)
	if err != nil {
		return nil, 0
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() > maxFileBytes {
		_ = file.Close() // nothing was read
		return nil, 0
	}
	return file, int(info.Size())
}
