package main

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"

	"shortring/internal/testkit"
	"shortring/internal/testkit/proctest"
)

// proxyAddress is the address from which every proxy connects to a loopback address.
const proxyAddress = "127.0.0.1"

// brandedHost is the second host that the shipped configurations serve.
const brandedHost = "brand.example.org"

// proxy is a real proxy that runs one of the configurations in ops/proxy.
type proxy struct {
	t *testing.T
	// program is the name of the proxy's program, once it has been started.
	program string
	// secure and plain are the addresses that stand in for the ports 443 and 80.
	secure, plain netip.AddrPort
	// dir holds the proxy's files, and authorityFile is the certificate that its clients must trust.
	dir, authorityFile string
	authorities        *x509.CertPool
}

// proxyKind names a shipped configuration, and says how its program is run.
type proxyKind struct {
	program, file string
	// arguments writes the files that the program needs besides the configuration, and returns its arguments.
	arguments func(p *proxy, config string) []string
}

var (
	nginxKind    = proxyKind{program: "nginx", file: "nginx.conf", arguments: nginxArguments}
	shippedKinds = []proxyKind{
		nginxKind,
		{program: "caddy", file: "Caddyfile", arguments: caddyArguments},
		{program: "haproxy", file: "haproxy.cfg", arguments: haproxyArguments},
	}
)

// nginxArguments includes the configuration in a main file, as a system's nginx.conf includes those in conf.d.
func nginxArguments(p *proxy, config string) []string {
	return []string{"-p", p.dir, "-e", "stderr", "-c", p.write("main.conf", `daemon off; master_process off; pid nginx.pid;
events {}
http {
	client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
	include `+p.write("shipped.conf", config)+`;
}`)}
}

// nginxServer returns a configuration with the test's certificate, and otherwise nginx's defaults.
func nginxServer(location string) string {
	return `server {
	listen 0.0.0.0:443 ssl;
	ssl_certificate /etc/ssl/shortring/fullchain.pem;
	ssl_certificate_key /etc/ssl/shortring/privkey.pem;
	access_log off;
	` + location + `
}`
}

// caddyArguments imports the configuration in a main file. That file has Caddy issue its own certificates, and keeps it
// from contacting an authority or changing the machine's trusted certificates.
func caddyArguments(p *proxy, config string) []string {
	// As it starts, Caddy removes the empty folders of certificates, even one that it has just made to save a new
	// certificate in. It then tries again only after a minute. So each such folder has a file from the start.
	for _, host := range []string{p.secure.Addr().String(), brandedHost} {
		folder := "storage/certificates/local/" + host
		testkit.Must(p.t, os.MkdirAll(p.dir+"/"+folder, 0o700))
		p.write(folder+"/keep", "")
	}
	p.authorityFile = p.dir + "/storage/pki/authorities/local/root.crt"
	return []string{"run", "--adapter", "caddyfile", "--config", p.write("Caddyfile", fmt.Sprintf(`{
	admin off
	local_certs
	skip_install_trust
	storage file_system %s/storage
	default_bind %s
	https_port %d
	http_port %d
}
import %s
`, p.dir, p.secure.Addr(), p.secure.Port(), p.plain.Port(), p.write("shipped", config)))}
}

func haproxyArguments(p *proxy, config string) []string {
	if os.Getuid() != 0 {
		// Only root may become another user.
		config = strings.NewReplacer("user haproxy", "", "group haproxy", "").Replace(config)
	}
	return []string{"-db", "-f", p.write("haproxy.cfg", config)}
}

func (p *proxy) write(name, content string) (path string) {
	p.t.Helper()
	path = p.dir + "/" + name
	writeFile(p.t, path, content)
	return path
}

// newProxy chooses a proxy's addresses, so that a node can be given its URL before the proxy starts.
func newProxy(t *testing.T) *proxy {
	t.Helper()
	secure := netip.MustParseAddrPort(testkit.OwnAddress(t))
	return &proxy{t: t, secure: secure, plain: netip.AddrPortFrom(secure.Addr(), secure.Port()+1), dir: testkit.Dir(t)}
}

func (p *proxy) url() string {
	return "https://" + p.secure.String()
}

// shipped returns the text of a shipped configuration.
func (k proxyKind) shipped(t *testing.T) string {
	t.Helper()
	return readFile(t, testkit.RepoFile("ops/proxy/"+k.file))
}

