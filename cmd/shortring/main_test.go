package main

import (
	"errors"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"shortring/internal/testkit"
	"shortring/internal/testkit/proctest"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){currentBinary: mainThatCanFreeze})
}

// TestScripts runs testdata/*.txtar. A script that sets a token must also give an address, in a variable or a data
// folder, or its commands would call the default port.
func TestScripts(t *testing.T) {
	t.Parallel()
	// The scripts' hundreds of short commands use the shipped binary, which is faster. Daemons run this test binary,
	// and so have the race detector if the tests do.
	shipped := filepath.Dir(testkit.Binary(t))
	testscript.Run(t, testscript.Params{
		Dir: "testdata", WorkdirRoot: testkit.Dir(t), RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, proctest.DaemonEnv...)
			env.Setenv("PATH", shipped+":"+env.Getenv("PATH"))
			env.Values[scriptKey{}] = &script{tb: env.T().(testing.TB)}
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"serve":      scriptCommand(0, (*script).serve),
			"stop-serve": scriptCommand(0, (*script).stopServe),
			"member":     scriptCommand(2, (*script).member),
			"exits":      scriptCommand(2, (*script).exits),
			"visit":      scriptCommand(1, (*script).visit),
			"browse":     scriptCommand(2, (*script).browse),
			"capture":    scriptCommand(1, (*script).capture),
			"dead-port":  scriptCommand(1, (*script).deadPort),
		},
	})
}

type scriptKey struct{}

// script holds the state that the commands of one script share.
type script struct {
	*testscript.TestScript
	tb     testing.TB
	daemon *process
}

func scriptCommand(leastArgs int, run func(*script, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated || len(args) < leastArgs {
			ts.Fatalf("this command takes at least %d arguments, and no !", leastArgs)
		}
		s := ts.Value(scriptKey{}).(*script)
		s.TestScript = ts
		run(s, args)
	}
}

// serve [NAME=VALUE…] [FLAG…] starts the daemon, and sets $URL and $PID.
func (s *script) serve(args []string) {
	var variables []string
	for len(args) > 0 && strings.HasPrefix(args[0], variablePrefix) {
		variables = append(variables, args[0])
		args = args[1:]
	}
	s.daemon = newProcess(s.tb, append([]string{"serve"}, args...)...)
	s.daemon.Dir = s.MkAbs(".")
	s.daemon.Env = append(s.daemon.Env, variables...)
	s.daemon.Start()
	s.Setenv("URL", s.daemon.URL)
	s.Setenv("PID", strconv.Itoa(s.daemon.Cmd.Process.Pid))
}

// stop-serve stops the daemon, and leaves what it wrote as stdout and stderr.
func (s *script) stopServe([]string) {
	s.daemon.Stop()
	_, outErr := s.Stdout().Write([]byte(s.daemon.Stdout()))
	_, logErr := s.Stderr().Write([]byte(s.daemon.Logs()))
	s.Check(errors.Join(outErr, logErr))
}

// member NAME COMMAND [FLAG…] starts a node that joins the daemon, and sets
// $NAME_ID and $NAME_ADDRESS.
func (s *script) member(args []string) {
	node := (&testCluster{tb: s.tb, root: s.daemon}).newMember(args[1:]...)
	node.Start()
	s.Setenv(args[0]+"_ID", node.Node)
	s.Setenv(args[0]+"_ADDRESS", node.ClusterAddress)
}

// exits CODE PROGRAM [ARG…] runs a program like "! exec", but demands that exit code and an empty stdout.
func (s *script) exits(args []string) {
	err := s.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
		s.Fatalf("got %v, want exit status %s", err, args[0])
	}
	if s.ReadFile("stdout") != "" {
		s.Fatalf("a command that failed wrote to stdout")
	}
}

// visit KEY [HOST] prints the status and the Location that the daemon answers.
func (s *script) visit(args []string) {
	request := getRequest("/" + args[0])
	if len(args) > 1 {
		request = strings.Replace(request, "Host: localhost", "Host: "+args[1], 1)
	}
	got := dial(s.tb, s.daemon.URL).ask(request)
	_, err := s.Stdout().Write([]byte(strings.TrimSpace(strconv.Itoa(got.status)+" "+got.location) + "\n"))
	s.Check(err)
}

// browse KEY N visits a key N times as a browser, and waits until the stats show N clicks. These must be the daemon's
// first clicks.
func (s *script) browse(args []string) {
	times, err := strconv.Atoi(args[1])
	s.Check(err)
	browse(s.tb, s.daemon, args[0], times)
	statsAt(s.tb, s.daemon.Client(), int64(times))
}

// capture NAME [FILE [REGEXP]] sets a variable to the text of a file, by default stdout. With a regexp, it sets the
// variable to the first group that the regexp matches in that text.
func (s *script) capture(args []string) {
	file := "stdout"
	if len(args) > 1 {
		file = args[1]
	}
	text := strings.TrimSpace(s.ReadFile(file))
	if len(args) > 2 {
		match := regexp.MustCompile(args[2]).FindStringSubmatch(text)
		if match == nil {
			s.Fatalf("no match for %s in %s", args[2], file)
		}
		text = match[1]
	}
	s.Setenv(args[0], text)
}

// dead-port NAME sets a variable to an address that refuses connections. The
// port is held but not listened on, so no other program can come to answer there.
func (s *script) deadPort(args []string) {
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	s.Check(err)
	s.Defer(func() { _ = syscall.Close(socket) })
	s.Check(syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	bound, err := syscall.Getsockname(socket)
	s.Check(err)
	s.Setenv(args[0], "127.0.0.1:"+strconv.Itoa(bound.(*syscall.SockaddrInet4).Port))
}
