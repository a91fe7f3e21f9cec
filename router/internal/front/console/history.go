package console

func (k *Console) historyRoutes() []route {
	return nil
}
