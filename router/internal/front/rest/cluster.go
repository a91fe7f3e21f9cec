package rest

import (
	"net/http"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/router/internal/front/admission"
	"shortring/router/internal/policy/permit"
)

// clusterRoutes returns the routes of nodes, prefixes and backups.
func (a *API) clusterRoutes() []route {
	return []route{
		{method: "GET", path: "/links/{key}/location", serve: forAdmins(a.locate), cost: admission.Light},
		{method: "GET", path: "/status", serve: forBackups(a.status), cost: admission.Light},
		{method: "GET", path: "/prefixes", serve: forAdmins(a.listPrefixes), cost: admission.Light},
		{method: "POST", path: "/prefixes", serve: forAdmins(a.addPrefix)},
		{method: "POST", path: "/prefixes/{prefix}/open", serve: forAdmins(a.openPrefix)},
		{method: "POST", path: "/prefixes/{prefix}/seal", serve: forAdmins(a.sealPrefix)},
		{method: "POST", path: "/prefixes/{prefix}/cancel", serve: forAdmins(a.cancelPrefix)},
		{method: "POST", path: "/prefixes/{prefix}/pack", serve: forAdmins(a.packPrefix)},
		{method: "POST", path: "/prefixes/{prefix}/accept-loss", serve: forAdmins(a.acceptLoss)},
		{method: "POST", path: "/prefixes/{prefix}/replicas", serve: forAdmins(a.addReplica)},
		{method: "DELETE", path: "/prefixes/{prefix}/replicas/{node}", serve: forAdmins(a.removeReplica)},
		{method: "GET", path: "/prefixes/{prefix}/dump", serve: forBackups(a.dumpPrefix), cost: admission.Light},
		{method: "POST", path: "/backups", serve: forBackups(a.recordBackup)},
	}
}

// forAdmins wraps a handler so that it refuses callers who may not manage the cluster. It is for the routes that show
// or change how the cluster is built.
func forAdmins(serve func(call) error) func(call) error {
	return needing(access.ManageCluster, serve)
}

// forBackups is forAdmins for the routes that a backup needs, which the scope backup is enough for.
func forBackups(serve func(call) error) func(call) error {
	return needing(access.TakeBackup, serve)
}

func needing(action access.Action, serve func(call) error) func(call) error {
	return func(c call) error {
		if err := permit.Check(c.Caller.User, action, access.Shared); err != nil {
			return err
		}
		return serve(c)
	}
}

func (a *API) status(c call) error {
	status, err := a.Prefixes.Status(c.Ctx)
	return respond(c, http.StatusOK, status, err)
}

func (a *API) locate(c call) error {
	domain, err := c.Caller.Site.Domain(c.Caller.Domain)
	if err != nil {
		return err
	}
	location, err := a.Prefixes.Locate(c.Ctx, c.Caller.KeyOn(domain, c.key()), domain.Label)
	return respond(c, http.StatusOK, location, err)
}

func (a *API) listPrefixes(c call) error {
	status, err := a.Prefixes.Status(c.Ctx)
	return respond(c, http.StatusOK, api.List[api.Prefix]{Items: status.Prefixes}, err)
}

func (a *API) addPrefix(c call) error {
	request, err := readBody[api.NewPrefix](c)
	if err != nil {
		return err
	}
	prefix, err := a.Prefixes.Add(c.Ctx, request)
	if prefix.State == "joining" {
		return respond(c, http.StatusAccepted, prefix, err)
	}
	return respond(c, http.StatusOK, prefix, err)
}

func (a *API) openPrefix(c call) error {
	prefix, err := a.Prefixes.Open(c.Ctx, c.pathPart("prefix"))
	return respond(c, http.StatusOK, prefix, err)
}

func (a *API) sealPrefix(c call) error {
	prefix, err := a.Prefixes.Seal(c.Ctx, c.pathPart("prefix"))
	return respond(c, http.StatusOK, prefix, err)
}

func (a *API) cancelPrefix(c call) error {
	return respondEmpty(c, a.Prefixes.Cancel(c.Ctx, c.pathPart("prefix")))
}

func (a *API) packPrefix(c call) error {
	prefix, err := a.Prefixes.Pack(c.Ctx, c.pathPart("prefix"))
	return respond(c, http.StatusAccepted, prefix, err)
}

func (a *API) acceptLoss(c call) error {
	prefix, err := a.Prefixes.AcceptLoss(c.Ctx, c.Caller.User, c.pathPart("prefix"))
	return respond(c, http.StatusOK, prefix, err)
}

func (a *API) addReplica(c call) error {
	request, err := readBody[api.NewReplica](c)
	if err != nil {
		return err
	}
	prefix, err := a.Prefixes.AddReplica(c.Ctx, c.pathPart("prefix"), request)
	return respond(c, http.StatusAccepted, prefix, err)
}

func (a *API) removeReplica(c call) error {
	prefix, err := a.Prefixes.RemoveReplica(c.Ctx, c.pathPart("prefix"), c.pathPart("node"))
	return respond(c, http.StatusAccepted, prefix, err)
}
