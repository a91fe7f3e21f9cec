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

// clientFlags holds the flags of every command that talks to a router.
type clientFlags struct {
	Server serverURL  `placeholder:"URL"   help:"The router to talk to. By default the one that serves --data, or else http://127.0.0.1:8080."`
	Token  secret     `placeholder:"TOKEN" help:"An API token. By default the admin token in --data."`
	Data   folderName `placeholder:"DIR"   help:"A local data folder to take the address and the token from (default: data)."`
}

// ProvideClient returns an API client for the router that the flags name. kong calls it for each command whose Run
// method takes a client.
func (f *clientFlags) ProvideClient() (*api.Client, error) {
	token, err := f.token()
	if err != nil {
		return nil, err
	}
	return api.NewClient(f.server(), token), nil
}

// AfterApply prints a warning if the command will take its address or its token from a file that is damaged but can
// still be read. kong calls it after it has parsed the flags.
func (f *clientFlags) AfterApply(command *kong.Context) error { //nolint:unparam // A kong hook must return an error.
	warnIfDamaged := func(name string) {
		if cluster.IsRepairable(f.path(name)) {
			fmt.Fprintf(command.Stderr,
				"shortring: %s is damaged, so its check file is used; the node's next start repairs it\n", f.path(name))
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

// path returns the path of a file in the local data folder.
func (f *clientFlags) path(name string) string {
	return filepath.Join(string(cmp.Or(f.Data, defaultData)), name)
}

// savedAddress returns the address that a router has saved in the data folder, or "" if no router has run there.
func (f *clientFlags) savedAddress() string {
	address, _ := cluster.ReadLine(f.path(cluster.AddressFile))
	return address
}

func (f *clientFlags) server() string {
	return cmp.Or(f.Server.String(), f.savedAddress(), defaultServer)
}

// token returns the value of --token, or else the admin token in the data folder.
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
		// The user did not name the data folder, which only happens to be in the working directory. Its admin token
		// must not be sent to a server that may have nothing to do with it.
		return "", fmt.Errorf("no token for %s: pass --token, or --data %s to send it the one in %s",
			f.Server.Host, defaultData, path)
	}
	return token, nil
}

// serverIsElsewhere reports whether --server names a router that is neither on loopback nor at the address that is
// saved in the data folder.
func (f *clientFlags) serverIsElsewhere() bool {
	host := f.Server.Hostname()
	return f.Server.Host != "" && host != "localhost" && !net.ParseIP(host).IsLoopback() &&
		f.Server.String() != f.savedAddress()
}

// linkClientFlags holds the flags of the commands that work on links.
type linkClientFlags struct {
	clientFlags
	Domain string `placeholder:"HOST" help:"The domain of the links, or default. Without it a key is on the default domain, and a list has all."`
}

// ProvideClient returns an API client whose calls apply to the domain that --domain names. kong calls it for each
// command whose Run method takes a client.
func (f *linkClientFlags) ProvideClient() (*api.Client, error) {
	client, err := f.clientFlags.ProvideClient()
	if err != nil {
		return nil, err
	}
	return client.On(f.Domain), nil
}
