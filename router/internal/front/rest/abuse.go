package rest

import (
	"net/http"

	"shortring/internal/api"
)

func (a *API) listBlocks(c call) error {
	all, err := a.Blocks.List(c.Caller.User)
	return respond(c, http.StatusOK, all, err)
}

func (a *API) addBlock(c call) error {
	request, err := readBody[api.NewBlock](c)
	if err != nil {
		return err
	}
	block, err := a.Blocks.Add(c.Ctx, c.Caller.User, request)
	return respond(c, http.StatusCreated, block, err)
}

func (a *API) setBlockMode(c call) error {
	request, err := readBody[api.BlockMode](c)
	if err != nil {
		return err
	}
	all, err := a.Blocks.SetMode(c.Ctx, c.Caller.User, request)
	return respond(c, http.StatusOK, all, err)
}

func (a *API) removeBlock(c call) error {
	return respondEmpty(c, a.Blocks.Remove(c.Ctx, c.Caller.User, c.pathPart("host")))
}

func (a *API) takeDown(c call) error {
	request, err := readBody[api.Takedown](c)
	if err != nil {
		return err
	}
	progress, err := a.Steps.TakeDown(c.Ctx, c.Caller, request)
	return respond(c, http.StatusOK, progress, err)
}
