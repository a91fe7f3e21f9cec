package console

import (
	"cmp"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/router/internal/service/auditlog"
)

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
	page, err := k.AuditLog.List(c.Ctx, c.Caller.User, api.AuditQuery{
		User: q.Get("user"), Kind: q.Get("kind"), Action: q.Get("action"), Subject: q.Get("subject"), Cursor: q.Get("cursor"),
	})
	if q.fail(err) && !c.may(access.ReadAuditLog, access.Shared) {
		return err
	}
	return render(c, "audit", "audit", "Audit log", auditPage{AuditPage: page, Kinds: auditlog.Kinds, Actions: auditlog.Actions, catalog: k.Accounts.Catalog.Current()})
}
