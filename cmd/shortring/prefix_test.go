package main

import (
	"strings"
	"syscall"
	"testing"

	"shortring/internal/testkit"
)

// beginPrefixAdd starts the command, and returns once it has said the words.
func (c *testCluster) beginPrefixAdd(node, words string) *process {
	c.tb.Helper()
	command := newProcess(c.tb, "prefix", "add", "b", node, "--server", c.router.URL, "--token", c.root.adminToken())
	command.spawn()
	command.await("it says "+words, func() bool { return strings.Contains(command.logs(), words) })
	return command
}

func TestPrefixAddWaitsForANodeThatStartsLater(t *testing.T) {
	t.Parallel()
	c, book := startParked(t, 5)
	// A first start, with nobody to join, gives it an id that the cluster has not heard of.
	c.root.signal(syscall.SIGSTOP)
	node := c.startShard("b")
	node.kill()
	c.root.signal(syscall.SIGCONT)

	command := c.beginPrefixAdd(node.Node, "Waiting: ")
	node.start()
	testkit.Equal(t, "exit code", command.wait(), 0)
	if !strings.Contains(command.stdout(), "standby  "+node.Node) {
		t.Errorf("it printed %q", command.stdout())
	}
	checkHandedOver(t, c, book, node)
}

func TestPrefixAddSaysHowItsWaitEnded(t *testing.T) {
	t.Parallel()
	c, _ := startParked(t, 5)
	node := c.startShard("b", hugeReserve...)
	wantFailure := func(command *process, words string) {
		t.Helper()
		if code := command.wait(); code != exitFailure || !strings.Contains(command.logs(), words) {
			t.Fatalf("exit code %d and %q, want a failure with %q", code, command.logs(), words)
		}
	}
	const heldUp = "the handover is held up: copy the parked keys: the disk is down to its reserve"

	command := c.beginPrefixAdd(node.ClusterAddress, heldUp)
	command.signal(syscall.SIGINT)
	wantFailure(command, "the work goes on")

	command = c.beginPrefixAdd(node.ClusterAddress, heldUp)
	cancel := newProcess(t, "prefix", "cancel", "b", "--server", c.router.URL, "--token", c.root.adminToken())
	cancel.spawn()
	testkit.Equal(t, "exit code of cancel", cancel.wait(), 0)
	testkit.Equal(t, "what cancel printed", cancel.stdout(), "cancelled b\n")
	wantFailure(command, "the join was cancelled")

	// Another node's success is not this command's.
	command = c.beginPrefixAdd(node.ClusterAddress, heldUp)
	command.signal(syscall.SIGSTOP)
	testkit.Must(t, c.client().CancelPrefix(t.Context(), "b"))
	c.addPrefix("b")
	command.signal(syscall.SIGCONT)
	wantFailure(command, "the join was cancelled")
}
