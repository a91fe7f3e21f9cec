package proctest

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

// AnyPort is a loopback address on which the kernel picks a free port.
const AnyPort = "127.0.0.1:0"

// DaemonEnv is added to the environment of every daemon. It keeps the daemon off the default port. It also makes a
// data race end the process at once, because a process that is killed could not report the race in its exit code.
var DaemonEnv = []string{"SHORTRING_LISTEN=" + AnyPort, "GORACE=atexit_sleep_ms=0 halt_on_error=1"}

// Announcement is what a daemon prints on stdout when it is ready, if it was given --json.
type Announcement struct {
	Node           string `json:"node"`
	ClusterAddress string `json:"cluster_address"`
	URL            string `json:"url"`
	TLSAddress     string `json:"tls_address"`
	MetricsURL     string `json:"metrics_url"`
	AdminTokenFile string `json:"admin_token_file"`
}

// Daemon is a shortring node with a working folder of its own. It is killed when its test ends. With Spawn in place
// of Start, it can also run a short command, or another program that needs a folder.
type Daemon struct {
	Process
	// Announcement is from the latest start. A port that the kernel picked is different after each start.
	Announcement

	// Program, Args, Env and Dir describe the next start, and a test may change them between starts. An upgrade is
	// a change of Program.
	Program   string
	Args, Env []string
	Dir       string
	// AfterStart, if it is set, is called at the end of each Start. It can correct addresses in the Announcement that
	// the test cannot reach.
	AfterStart func()
}

// NewDaemon prepares a daemon that will run a program in a new folder. It does not start the daemon.
func NewDaemon(tb testing.TB, program string, args ...string) *Daemon {
	tb.Helper()
	d := &Daemon{
		Process: Process{TB: tb, outputDir: testkit.Dir(tb)},
		Program: program,
		Args:    args,
		Env:     append(Environ(), DaemonEnv...),
		Dir:     testkit.Dir(tb),
	}
	tb.Cleanup(func() {
		if d.Cmd == nil {
			return
		}
		d.Kill()
		logs := d.Logs()
		if tb.Failed() || strings.Contains(logs, "DATA RACE") {
			tb.Errorf("the log of %s %q:\n%s", d.Program, d.Args, logs)
		}
	})
	return d
}

// Start starts the daemon, or starts it again in the same folder, and waits until it is ready.
func (d *Daemon) Start() {
	d.TB.Helper()
	d.Spawn("--json")
	d.Await("it announces itself", func() bool { return json.Unmarshal([]byte(d.Stdout()), &d.Announcement) == nil })
	if d.AfterStart != nil {
		d.AfterStart()
	}
}

// Spawn starts the program with its Args followed by moreArgs, and does not wait for anything.
func (d *Daemon) Spawn(moreArgs ...string) {
	d.TB.Helper()
	cmd := exec.Command(d.Program, d.onOwnHost(slices.Concat(d.Args, moreArgs))...)
	cmd.Dir = d.Dir
	cmd.Env = d.Env
	d.launch(cmd)
}

// onOwnHost replaces AnyPort after --cluster-listen with a loopback address that no other test uses. Peers keep
// calling a node's old address, and they refuse to start if a node of another test's cluster has taken that address.
func (d *Daemon) onOwnHost(args []string) []string {
	d.TB.Helper()
	for i := 1; i < len(args); i++ {
		if args[i-1] == "--cluster-listen" && args[i] == AnyPort {
			args[i] = testkit.OwnHost(d.TB).String() + ":0"
		}
	}
	return args
}

// SetFlag adds a flag for the next start, or changes its value. The flag and its value are two separate arguments.
func (d *Daemon) SetFlag(name, value string) {
	i := slices.Index(d.Args, name)
	if i < 0 {
		d.Args = append(d.Args, name, value)
		return
	}
	d.Args[i+1] = value
}

// Path returns the file that a name means to the daemon: a relative name counts from the daemon's working folder.
func (d *Daemon) Path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(d.Dir, name)
}

// AdminToken returns the token that the daemon saved when it founded its cluster.
func (d *Daemon) AdminToken() string {
	d.TB.Helper()
	token, err := os.ReadFile(d.Path(d.AdminTokenFile))
	testkit.Must(d.TB, err)
	return strings.TrimSpace(string(token))
}

// Client returns a client that calls the daemon with AdminToken.
func (d *Daemon) Client() *api.Client {
	d.TB.Helper()
	return d.ClientWith(d.AdminToken())
}

// ClientWith returns a client that calls the daemon with a token. The client keeps the daemon's present URL, so it
// stops working if the daemon starts again on another port.
func (d *Daemon) ClientWith(token string) *api.Client {
	client := api.NewClient(d.URL, token)
	d.TB.Cleanup(client.Close)
	return client
}
