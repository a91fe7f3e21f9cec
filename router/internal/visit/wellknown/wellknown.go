// Package wellknown serves the files that every domain has besides its links: robots.txt, favicon.ico and everything
// under .well-known.
//
// It never serves a file from outside its folder, a hidden file, or a file from another domain's subfolder.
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

// maxFileBytes is the size of the largest file that is served. It is several times what Apple or Google will read.
const maxFileBytes = 1 << 20

const wellKnown = ".well-known"

// These are the built-in robots.txt of the default domain and of the other domains. Both let crawlers visit links,
// because previews in chats and a destination's search ranking depend on that.
var (
	robotsOfDefault = []byte("User-agent: *\nDisallow: /api/\nDisallow: /admin/\n" +
		"Disallow: /rest/\nDisallow: /v4/\nDisallow: /yourls-api.php\n")
	robotsOfOthers = []byte("User-agent: *\nDisallow:\n")
)

// Files serves the files in Dir. It reads them at each request, so a change takes effect at once. If Dir is empty, it
// serves only the built-in robots.txt.
type Files struct {
	Dir   string
	Pages *reply.Pages
}

// Check returns an error if Dir is set but cannot be read.
func (f Files) Check() error {
	if f.Dir == "" {
		return nil
	}
	if _, err := os.ReadDir(f.Dir); err != nil {
		return fmt.Errorf("--well-known: %w", err)
	}
	return nil
}

// Serve answers a request for a file. sent is the request's path as it was sent, without the leading slash.
func (f Files) Serve(ctx *fasthttp.RequestCtx, memory *budget.Budget, domain *hosts.Domain, sent []byte) {
	name := string(link.AppendUnescaped(nil, sent))
	var content []byte
	file, size := f.open(cmp.Or(domain.Name, hosts.DefaultName), name)
	found := file != nil
	if found {
		defer file.Close() //nolint:errcheck // The file is only read.
		if memory.Of(ctx).Keep(budget.Overhead(&ctx.Request.Header)+size) != nil {
			reply.Problem(ctx, budget.ErrBusy)
			return
		}
		content = make([]byte, size)
		_, err := io.ReadFull(file, content)
		found = err == nil
	}
	if !found && string(sent) == "robots.txt" {
		found = true
		content = robotsOfOthers
		if domain.Default() {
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
	// Remove any byte order mark that an editor has added, because phones would ignore a file that has one.
	if contentType == "application/json" {
		content = bytes.TrimPrefix(content, []byte("\ufeff"))
	}
	reply.Bytes(ctx, http.StatusOK, contentType, content)
	ctx.Response.Header.Set("Cache-Control", "public, max-age=3600")
	// Sandbox the file, because the console is served from the same origin.
	ctx.Response.Header.Set("Content-Security-Policy", "sandbox")
}

// open looks for a file first in the domain's own subfolder, and then in Dir itself. It returns the file and its size,
// or nil if there is no such file that may be served.
func (f Files) open(domainFolder, name string) (*os.File, int) {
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
	defer root.Close() //nolint:errcheck // The folder is only read.
	for _, folder := range []string{domainFolder, "."} {
		// A folder that contains .well-known is treated as the root of a web site. Names are then looked up by their
		// full path, so that the site's other files are not served as if they were under .well-known.
		file := bare
		_, err := root.Lstat(path.Join(folder, wellKnown))
		if err == nil {
			file = name
		}
		opened, size := openFile(root, path.Join(folder, file))
		if opened != nil {
			return opened, size
		}
	}
	return nil, 0
}

// openFile returns the open file and its size. It returns nil unless the name is a regular file of at most
// maxFileBytes.
func openFile(root *os.Root, name string) (*os.File, int) {
	file, err := root.Open(name)
	if err != nil {
		return nil, 0
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() > maxFileBytes {
		_ = file.Close() // Nothing was read or written, so an error does not matter.
		return nil, 0
	}
	return file, int(info.Size())
}
