package main

import (
	"os"
	"strings"
	"testing"

	"shortring/internal/format"
	"shortring/internal/testkit"
)

// oldBox is a single node of an old release, which is filled and under load.
type oldBox struct {
	*process
	site *site
	load *siteLoad
}

// startOldBox starts an oldBox. The box has been restarted once, so the first part of its data is in a checkpoint, and
// the part that the load writes is in its log.
func startOldBox(t *testing.T, old release) oldBox {
	t.Helper()
	box := oldBox{process: newProcess(t, append([]string{"serve"}, upgradeBoxFlags(t)...)...)}
	box.Program = old.binary
	box.Start()
	box.site = fillSite(t, box.process)
	box.Stop()
	box.Start()
	box.load = startSiteLoad(box.site, box.process)
	return box
}

// endCleanly stops the load and then the box. It returns what the box's folder must hold.
func (b oldBox) endCleanly() siteState {
	b.load.stop()
	b.Stop()
	return b.site.snapshot()
}

// endByKill kills the box in the middle of its load. It returns what the box's folder must hold: every write that was
// acknowledged, and the clicks that the box had shown.
func (b oldBox) endByKill() siteState {
	shown := b.site.awaitClicks(b.process)
	b.load.awaitProgress()
	b.load.interrupt(b.Kill)
	kept := b.site.snapshot()
	kept.clicks = shown.clicks
	return kept
}

// checkReopens starts a binary on the box's folder, and checks that the folder holds at least what is in kept.
func (b oldBox) checkReopens(binary string, kept siteState) {
	b.TB.Helper()
	b.Program = binary
	b.Start()
	b.load.repeatInterrupted(b.process)
	b.site.awaitClicksOf(b.process, kept) // A node that stops may leave its last clicks in its spool.
	b.site.checkBetween(b.process, kept, b.site.snapshot())
}

// forEachEnd runs a test for each release and each way in which a box can end. The test gets a box that has ended,
// and what the box's folder must hold.
func forEachEnd(t *testing.T, test func(t *testing.T, old release, box oldBox, kept siteState)) {
	t.Helper()
	forEachRelease(t, func(t *testing.T, old release) { //nolint:thelper // This function is the test itself.
		for name, end := range map[string]func(oldBox) siteState{"stopped": oldBox.endCleanly, "killed": oldBox.endByKill} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				box := startOldBox(t, old)
				test(t, old, box, end(box))
			})
		}
	})
}

func TestAnOldFolderOpensWithAllItsData(t *testing.T) {
	t.Parallel()
	forEachEnd(t, func(t *testing.T, _ release, box oldBox, kept siteState) { //nolint:thelper // This function is the test itself.
		box.checkReopens(currentBinary, kept)

		// The second start reads the folder as the current binary left it.
		box.Stop()
		box.runWith(currentBinary, "check").says(t, 0)
		box.checkReopens(currentBinary, kept)
	})
}

func TestAKillDuringTheFirstStartOnAnOldFolderLosesNothing(t *testing.T) {
	t.Parallel()
	forEachRelease(t, func(t *testing.T, old release) { //nolint:thelper // This function is the test itself.
		box := startOldBox(t, old)
		kept := box.endCleanly()
		data, original := box.Path("data"), box.Path("original")
		testkit.Must(t, os.Rename(data, original))
		box.Env = append(box.Env, freezable...)
		for _, moment := range []string{
			"the data folder has a new format",
			"has moved to its format",
			"the data folder is migrated",
		} {
			t.Log("the node is killed when it logs:", moment)
			testkit.Must(t, os.CopyFS(data, os.DirFS(original)))
			frozenBefore := strings.Count(box.Logs(), frozenMark)
			box.Program = currentBinary
			box.freezeAt(1, moment)
			box.Spawn()
			box.Await("it freezes", func() bool { return strings.Count(box.Logs(), frozenMark) > frozenBefore })
			box.Kill()

			box.checkReopens(currentBinary, kept)
			addMember(t, box.ClientWith(box.site.adminToken), "after the kill")
			box.Stop()
			box.runWith(currentBinary, "check").says(t, 0)
			testkit.Must(t, os.RemoveAll(data))
		}
	})
}

func TestCheckLeavesAnOldFolderUsableByItsRelease(t *testing.T) {
	t.Parallel()
	forEachEnd(t, func(t *testing.T, old release, box oldBox, kept siteState) { //nolint:thelper // This function is the test itself.
		box.runWith(currentBinary, "check").says(t, 0)
		box.checkReopens(old.binary, kept)
	})
}

func TestAnOldBackupRestoresWithAllItsData(t *testing.T) {
	t.Parallel()
	forEachRelease(t, func(t *testing.T, old release) { //nolint:thelper // This function is the test itself.
		box := startOldBox(t, old)
		box.load.stop()
		box.site.awaitClicks(box.process)
		file := takeBackup(t, box.process, box.site.adminToken)
		box.runWith(currentBinary, "backup", "--verify", file).says(t, 0)

		restored := startRestored(t, file)
		box.site.check(restored)
		restored.Stop()
		restored.runWith(currentBinary, "check").says(t, 0)
	})
}

func TestAStartWithNoClusterPortWaitsForTheOldRouterThatItKnew(t *testing.T) {
	t.Parallel()
	forEachRelease(t, func(t *testing.T, old release) {
		t.Helper()
		useBinary(t, old.binary)
		c := startAlone(t)
		router := c.startRouter()
		useBinary(t, currentBinary)
		box := c.boxes[0]
		awaitSavedPeers(box, router)
		box.Stop()

		box.Program = newProcess(t).Program
		box.Args = []string{"serve", "--listen", anyPort}
		box.Start()
		status, err := box.Client().Status(t.Context())
		testkit.Must(t, err)
		testkit.Equal(t, "the cluster's format", status.Format, int(format.First))
		testkit.Equal(t, "the nodes that it waits for", strings.Join(status.NotUpgraded, " "), router.Node)
	})
}
