package main

import (
	"strings"
	"syscall"
	"testing"

	"shortring/internal/testkit"
)

// beginPrefixAdd starts the command that gives prefix b to a node, and returns once the command has printed the words.
func (c *testCluster) beginPrefixAdd(node, words string) *process {
	c.tb.Helper()
	command := newProcess(c.tb, "prefix", "add", "b", node, "--server", c.router.URL, "--token", c.root.AdminToken())
	command.Spawn()
	command.Await("it says "+words, func() bool { return strings.Contains(command.Logs(), words) })
	return command
}

func TestPrefixAddWaitsForANodeThatStartsLater(t *testing.T) {
	t.Parallel()
	c, book := startParked(t, 5)
	// Starting the node while the root is stopped gives it an id that the cluster has not heard of.
	c.root.Signal(syscall.SIGSTOP)
	node := c.startShard("b")
	node.Kill()
	c.root.Signal(syscall.SIGCONT)

	command := c.beginPrefixAdd(node.Node, "Waiting: ")
	node.Start()
	testkit.Equal(t, "exit code", command.Wait(), 0)
	if !strings.Contains(command.Stdout(), "standby  "+node.Node) {
		t.Errorf("it printed %q", command.Stdout())
	}
	checkHandedOver(t, c, book, node)
}

func TestPrefixAddSaysHowItsWaitEnded(t *testing.T) {
	t.Parallel()
	c, _ := startParked(t, 5)
	node := c.startShard("b", hugeReserve...)
	wantFailure := func(command *process, words string) {
		t.Helper()
		if code := command.Wait(); code != exitFailure || !strings.Contains(command.Logs(), words) {
			t.Fatalf("exit code %d and %q, want a failure with %q", code, command.Logs(), words)
		}
	}
	const heldUp = "the handover is held up: copy the parked keys: the disk is down to its reserve"

	command := c.beginPrefixAdd(node.ClusterAddress, heldUp)
	command.Signal(syscall.SIGINT)
	wantFailure(command, "the work goes on")

	command = c.beginPrefixAdd(node.ClusterAddress, heldUp)
	cancel := newProcess(t, "prefix", "cancel", "b", "--server", c.router.URL, "--token", c.root.AdminToken())
	cancel.Spawn()
	testkit.Equal(t, "exit code of cancel", cancel.Wait(), 0)
	testkit.Equal(t, "what cancel printed", cancel.Stdout(), "cancelled b\n")
	wantFailure(command, "the join was cancelled")

	// The command must not report success if the prefix goes to another node than the one that it named.
	command = c.beginPrefixAdd(node.ClusterAddress, heldUp)
	command.Signal(syscall.SIGSTOP)
	testkit.Must(t, c.client().CancelPrefix(t.Context(), "b"))
	c.addPrefix("b")
	command.Signal(syscall.SIGCONT)
	wantFailure(command, "the join was cancelled")
}
