package main

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"shortring/internal/cluster"
	"shortring/internal/testkit"
)

func TestSecretIsReplacedWithoutAFailedRequest(t *testing.T) {
	t.Parallel()
	useShippedBinary(t) // Another test runs a rolling restart with the race detector.
	c := startTrio(t)
	old, fresh := readFile(t, c.secretFile()), rand.Text()+"\n"
	stranger := c.newMember("router")
	var load traffic
	for step, secrets := range []string{old + fresh, fresh + old, fresh} {
		// As behind a load balancer, each router takes traffic until its own turn to restart.
		load.edge = c.edgeOf(t, c.startRouter())
		load.aliasPrefix = fmt.Sprint("step-", step, "-")
		load.awaitReplicas(3)
		load.begin()
		for i, box := range c.boxes {
			file := box.Path(cluster.SecretFile)
			if i == 0 {
				file = c.secretFile()
			}
			writeFile(t, file, secrets)
			box.Stop()
			box.Start()
			c.awaitKeepingUp()
			load.goesOn()
		}
		load.end()
		load.checkFiles(t, "", c.boxes...)
		load.router.Stop()
	}
	stranger.Spawn()
	testkit.Equal(t, "the exit code of a node that has only the old secret", stranger.Wait(), exitFailure)
	testkit.Equal(t, "it names the cause", strings.Contains(stranger.Logs(), "another cluster secret"), true)
}
