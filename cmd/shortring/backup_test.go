package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/internal/testkit"
	"shortring/ops/backup"
	"shortring/ring"
)

// beside runs a command to its end in the daemon's working folder, so the default --data is the daemon's data folder.
func (p *process) beside(args ...string) ran {
	p.TB.Helper()
	return p.runWith(binaryFor(p.TB), args...)
}

// runWith runs a command of a given binary to its end, in the daemon's working folder.
func (p *process) runWith(binary string, args ...string) ran {
	p.TB.Helper()
	command := newProcess(p.TB, args...)
	command.Program = binary
	command.Dir = p.Dir
	command.Spawn()
	return ran{code: command.Wait(), stdout: command.Stdout(), stderr: command.Logs()}
}

// says fails the test unless the command exited with the code, and printed each of the texts on stdout or stderr.
func (r ran) says(t *testing.T, code int, words ...string) ran {
	t.Helper()
	if r.code != code {
		t.Fatalf("exit code %d, want %d:\n%s%s", r.code, code, r.stdout, r.stderr)
	}
	for _, word := range words {
		if !strings.Contains(r.stdout+r.stderr, word) {
			t.Fatalf("%q is not in:\n%s%s", word, r.stdout, r.stderr)
		}
	}
	return r
}

// backUpAt takes a backup through a server, and returns the backup's file.
func backUpAt(t *testing.T, server, token string) (file string) {
	t.Helper()
	file = filepath.Join(testkit.Dir(t), "backup")
	runAt(t.Context(), server, token, "backup", file).says(t, 0, "is a whole backup")
	return file
}

// restoredFrom restores a backup into the data folder of a daemon that has not started, and returns the daemon.
func (p *process) restoredFrom(t *testing.T, file string, flags ...string) *process {
	t.Helper()
	p.beside(append([]string{"restore", file}, flags...)...).says(t, 0, "may be missing from 20")
	return p
}

func (l *ledger) snapshot() *ledger {
	l.mu.Lock()
	defer l.mu.Unlock()
	return &ledger{links: maps.Clone(l.links)}
}

// add creates a link for each alias and records it in the ledger. It retries a create that fails, as one may during an
// election.
func (l *ledger) add(t *testing.T, client *api.Client, aliases ...string) {
	t.Helper()
	for _, alias := range aliases {
		testkit.Eventually(t, alias+" is made", func() bool {
			link, err := client.CreateLink(t.Context(), api.NewLink{LongURL: "https://example.com/" + alias, CustomAlias: alias}, alias)
			if err == nil {
				l.note(link)
			}
			return err == nil
		})
	}
}

// servedBy checks that a router lists and redirects the links in the ledger. The token is that of the cluster's admin.
func (l *ledger) servedBy(t *testing.T, router *process, token string) {
	t.Helper()
	l.checkAt(t, router, router.ClientWith(token))
}

