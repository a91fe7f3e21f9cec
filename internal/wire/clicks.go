package wire

import (
	"context"
	"encoding/json"
	"time"

	"shortring/internal/audit"
	"shortring/internal/clicks"
	"shortring/internal/link"
)

// Clicks is a store of click tallies.
type Clicks interface {
	// Tally counts batches durably, and returns a result for each. Sending the same batch again is harmless.
	Tally(ctx context.Context, batches []clicks.Batch) ([]Result, error)

	// Summaries returns each key's clicks.Summary, in its stored form.
	Summaries(ctx context.Context, keys []string) ([]Result, error)

	// Stats adds up tallies. Without a Job it has no time limit of its own, and ends with the context.
	Stats(ctx context.Context, query StatsQuery) (StatsReport, error)

	// NoteLoss records that clicks or rows are missing. It affects only the replica that is called.
	NoteLoss(ctx context.Context, note LossNote) error
}

// LossNote says that clicks from before a time are missing.
type LossNote struct {
	At time.Time `json:"at"`
	// RowsAt, unless it is zero, is the time before which rows of tables, such as the audit log, are missing.
	RowsAt time.Time `json:"rows_at,omitzero"`
	// Accepted says that an admin has agreed to go on without the data that this replica has lost.
	Accepted bool `json:"accepted,omitempty"`
	// Audit, if it is set, is written to the audit log. Only a leader can do that.
	Audit *audit.Act `json:"audit,omitempty"`
}

// StatsQuery asks for the clicks of the link with this Key. If Key is empty, it asks for those of all links that match
// Filter.
type StatsQuery struct {
	Key    string      `json:"key,omitempty"`
	Filter link.Filter `json:"filter"`
	// Prefixes lists the prefixes whose links are counted. As with Query.Prefixes, the shard must hold them all.
	Prefixes string `json:"prefixes"`
	// Edges are the hours at which periods begin, and then the end of the last.
	Edges   []clicks.Hour `json:"edges"`
	Leaders int           `json:"leaders"`
	// GroupBy, unless it is empty, asks for the report's groups. OnlyGroups, unless it is empty, holds the ids of the
	// only groups that are wanted. SkipOthers then leaves the links that are in none of them out of the whole report.
	GroupBy    link.Grouping `json:"group_by,omitempty"`
	OnlyGroups []string      `json:"only_groups,omitempty"`
	SkipOthers bool          `json:"skip_others,omitempty"`
	Job        Job           `json:"job,omitempty"`
	// Keep has the shard give the same answer if the job is asked for again, however quickly it ended. It is for a pass
	// whose answer decides the query of a later pass, which would otherwise begin anew whenever a click came.
	Keep bool `json:"keep,omitempty"`
}

// StatsReport answers a StatsQuery.
type StatsReport struct {
	Progress
	clicks.Report
}

// Tally implements Shard.
func (c *Client) Tally(ctx context.Context, batches []clicks.Batch) ([]Result, error) {
	return askEach(ctx, c, tallyPath, EncodeBatches(batches), len(batches))
}

// Summaries implements Shard.
func (c *Client) Summaries(ctx context.Context, keys []string) ([]Result, error) {
	return askEach(ctx, c, summariesPath, encodeKeys(keys), len(keys))
}

// Stats implements Shard.
func (c *Client) Stats(ctx context.Context, query StatsQuery) (StatsReport, error) {
	return askJSON[StatsReport](ctx, c, statsPath, query)
}

// NoteLoss implements Shard.
func (c *Client) NoteLoss(ctx context.Context, note LossNote) error {
	_, err := askJSON[struct{}](ctx, c, lossPath, note)
	return err
}

func askEach(ctx context.Context, c *Client, path string, message []byte, count int) ([]Result, error) {
	results, err := ask(ctx, c, path, message, decodeResults)
	if err == nil && len(results) != count {
		return nil, errCutShort
	}
	return results, err
}

func askJSON[Answer, Question any](ctx context.Context, c *Client, path string, question Question) (answer Answer, err error) {
	message, err := json.Marshal(question)
	if err != nil {
		return answer, err
	}
	return ask(ctx, c, path, message, func(data []byte) (answer Answer, err error) {
		err = json.Unmarshal(data, &answer)
		return answer, err
	})
}

// EncodeBatches returns batches as one message.
func EncodeBatches(batches []clicks.Batch) (message []byte) {
	for _, batch := range batches {
		message = AppendField(message, batch.Encode())
	}
	return message
}

// DecodeBatches reads what EncodeBatches returned.
func DecodeBatches(message []byte) ([]clicks.Batch, error) {
	return decodeRows(message, 1, func(row [][]byte) (clicks.Batch, error) { return clicks.DecodeBatch(row[0]) })
}
