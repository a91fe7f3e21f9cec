package rest

func (a *API) historyRoutes() []route {
	return nil
}
