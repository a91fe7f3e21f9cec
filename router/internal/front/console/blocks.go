package console

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/router/internal/service/blocklist"
)

const (
	blocksPath = "/admin/blocks"
	// stopSome is the answer that confirms stopping the links to one host. It does not confirm stopping all links.
	stopSome = "some"
)

type blocksPage struct {
	api.Blocks
	Rows rows[api.Block]
}

func (k *Console) showBlocks(c *call) error {
	all, err := k.Blocks.List(c.Caller.User)
	if err != nil {
		return err
	}
	return render(c, "blocks", "blocks", "Blocked hosts", blocksPage{Blocks: all, Rows: pageOf(c, all.Items)})
}

func (k *Console) addBlock(c *call) error {
	all, err := k.Blocks.List(c.Caller.User)
	if err != nil {
		return err
	}
	request := api.NewBlock{Host: c.form.Get("host"), Reason: c.form.Get("reason"), Allow: c.form.checked("allow")}
	host, err := link.ParseHost(request.Host)
	// Blocking a top-level domain such as com may stop most links, so it needs a confirmation.
	topLevel := err == nil && !strings.ContainsAny(host, ".:")
	if !request.Allow && !c.form.confirmed() && (topLevel || oneOfSeveralAllowed(all, host)) {
		return askToStop(c, host, "Block")
	}
	_, err = k.blocksFor(c).Add(c.Ctx, c.Caller.User, request)
	if errors.Is(err, blocklist.ErrStopsAll) {
		return askToStopAll(c, host)
	}
	return finish(c, err, blocksPath, "added", k.showBlocks)
}

func (k *Console) removeBlock(c *call) error {
	all, err := k.Blocks.List(c.Caller.User)
	if err != nil {
		return err
	}
	host := c.form.Get("entry")
	if oneOfSeveralAllowed(all, host) && !c.form.confirmed() {
		return askToStop(c, host, "Remove")
	}
	err = k.blocksFor(c).Remove(c.Ctx, c.Caller.User, host)
	if errors.Is(err, blocklist.ErrStopsAll) {
		return askToStopAll(c, host)
	}
	return finish(c, ignoreNotFound(err), blocksPath, "removed", k.showBlocks)
}

// blocksFor returns the blocklist service to use for this request. The service refuses a change that would stop every
// link, unless the user has confirmed exactly that.
func (k *Console) blocksFor(c *call) *blocklist.Service {
	if c.form.confirmed() && c.form.Get("confirmed") != stopSome {
		return k.Blocks
	}
	return k.Blocks.Cautious()
}

// oneOfSeveralAllowed reports whether links to the host work only because of its entry in the allowlist, and
// other hosts are allowed too.
func oneOfSeveralAllowed(all api.Blocks, host string) bool {
	allowed := all.Allowed()
	return all.Mode == api.AllowlistMode && len(allowed) > 1 && slices.Contains(allowed, host)
}

func askToStop(c *call, host, action string) error {
	return ask(c, "blocks", question{
		Title: "Stop the links to this host?", Action: action, Answer: stopSome, Back: blocksPath,
		Text: "Every link to " + host + " or a host under it will stop working, unless another entry allows it.",
	})
}

func askToStopAll(c *call, host string) error {
	return ask(c, "blocks", question{
		Title: "Stop every link?", Action: "Stop every link", Back: blocksPath,
		Text: fmt.Sprintf("%.300s is the last allowed host. Without it every link will stop working, and no new one can be made. ", host) +
			"To avoid that, first allow another host, or press “Allow all other hosts”.",
	})
}

func (k *Console) setBlockMode(c *call) error {
	all, err := k.Blocks.List(c.Caller.User)
	if err != nil {
		return err
	}
	mode := c.form.Get("to")
	if mode == api.AllowlistMode && !c.form.confirmed() {
		return k.askToAllowOnly(c, all.Allowed())
	}
	_, err = k.Blocks.SetMode(c.Ctx, c.Caller.User, api.BlockMode{Mode: mode})
	return finish(c, err, blocksPath, "saved", k.showBlocks)
}

func (k *Console) askToAllowOnly(c *call, allowed []string) error {
	const mostNamed = 5
	if len(allowed) == 0 {
		c.form.fail(api.Errorf(http.StatusConflict,
			"that would stop every link, since no host is allowed yet; first add the hosts to allow"))
		return k.showBlocks(c)
	}
	names := strings.Join(allowed[:min(len(allowed), mostNamed)], ", ")
	if len(allowed) > mostNamed {
		names += fmt.Sprintf(" and %d more", len(allowed)-mostNamed)
	}
	return ask(c, "blocks", question{
		Title: "Allow only listed hosts?", Action: "Allow only these", Back: blocksPath,
		Text: "Every link to a host that is not allowed here will stop working. The allowed hosts are: " + names + ".",
	})
}
