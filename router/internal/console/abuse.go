package console

import (
	"cmp"

	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/router/internal/history"
)

const blocksPath = "/admin/blocks"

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
	_, err := k.Blocks.Add(c.Ctx, c.Caller.User, api.NewBlock{Host: c.form.Get("host"), Reason: c.form.Get("reason"), Allow: c.form.checked("allow")})
	return finish(c, err, blocksPath, "added", k.showBlocks)
}

func (k *Console) removeBlock(c *call) error {
	return finish(c, k.Blocks.Remove(c.Ctx, c.Caller.User, c.form.Get("entry")), blocksPath, "removed", k.showBlocks)
}

func (k *Console) setBlockMode(c *call) error {
	mode := c.form.Get("to")
	if mode == api.AllowlistMode && c.admin() && !confirmed(c, "blocks", "Allow only listed hosts?", question{
		Text: "Every link to a host that is not allowed here will stop working.", Action: "Allow only these", Back: blocksPath,
	}) {
		return nil
	}
	_, err := k.Blocks.SetMode(c.Ctx, c.Caller.User, api.BlockMode{Mode: mode})
	return finish(c, err, blocksPath, "saved", k.showBlocks)
}

type auditPage struct {
	api.AuditPage
	Kinds, Actions []string
	catalog        *cluster.Catalog
}

// Subject gives a user or a token its name, while it exists. The log has only its id.
func (p auditPage) Subject(entry api.AuditEntry) string {
	switch entry.Kind {
	case "user":
		return cmp.Or(p.catalog.Users[entry.Subject].Name, entry.Subject)
	case "token":
		for _, token := range p.catalog.Tokens {
			if token.ID == entry.Subject {
				return cmp.Or(token.Name, token.ID) + " of " + p.catalog.Users[token.User].Name
			}
		}
	}
	return entry.Subject
}

func (k *Console) showAudit(c *call) error {
	q := c.query
	page, err := k.History.List(c.Ctx, c.Caller.User, api.AuditQuery{
		User: q.Get("user"), Kind: q.Get("kind"), Action: q.Get("action"), Subject: q.Get("subject"), Cursor: q.Get("cursor"),
	})
	if q.fail(err) && !c.admin() {
		return err
	}
	return render(c, "audit", "audit", "Audit log", auditPage{AuditPage: page, Kinds: history.Kinds, Actions: history.Actions, catalog: k.Accounts.Catalog.Current()})
}
