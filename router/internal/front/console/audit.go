package console

import (
	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/router/internal/service/auditlog"
)

type auditPage struct {
	api.AuditPage
	Kinds, Actions []string
}

func (k *Console) showAudit(c *call) error {
	q := c.query
	page, err := k.AuditLog.List(c.Ctx, c.Caller.User, api.AuditQuery{
		User: q.Get("user"), Kind: q.Get("kind"), Action: q.Get("action"), Subject: q.Get("subject"), Cursor: q.Get("cursor"),
	})
	if q.fail(err) && !c.may(access.ReadAuditLog, access.Shared) {
		return err
	}
	return render(c, "audit", "audit", "Audit log", auditPage{AuditPage: page, Kinds: auditlog.Kinds, Actions: auditlog.Actions})
}
