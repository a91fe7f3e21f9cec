package console

func (k *Console) teamRoutes() []route {
	return nil
}
