package console

func (k *Console) goLinkRoutes() []route {
	return nil
}
