package rest

func (a *API) teamRoutes() []route {
	return nil
}
