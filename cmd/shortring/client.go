package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"path/filepath"

	"github.com/alecthomas/kong"

	"shortring/internal/api"
	"shortring/internal/cluster"
)

const (
	defaultServer = "http://127.0.0.1:8080"
	defaultData   = "data"
)

// clientFlags are those of every command that talks to a router.
type clientFlags struct {
	Server serverURL  `placeholder:"URL"   help:"The router to talk to. By default the one that serves --data, or else http://127.0.0.1:8080."`
	Token  secret     `placeholder:"TOKEN" help:"An API token. By default the admin token in --data."`
	Data   folderName `placeholder:"DIR"   help:"A local data folder to take the address and the token from (default: data)."`
}

// ProvideClient is called by kong for the commands that need a client.
func (f *clientFlags) ProvideClient() (*api.Client, error) {
	token, err := f.token()
	if err != nil {
		return nil, err
	}
	return api.NewClient(f.server(), token), nil
}

// AfterApply is called by kong. It says so if the command relies on a damaged file.
func (f *clientFlags) AfterApply(command *kong.Context) error { //nolint:unparam // kong wants a hook to return an error
	warnIfDamaged := func(name string) {
		if cluster.IsMendable(f.path(name)) {
			fmt.Fprintf(command.Stderr, "shortring: %s is damaged, so its check file is used; the node's next start mends it\n", f.path(name))
		}
	}
	if f.Server.Host == "" {
		warnIfDamaged(cluster.AddressFile)
	}
	if f.Token == "" {
		warnIfDamaged(cluster.AdminTokenFile)
	}
	return nil
}

func (f *clientFlags) path(name string) string {
	return filepath.Join(string(cmp.Or(f.Data, defaultData)), name)
}

// savedAddress is empty where no router has run.
func (f *clientFlags) savedAddress() string {
	address, _ := cluster.ReadLine(f.path(cluster.AddressFile))
	return address
}

func (f *clientFlags) server() string {
	return cmp.Or(f.Server.String(), f.savedAddress(), defaultServer)
}

func (f *clientFlags) token() (string, error) {
	if f.Token != "" {
		return string(f.Token), nil
	}
	path := f.path(cluster.AdminTokenFile)
	token, err := cluster.ReadLine(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", fmt.Errorf("no token: there is no %s, so pass --token or --data, or set SHORTRING_TOKEN", path)
	case err != nil:
		return "", fmt.Errorf("no token: %w", err)
	case f.Data == "" && f.serverIsElsewhere():
		// A folder that merely lies here must not give its admin token to a stranger.
		return "", fmt.Errorf("no token for %s: pass --token, or --data %s to send it the one in %s", f.Server.Host, defaultData, path)
	}
	return token, nil
}

func (f *clientFlags) serverIsElsewhere() bool {
	host := f.Server.Hostname()
	return f.Server.Host != "" && host != "localhost" && !net.ParseIP(host).IsLoopback() && f.Server.String() != f.savedAddress()
}

// linkClientFlags are those of the commands on links.
type linkClientFlags struct {
	clientFlags
	Domain string `placeholder:"HOST" help:"The domain of the links, or default. Without it a key is on the default domain, and a list has all."`
}

// ProvideClient is called by kong for the commands that need a client.
func (f *linkClientFlags) ProvideClient() (*api.Client, error) {
	client, err := f.clientFlags.ProvideClient()
	if err != nil {
		return nil, err
	}
	return client.On(f.Domain), nil
}