// proxyTo starts a proxy in front of a router, and returns the proxy's URL. The proxy passes each request to intercept
// first, and forwards only those that intercept has not answered.
func proxyTo(t *testing.T, router *process, intercept func(http.ResponseWriter, *http.Request) (answered bool)) string {
	t.Helper()
	target, err := url.Parse(router.URL)
	testkit.Must(t, err)
	forward := httputil.NewSingleHostReverseProxy(target)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !intercept(w, r) {
			forward.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(proxy.Close)
	return proxy.URL
}

func flipByteOf(tb testing.TB, name string, at func(content []byte) int) {
	tb.Helper()
	content := []byte(readFile(tb, name))
	content[at(content)] ^= 0x55
	writeFile(tb, name, string(content))
}

func (p *process) spoilRecord(tb testing.TB, key string) {
	tb.Helper()
	flipByteOf(tb, p.Path("data/"+ring.Path(key)), func([]byte) int { return 10 })
}

func TestBackupUnderWritesHasAllThatWasAcknowledgedBefore(t *testing.T) {
	t.Parallel()
	box, book := startDaemon(t, "serve", "--loose-limit", "30"), &ledger{}
	client, token := box.Client(), box.AdminToken()
	book.park(t, client, 100)
	stop := keepDoing(t,
		func(int) error {
			_, err := book.create(t, client, "")
			return err
		},
		func(round int) error {
			return book.edit(t, client, fmt.Sprint("b-", 4+round%10), api.LinkEdit{LongURL: api.Some(fmt.Sprint("https://example.com/edit/", round))})
		},
	)
	testkit.Eventually(t, "the writes are under way", func() bool { return book.size() > 110 })
	before := book.snapshot()
	file := backUpAt(t, box.URL, token)
	stop()
	status, err := client.Status(t.Context())
	testkit.Must(t, err)
	testkit.Equal(t, "status shows the backup", status.LastBackup != nil, true)
	info, err := os.Stat(file)
	testkit.Must(t, err)
	testkit.Equal(t, "mode", info.Mode(), 0o600)

	twin := newProcess(t, "serve").restoredFrom(t, file)
	twin.beside("check").says(t, 0, "nothing is wrong")
	twin.Start()
	client = twin.ClientWith(token)
	_, err = client.CreateLink(t.Context(), api.NewLink{LongURL: "https://example.com/", CustomAlias: "b-3"}, "")
	// The restored node knows the erased key as soon as it serves.
	wantRefusal(t, err, http.StatusConflict, "never given out twice")
	for key, was := range before.links {
		if got, err := client.Link(t.Context(), key); was.State != "erased" && (err != nil || got.Revision < was.Revision ||
			got.Revision == was.Revision && (got.LongURL != was.LongURL || got.State != was.State)) {
			t.Fatalf("%s is %+v (%v), and was acknowledged as %+v", key, got, err, was)
		}
	}
}

func TestBackupThroughAPipe(t *testing.T) {
	t.Parallel()
	box, book := startDaemon(t, "serve"), &ledger{}
	book.park(t, box.Client(), 20)
	twin := newProcess(t, "serve")
	pipeline := exec.Command("sh", "-c", `shortring backup - --json | shortring restore - --data "$0"`, twin.Path("data"))
	var stderr bytes.Buffer
	pipeline.Dir = box.Dir
	pipeline.Env = box.Env
	pipeline.Stderr = &stderr
	if err := pipeline.Run(); err != nil {
		t.Fatalf("%v: %s", err, &stderr)
	}
	var summary backup.Summary
	testkit.Must(t, json.Unmarshal(stderr.Bytes(), &summary))
	testkit.Equal(t, "records, with the catalog", summary.Prefixes[0].Records, 21)
	twin.beside("init", "--new-admin-token").says(t, 0)
	twin.Start()
	book.servedBy(t, twin, strings.TrimSpace(readFile(t, twin.Path("data/admin-token"))))
}

func TestBackupStartsAgainAfterAHandover(t *testing.T) {
	t.Parallel()
	c, book := startParked(t, 40)
	token, file := c.root.AdminToken(), filepath.Join(testkit.Dir(t), "backup")
	// A proxy keeps answering with the status from before the handover, so the backup can learn of the handover only
	// from the root's dump.
	oldStatus, err := c.client().Status(t.Context())
	testkit.Must(t, err)
	asked, handedOver := make(chan struct{}), make(chan struct{})
	release := sync.OnceFunc(func() { close(handedOver) })
	hold := sync.OnceFunc(func() {
		close(asked)
		<-handedOver
	})
	proxy := proxyTo(t, c.router, func(w http.ResponseWriter, r *http.Request) bool {
		if strings.HasSuffix(r.URL.Path, "/status") {
			return json.NewEncoder(w).Encode(oldStatus) == nil
		}
		hold()
		return false
	})
	defer release()
	command := newProcess(t, "backup", file, "--server", proxy, "--token", token)
	command.Spawn()
	<-asked
	shard := c.addPrefix("b")
	c.root.Await("the root has dropped its copy", func() bool { return filesOfPrefix(t, c.root, "b") == 0 })
	release()
	ran{code: command.Wait(), stderr: command.Logs()}.says(t, 0, "prefix b was handed over meanwhile")

	// Every node is lost.
	for _, node := range []*process{c.root, c.router, shard} {
		node.Kill()
	}
	c.root = newProcess(t, "serve", "--cluster-listen", testkit.OwnAddress(t))
	c.root.beside("restore", file).says(t, 0, "also has these prefixes, which --prefix restores: b", "--cluster-listen")
	c.root.Start()
	c.newMember("shard").restoredFrom(t, file, "--prefix", "b").Start()
	book.add(t, c.root.ClientWith(token), "after", "b-after")
	book.servedBy(t, c.root, token)
}

func TestBackupOutlivesTheLeaderThatItReadsFrom(t *testing.T) {
	t.Parallel()
	c, book := startTrio(t), &ledger{}
	for _, box := range c.boxes {
		box.Stop()
		box.Env = append(box.Env, freezable...)
		box.Start()
	}
	leader, _ := c.awaitHealthy()
	var wanted []api.NewLink
	for i := range 100 { // These links are long enough to fill several frames of a dump.
		wanted = append(wanted, api.NewLink{LongURL: fmt.Sprintf("https://example.com/%02000d", i)})
	}
	for _, link := range createAll(t, c.clientOf(leader), wanted, "") {
		book.note(link)
	}
	book.add(t, c.clientOf(leader), "z-late")
	leader, followers := c.awaitHealthy()
	// The leader freezes when its dump reaches this damaged record.
	leader.spoilRecord(t, "z-late")
	leader.freezeAt(1, "a record cannot be read")
	file := filepath.Join(testkit.Dir(t), "backup")
	command := newProcess(t, "backup", file, "--server", followers[0].URL, "--token", c.token)
	command.Spawn()
	leader.awaitFrozen()
	leader.Kill()
	ran{code: command.Wait(), stderr: command.Logs()}.says(t, 0, "the dump was given up", "trying again")

	drill := newProcess(t, "serve").restoredFrom(t, file, "--as-new-cluster")
	drill.Start()
	book.servedBy(t, drill, c.token)
}

func TestOldBackupIsNeverLostToAWorseOne(t *testing.T) {
	t.Parallel()
	box, book := startDaemon(t, "serve"), &ledger{}
	book.add(t, box.Client(), "about", "blog")
	token := box.AdminToken()
	file := backUpAt(t, box.URL, token)
	good := readFile(t, file)

	// The proxy cuts the first dump off in the middle of a frame, and refuses the second try.
	var tried sync.Once
	proxy := proxyTo(t, box, func(w http.ResponseWriter, r *http.Request) bool {
		if !strings.HasSuffix(r.URL.Path, "/dump") {
			return false
		}
		tried.Do(func() {
			_, _ = io.WriteString(w, "H\x40{")
			_ = http.NewResponseController(w).Flush()
			panic(http.ErrAbortHandler)
		})
		r.Header.Set("Authorization", "Bearer revoked")
		return false
	})
	runAt(t.Context(), proxy, token, "backup", file).says(t, exitFailure, "trying again", "no backup was made")
	left, err := os.ReadDir(filepath.Dir(file))
	testkit.Must(t, err)
	testkit.Equal(t, "files in the folder", len(left), 1)

	box.spoilRecord(t, "blog")
	runAt(t.Context(), box.URL, token, "backup", file).says(t, exitFailure, file+".damaged is an INCOMPLETE backup", "no record of them: blog")
	testkit.Equal(t, "the old backup is as it was", readFile(t, file) == good, true)
	box.beside("backup", "--verify", file+".damaged").says(t, exitFailure, "no record of them: blog")

	twin := newProcess(t, "serve")
	twin.beside("restore", file+".damaged").says(t, exitFailure, "Restored prefix a", "no record of them: blog")
	twin.Start()
	testkit.Equal(t, "a visit to the damaged key", dial(t, twin.URL).get("/blog").status, http.StatusServiceUnavailable)
	testkit.Equal(t, "a visit to the other", dial(t, twin.URL).get("/about").status, http.StatusFound)
}

func TestKilledRestoreIsNeverServed(t *testing.T) {
	t.Parallel()
	box, book := startDaemon(t, "serve"), &ledger{}
	book.add(t, box.Client(), "about")
	file := backUpAt(t, box.URL, box.AdminToken())
	twin := newProcess(t, "serve")
	// This restore reads every record, and then waits because its pipe stays open.
	restore := exec.Command("shortring", "restore", "-")
	restore.Dir = twin.Dir
	restore.Env = twin.Env
	pipe, err := restore.StdinPipe()
	testkit.Must(t, err)
	testkit.Must(t, restore.Start())
	kill := sync.OnceFunc(func() { _, _ = restore.Process.Kill(), restore.Wait() })
	defer kill()
	_, err = io.WriteString(pipe, readFile(t, file)+"x")
	testkit.Must(t, err)
	testkit.Eventually(t, "it has written the catalog", func() bool {
		_, err := os.Stat(twin.Path("data/" + ring.Path(cluster.CatalogKey)))
		return err == nil
	})
	kill()
	for _, command := range [][]string{{"serve"}, {"check"}, {"recover", "--yes"}, {"restore", file}} {
		twin.beside(command...).says(t, exitFailure, "has not finished", "empty the folder and restore again")
	}
}

func TestBackupNoticesFilesThatAreGone(t *testing.T) {
	t.Parallel()
	box := startDaemon(t, "serve")
	(&ledger{}).add(t, box.Client(), "about", "xK3x9Qz")
	file := backUpAt(t, box.URL, box.AdminToken())
	good := readFile(t, file)
	testkit.Must(t, os.RemoveAll(box.Path("data/x")))
	runAt(t.Context(), box.URL, box.AdminToken(), "backup", file).says(t, exitFailure, "no record of them: xK3x9Qz")
	testkit.Equal(t, "the old backup is as it was", readFile(t, file) == good, true)
}

func TestBackupReplacesOnlyOneOfItsOwnCluster(t *testing.T) {
	t.Parallel()
	box, other := startDaemon(t, "serve"), startDaemon(t, "serve")
	file := backUpAt(t, box.URL, box.AdminToken())
	runAt(t.Context(), box.URL, box.AdminToken(), "backup", file).says(t, 0)
	good := readFile(t, file)
	runAt(t.Context(), other.URL, other.AdminToken(), "backup", file).says(t, exitFailure, "left as it is", "a backup of cluster")
	testkit.Equal(t, "the backup is as it was", readFile(t, file) == good, true)

	writeFile(t, file, "https://example.com/a-list-of-urls\n")
	runAt(t.Context(), box.URL, box.AdminToken(), "backup", file).says(t, exitFailure, "left as it is", "does not begin as a backup")
}

func TestWaitForANamedPipeCanBeInterrupted(t *testing.T) {
	t.Parallel()
	pipe := filepath.Join(testkit.Dir(t), "pipe")
	testkit.Must(t, syscall.Mkfifo(pipe, 0o600))
	interrupted, cancel := context.WithCancel(t.Context())
	cancel()
	runAt(interrupted, "http://127.0.0.1:1", "never-sent", "backup", "--verify", pipe).says(t, exitFailure, "interrupted")
}
