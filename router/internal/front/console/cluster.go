package console

import (
	"fmt"
	"slices"

	"shortring/internal/api"
)

const clusterPath = "/admin/cluster"

type clusterPage struct {
	api.Status
	Cards []prefixCard
}

type prefixCard struct {
	api.Prefix
	// Spread is an SVG path that draws a bar for the number of links in each ring. Fewest and Most are the smallest and
	// the largest of these numbers.
	Spread       string
	Fewest, Most int64
	DaysLeft     string
}

func (k *Console) showCluster(c *call) error {
	status, err := k.Prefixes.Status(c.Ctx)
	if err != nil {
		return err
	}
	page := clusterPage{Status: status}
	for _, prefix := range status.Prefixes {
		page.Cards = append(page.Cards, cardOf(prefix))
	}
	return render(c, "cluster", "cluster", "Cluster", page)
}

func cardOf(prefix api.Prefix) prefixCard {
	const height = 40
	const farOff = 36_500
	card := prefixCard{Prefix: prefix, DaysLeft: "not filling"}
	if prefix.Fill == nil {
		return card
	}
	days := prefix.Fill.DaysUntilFull
	if days != nil && *days > farOff {
		card.DaysLeft = "over 100 years"
	} else if days != nil {
		card.DaysLeft = number(int64(*days))
	}
	if rings := prefix.Fill.Rings; len(rings) > 0 {
		card.Fewest = slices.Min(rings)
		card.Most = slices.Max(rings)
		for i, links := range rings {
			card.Spread += fmt.Sprintf("M%d %dv-%d", i, height, (height*links+card.Most-1)/max(1, card.Most))
		}
	}
	return card
}

func (k *Console) changePrefix(c *call) (err error) {
	action := "open"
	change := k.Prefixes.Open
	q := question{Action: "Open", Text: "It will take new generated keys, besides the prefixes that already do."}
	if c.form.Has("seal") {
		action = "seal"
		change = k.Prefixes.Seal
		q = question{
			Action: "Seal",
			Text:   "It will take no more generated keys. Its links go on working, and it still takes edits and aliases.",
		}
	}
	prefix := c.form.Get(action)
	if !c.form.confirmed() {
		q.Title = fmt.Sprintf("%s prefix %.1s?", q.Action, prefix)
		q.Back = clusterPath
		return ask(c, "cluster", q)
	}
	_, err = change(c.Ctx, prefix)
	return finish(c, err, clusterPath, action, k.showCluster)
}