// start runs a configuration with the test's addresses and paths in place of the example's. The URLs of the servers
// are repeated if there are fewer than three.
func (p *proxy) start(kind proxyKind, config string, servers ...string) {
	t := p.t
	t.Helper()
	p.program = kind.program
	program := proctest.NewDaemon(t, testkit.Program(t, kind.program))
	certificate := testkit.NewCertificate(t, p.secure.Addr().String())
	p.authorityFile = p.write("fullchain.pem", certificate.Cert)
	p.write("privkey.pem", certificate.Key)
	p.write("both.pem", certificate.Cert+certificate.Key)
	replacements := []string{
		"0.0.0.0:443", p.secure.String(), "0.0.0.0:80", p.plain.String(),
		"[::]:443", testkit.OwnAddress(t), "[::]:80", testkit.OwnAddress(t),
		"go.example.com", p.secure.Addr().String(), "/etc/ssl/shortring", p.dir,
	}
	for i := range 3 {
		server := strings.TrimPrefix(servers[i%len(servers)], "http://")
		replacements = append(replacements, fmt.Sprintf("192.0.2.%d:8080", i+1), server)
	}
	program.Env = append(program.Env, "HOME="+p.dir, "XDG_CONFIG_HOME="+p.dir, "XDG_DATA_HOME="+p.dir, "NO_PROXY=*")
	program.Spawn(kind.arguments(p, strings.NewReplacer(replacements...).Replace(config))...)
	p.authorities = x509.NewCertPool()
	program.Await(kind.program+" speaks TLS", func() bool {
		authority, _ := os.ReadFile(p.authorityFile) // Caddy writes the file a moment after it starts.
		p.authorities.AppendCertsFromPEM(authority)
		conn, err := tls.Dial("tcp", p.secure.String(), &tls.Config{RootCAs: p.authorities})
		if err != nil {
			time.Sleep(20 * time.Millisecond)
			return false
		}
		_ = conn.Close()
		return true
	})
}

// forEachProxy runs a parallel subtest for each shipped configuration. The subtest calls start with its servers.
func forEachProxy(t *testing.T, test func(t *testing.T, p *proxy, start func(servers ...string))) {
	t.Helper()
	for _, kind := range shippedKinds {
		t.Run(kind.program, func(t *testing.T) {
			t.Parallel()
			testkit.Program(t, kind.program)
			useShippedBinary(t)
			p := newProxy(t)
			test(t, p, func(servers ...string) { p.start(kind, kind.shipped(t), servers...) })
		})
	}
}

// runCommand runs a client command against a server URL on the proxy, and returns the command's stdout.
func (p *proxy) runCommand(server, token string, args ...string) string {
	p.t.Helper()
	command := newProcess(p.t, append(args, "--server", server, "--token", token)...)
	command.Env = append(command.Env, "SSL_CERT_FILE="+p.authorityFile, "NO_PROXY=*")
	command.Spawn()
	testkit.Equal(p.t, "the exit code of "+args[0], command.Wait(), 0)
	return command.Stdout()
}

// transportFrom returns a transport that trusts the proxy, and connects from a loopback address.
func (p *proxy) transportFrom(source netip.Addr) *http.Transport {
	dialer := &net.Dialer{LocalAddr: net.TCPAddrFromAddrPort(netip.AddrPortFrom(source, 0))}
	transport := &http.Transport{DialContext: dialer.DialContext, TLSClientConfig: &tls.Config{RootCAs: p.authorities}}
	p.t.Cleanup(transport.CloseIdleConnections)
	return transport
}

// newVisitor returns a transport that connects from a loopback address of its own.
func (p *proxy) newVisitor() *http.Transport {
	return p.transportFrom(testkit.OwnHost(p.t))
}

const firefoxAgent = "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0"

// browserRequest returns a request with a browser's agent. The headers are given as names and values in turn.
func browserRequest(t *testing.T, method, url, body string, headers ...string) *http.Request {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	testkit.Must(t, err)
	request.Header.Set("User-Agent", firefoxAgent)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Add(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	return request
}

// roundTrip sends a request once, and follows no redirect.
func roundTrip(through http.RoundTripper, request *http.Request) (answer, http.Header, error) {
	response, err := through.RoundTrip(request)
	if err != nil {
		return answer{}, nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return answer{status: response.StatusCode, location: response.Header.Get("Location"), body: string(body)}, response.Header, err
}

// getThrough sends a browser's GET, and returns the answer.
func getThrough(t *testing.T, through http.RoundTripper, url string, headers ...string) answer {
	t.Helper()
	got, _, err := roundTrip(through, browserRequest(t, http.MethodGet, url, "", headers...))
	testkit.Must(t, err)
	return got
}
