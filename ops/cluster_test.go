package ops

import (
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"shortring/internal/api"
	"shortring/internal/testkit"
	"shortring/internal/testkit/proctest"
)

// makeCluster starts `make cluster` with the tests' own binary, so that bin/shortring is not rebuilt.
func makeCluster(t *testing.T, block *ports, dir string) *proctest.Process {
	t.Helper()
	for _, program := range []string{"bash", "awk", "df", "seq"} {
		testkit.Program(t, program)
	}
	readFile(t, "cluster.sh") // Reading the script makes go test drop its cached result when the script changes.
	return proctest.StartGroup(t, command(t, testkit.RepoFile("."), testkit.Program(t, "make"), "--old-file=build", "cluster",
		"CLUSTER_BINARY="+testkit.Binary(t), "CLUSTER_DIR="+dir, fmt.Sprint("CLUSTER_PORT=", block.base)))
}

func TestMakeCluster(t *testing.T) {
	t.Parallel()
	const ready = "Ctrl-C stops everything."
	block, dir := reservePorts(t), filepath.Join(testkit.Dir(t), "trial cluster")
	first := makeCluster(t, block, dir)
	first.AwaitOutput(ready)

	client := api.NewClient("http://"+block.address(1), strings.TrimSpace(readFile(t, filepath.Join(dir, "a/admin-token"))))
	defer client.Close()
	awaitStates := func(want string) {
		poll(t, "the second router has "+want, func() bool {
			all, _ := client.Prefixes(t.Context())
			var states []string
			for _, prefix := range all.Items {
				states = append(states, prefix.Prefix+" "+prefix.State+prefix.Problem)
			}
			return strings.Join(states, ", ") == want
		})
	}
	awaitStates("a open, b standby, c standby")

	paste := strings.Join(captures(`(?m)^    (.*)$`, first.Output()), "\n")
	printed, err := command(t, testkit.RepoFile("."), testkit.Program(t, "bash"), "-ec", paste).CombinedOutput()
	if err != nil {
		t.Fatalf("%s\n%v\n%s", paste, err, printed)
	}
	awaitStates("a sealed, b open, c standby")
	key := captures(`(?m)^http://.*/(a\w+)$`, string(printed))[0]

	first.StopGroup(syscall.SIGINT)
	testkit.Equal(t, "all ports are free after Ctrl-C", block.free(), true)
	for _, node := range []string{"a", "b", "c", "router1", "router2"} {
		testkit.Equal(t, node+" stopped cleanly", strings.Contains(readFile(t, filepath.Join(dir, node+".log")), "msg=stopped"), true)
	}

	makeCluster(t, block, dir).AwaitOutput(ready)
	awaitStates("a sealed, b open, c standby")
	poll(t, "a link of the first run redirects", func() bool { return visit(t, "http://"+block.address(1)+"/"+key) == http.StatusFound })
}

func TestMakeClusterStopsItsNodesIfAPortIsTaken(t *testing.T) {
	t.Parallel()
	block := reservePorts(t)
	taken, err := net.Listen("tcp", block.address(0))
	testkit.Must(t, err)

	run := makeCluster(t, block, testkit.Dir(t))
	run.AwaitOutput("address already in use")
	testkit.Eventually(t, "make ends", run.Ended)
	testkit.Must(t, taken.Close())
	testkit.Equal(t, "make succeeded", run.Cmd.ProcessState.Success(), false)
	testkit.Equal(t, "all ports are free", block.free(), true)
}
