//go:build linux

package main

import (
	"bytes"
	"context"
	_ "embed"
	"os"
	"path/filepath"
	"text/template"

	"shortring/internal/api"
)

//go:embed scripts/nginx.conf
var nginxConfig string

const noAccessLog = "off"

// nginxSettings holds the values for scripts/nginx.conf. startNginx chooses Address.
type nginxSettings struct {
	Links              []api.Link
	Address, AccessLog string
	// If there are certificates, nginx also speaks TLS at TLSAddress.
	TLSAddress   string
	Certificates []certificate
}

// startNginx starts an nginx that serves the links from a static map. No two keys may differ only in letter case,
// because nginx's maps ignore case.
func (b *bench) startNginx(ctx context.Context, settings nginxSettings, cores []int) (*webServer, error) {
	path, err := findProgram("nginx", "/usr/sbin")
	if err != nil {
		return nil, err
	}
	// Its log goes to the same kind of filesystem as the clicks of the node that it is compared with.
	parent, err := b.fastestParent(hotKeys)
	if err != nil {
		return nil, err
	}
	dir, err := b.folder(parent)
	if err != nil {
		return nil, err
	}
	addresses, err := freeAddresses(1)
	if err != nil {
		return nil, err
	}
	settings.Address = addresses[0]
	var config bytes.Buffer
	if err := template.Must(template.New("nginx").Parse(nginxConfig)).Execute(&config, settings); err != nil {
		return nil, err
	}
	if err := os.WriteFile(filepath.Join(dir, "nginx.conf"), config.Bytes(), 0o600); err != nil {
		return nil, err
	}
	return b.startWeb(ctx, program{
		path: path, args: []string{"-p", dir, "-c", "nginx.conf", "-e", "stderr"}, dir: dir, cores: cores,
	}, addresses[0])
}
