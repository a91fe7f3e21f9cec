package ops

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

// mostBoxes is the highest number that the manual gives a box.
const mostBoxes = 5

func TestEveryRunbookKeepsEveryLink(t *testing.T) {
	t.Parallel()
	testkit.Program(t, "curl")
	if runtime.GOOS != "linux" {
		t.Skip("the manual's boxes need a loopback that has more than one address")
	}
	for _, runbook := range slices.Concat(runbooksOf(t, "Upkeep"), runbooksOf(t, "Disasters")) {
		title, _, _ := strings.Cut(runbook, "\n")
		t.Run(title, func(t *testing.T) {
			t.Parallel()
			r := newReader(t)
			r.typeCommands(chapter(t, "Three boxes"))
			r.awaitHealthy(r.client(1))
			links := r.makeLinks(r.client(1), "before")
			// Without this wait, a replica that survives the disaster could rightly lack the last links.
			r.awaitHealthy(r.client(1))

			r.typeCommands(runbook)

			running := r.runningBoxes()
			client := r.client(running[0])
			r.awaitHealthy(client)
			links = append(links, r.makeLinks(client, "after")...)
			for _, box := range running {
				for _, link := range links {
					status, location := redirect(t, r.url(box)+"/"+link.Key)
					testkit.Equal(t, fmt.Sprintf("%s on box %d", link.Key, box), fmt.Sprint(status, " ", location), "302 "+link.LongURL)
				}
			}
		})
	}
}

// runbooksOf returns a chapter's sections, each with its title as the first line.
func runbooksOf(t *testing.T, title string) []string {
	t.Helper()
	sections := strings.Split(chapter(t, title), "\n### ")
	testkit.Equal(t, title+" has runbooks", len(sections) > 1, true)
	testkit.Equal(t, title+"'s blocks outside its runbooks", len(captures(consoleBlock, sections[0])), 0)
	return sections[1:]
}

func (r *reader) url(box int) string {
	return r.block.remap(fmt.Sprintf("http://127.0.0.%d:8080", box))
}

func (r *reader) client(box int) *api.Client {
	client := api.NewClient(r.url(box), strings.TrimSpace(readFile(r.t, filepath.Join(r.dir, "admin-token"))))
	r.t.Cleanup(client.Close)
	return client
}

// runningBoxes returns the numbers of the boxes that have a data folder. Each of those should be running, so it waits
// until each is ready.
func (r *reader) runningBoxes() (boxes []int) {
	for box := 1; box <= mostBoxes; box++ {
		if _, err := os.Stat(filepath.Join(r.dir, fmt.Sprint("box", box))); err != nil {
			continue
		}
		boxes = append(boxes, box)
		poll(r.t, fmt.Sprintf("box %d is ready", box), func() bool {
			_, ready := r.sh.run("curl -sf " + r.url(box) + "/readyz")
			return ready
		})
	}
	return boxes
}

// awaitHealthy waits until the root has three voters, and every replica has every write.
func (r *reader) awaitHealthy(client *api.Client) {
	r.t.Helper()
	poll(r.t, "the cluster is healthy", func() bool {
		status, err := client.Status(r.t.Context())
		r.latest = fmt.Sprintf("The status is %+v, %v", status, err)
		if err != nil || !status.Healthy {
			return false
		}
		root, votes := status.Prefixes[0].Nodes, 0
		for _, replica := range root {
			if replica.Applied != root[0].Applied {
				return false
			}
			if replica.Votes {
				votes++
			}
		}
		return votes == 3
	})
}

// makeLinks makes generated keys on the root, aliases that are parked there, and aliases on b.
func (r *reader) makeLinks(client *api.Client, when string) (links []api.Link) {
	r.t.Helper()
	for i := range 10 {
		for _, alias := range []string{"", fmt.Sprint("parked-", when, i), fmt.Sprint("b-", when, i)} {
			url := fmt.Sprint("https://example.com/", when, "/", len(links))
			link, err := client.CreateLink(r.t.Context(), api.NewLink{LongURL: url, CustomAlias: alias}, "")
			testkit.Must(r.t, err)
			links = append(links, api.Link{Key: link.Key, LongURL: url})
		}
	}
	return links
}
