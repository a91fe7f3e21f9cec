package main

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/internal/testkit"
)

// childEnv is added to every child's environment. No test listens on the default
// port, and a race ends the process, since one that is killed could not report it.
var childEnv = []string{"SHORTRING_LISTEN=127.0.0.1:0", "GORACE=atexit_sleep_ms=0 halt_on_error=1"}

// process is a daemon in a process of its own: this test binary, which TestMain
// puts on the PATH as shortring. It is killed when its test ends.
type process struct {
	// What the daemon announced at its latest start. Ports change at each one.
	Node           string `json:"node"`
	ClusterAddress string `json:"cluster_address"`
	URL            string `json:"url"`
	TLSAddress     string `json:"tls_address"`
	MetricsURL     string `json:"metrics_url"`
	AdminTokenFile string `json:"admin_token_file"`

	tb      testing.TB
	program string
	args    []string
	dir     string
	env     []string
	// streams is the folder of its stdout and stderr. In files, they never block it.
	streams string
	cmd     *exec.Cmd
	exited  chan struct{}
	// afterStart, if it is set, corrects what the daemon announced.
	afterStart func()
}

// programOf holds the tests that called useShippedBinary.
var programOf sync.Map

// useShippedBinary makes a test's later processes the binary as it is shipped. The race detector makes a
// process several times slower, so a test that repeats its steps for many cases keeps it for only one.
func useShippedBinary(t *testing.T) {
	t.Helper()
	programOf.Store(t, testkit.Binary(t))
}

// newProcess prepares a daemon that will run in a new folder.
func newProcess(tb testing.TB, args ...string) *process {
	tb.Helper()
	inherited := slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, variablePrefix) })
	p := &process{
		tb: tb, program: "shortring", args: args, env: append(inherited, childEnv...),
		dir: testkit.Dir(tb), streams: testkit.Dir(tb),
	}
	if shipped, ok := programOf.Load(tb); ok {
		p.program = shipped.(string)
	}
	tb.Cleanup(func() {
		if p.cmd != nil {
			p.kill()
			if logs := p.logs(); tb.Failed() || strings.Contains(logs, "DATA RACE") {
				tb.Errorf("the log of shortring %q:\n%s", args, logs)
			}
		}
	})
	return p
}

// startDaemon returns a daemon that is ready.
func startDaemon(tb testing.TB, args ...string) *process {
	tb.Helper()
	p := newProcess(tb, args...)
	p.start()
	return p
}

// start starts the daemon, or starts it again in the same folder, and waits until it is ready.
func (p *process) start() {
	p.tb.Helper()
	p.spawn("--json")
	p.await("it announces itself", func() bool { return json.Unmarshal([]byte(p.stdout()), p) == nil })
	if p.afterStart != nil {
		p.afterStart()
	}
}

// spawn is start without the wait. Logs add up over starts; stdout does not.
func (p *process) spawn(moreArgs ...string) {
	p.tb.Helper()
	stdout, err := os.Create(filepath.Join(p.streams, "stdout"))
	testkit.Must(p.tb, err)
	stderr, err := os.OpenFile(filepath.Join(p.streams, "stderr"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	testkit.Must(p.tb, err)

	cmd, exited := exec.Command(p.program, p.onOwnHost(slices.Concat(p.args, moreArgs))...), make(chan struct{})
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = p.dir, p.env, stdout, stderr
	testkit.Must(p.tb, errors.Join(cmd.Start(), stdout.Close(), stderr.Close()))
	p.cmd, p.exited = cmd, exited
	go func() {
		_ = cmd.Wait() // the outcome is in ProcessState
		close(exited)
	}()
}

// onOwnHost moves `--cluster-listen anyPort` to a loopback address that no other test uses. Peers
// keep calling a node's old address, and refuse to start if a node of another cluster has taken it.
func (p *process) onOwnHost(args []string) []string {
	p.tb.Helper()
	for i := 1; i < len(args); i++ {
		if args[i-1] == "--cluster-listen" && args[i] == anyPort {
			args[i] = testkit.OwnHost(p.tb).String() + ":0"
		}
	}
	return args
}

// await waits for a condition, and fails at once if the daemon ends first.
func (p *process) await(what string, holds func() bool) {
	p.tb.Helper()
	testkit.Eventually(p.tb, what, func() bool {
		ended := p.ended()
		held := holds()
		if ended && !held {
			p.tb.Fatalf("the daemon ended (%v) while waiting until %s", p.cmd.ProcessState, what)
		}
		return held
	})
}

func (p *process) ended() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

func (p *process) signal(signal syscall.Signal) {
	p.tb.Helper()
	testkit.Must(p.tb, p.cmd.Process.Signal(signal))
}

// wait returns the exit code, which is -1 if a signal ended the process.
func (p *process) wait() int {
	p.tb.Helper()
	testkit.Eventually(p.tb, "the daemon ends", p.ended)
	return p.cmd.ProcessState.ExitCode()
}

// stop sends SIGTERM, and wants a clean exit.
func (p *process) stop() {
	p.tb.Helper()
	p.signal(syscall.SIGTERM)
	testkit.Equal(p.tb, "the exit code after SIGTERM", p.wait(), 0)
}

// kill is kill -9.
func (p *process) kill() {
	_ = p.cmd.Process.Kill() // it may have ended already
	<-p.exited
}

func (p *process) stdout() string {
	return readFile(p.tb, filepath.Join(p.streams, "stdout"))
}

func (p *process) logs() string {
	return readFile(p.tb, filepath.Join(p.streams, "stderr"))
}

// path resolves a name as the daemon does.
func (p *process) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(p.dir, name)
}

func (p *process) adminToken() string {
	p.tb.Helper()
	token, err := cluster.ReadLine(p.path(p.AdminTokenFile))
	testkit.Must(p.tb, err)
	return token
}

// client returns an admin's client, which is good until the next start.
func (p *process) client() *api.Client {
	p.tb.Helper()
	client := api.NewClient(p.URL, p.adminToken())
	p.tb.Cleanup(client.Close)
	return client
}

func readFile(tb testing.TB, name string) string {
	tb.Helper()
	content, err := os.ReadFile(name)
	testkit.Must(tb, err)
	return string(content)
}

// setFlag sets a flag that is given as two arguments, for the next start.
func (p *process) setFlag(name, value string) {
	if i := slices.Index(p.args, name); i >= 0 {
		p.args[i+1] = value
	} else {
		p.args = append(p.args, name, value)
	}
}

// hang returns once the daemon has stopped dead, with its sockets still open.
func (p *process) hang() {
	p.tb.Helper()
	p.signal(syscall.SIGSTOP)
	var status syscall.WaitStatus
	_, err := syscall.Wait4(p.cmd.Process.Pid, &status, syscall.WUNTRACED, nil)
	testkit.Must(p.tb, err)
}

func (p *process) resume() {
	p.tb.Helper()
	p.signal(syscall.SIGCONT)
}

func writeFile(tb testing.TB, name, content string) {
	tb.Helper()
	testkit.Must(tb, os.WriteFile(name, []byte(content), 0o600))
}

func eachOf(nodes []*process, do func(*process)) {
	for _, node := range nodes {
		do(node)
	}
}
