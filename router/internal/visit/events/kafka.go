package events

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

const (
	// maxKafkaRecords limits the records that the Kafka client buffers. It exceeds the number of events in a batch,
	// even if every line is as short as possible.
	maxKafkaRecords = 1 << 16

	// maxKafkaBatchBytes limits one batch of records. It is well under the megabyte that brokers accept by default.
	maxKafkaBatchBytes = 512 << 10
)

var (
	topicName = regexp.MustCompile(`^[\w.-]{1,249}$`)
	codecs    = map[string]kgo.CompressionCodec{
		"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
		"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
	}
)

type kafka struct {
	target      target
	client      *kgo.Client
	closeClient func()
}

func openKafka(text string, attempt time.Duration) (sink, error) {
	t, err := parseTarget(text, "kafka", "kafka+tls", "sasl", "compression")
	if err != nil {
		return nil, err
	}
	if !topicName.MatchString(t.path) {
		return nil, errors.New("must name a topic of letters, digits, dots, dashes and underscores, as in kafka://HOST:9092/clicks")
	}
	codec, known := codecs[cmp.Or(strings.ToLower(t.options.Get("compression")), "snappy")]
	if !known {
		return nil, errors.New("the option compression must be none, gzip, snappy, lz4 or zstd")
	}
	options := []kgo.Opt{
		kgo.SeedBrokers(t.hosts...),
		kgo.DefaultProduceTopic(t.path),
		kgo.ClientID("shortring"),
		kgo.DisableClientMetrics(),
		kgo.ProducerBatchCompression(codec),
		kgo.ProducerBatchMaxBytes(maxKafkaBatchBytes),
		kgo.MaxBufferedRecords(maxKafkaRecords),
		kgo.RecordDeliveryTimeout(attempt),
		// Without this option, the timeout would not apply to a record that a broker received but never acknowledged.
		kgo.AllowIdempotentProduceCancellation(),
	}
	if t.tls != nil {
		options = append(options, kgo.DialTLSConfig(t.tls))
	}
	if t.user != "" || t.options.Has("sasl") {
		mechanism, err := saslOf(t)
		if err != nil {
			return nil, err
		}
		options = append(options, kgo.SASL(mechanism))
	}
	client, err := kgo.NewClient(options...)
	if err != nil {
		return nil, err
	}
	return &kafka{target: t, client: client, closeClient: sync.OnceFunc(client.Close)}, nil
}

func saslOf(t target) (sasl.Mechanism, error) {
	if t.password == "" {
		return nil, errors.New("SASL needs USER:PASSWORD@ before the brokers")
	}
	switch strings.ToLower(t.options.Get("sasl")) {
	case "", "plain":
		return plain.Auth{User: t.user, Pass: t.password}.AsMechanism(), nil
	case "scram-sha-256":
		return scram.Auth{User: t.user, Pass: t.password}.AsSha256Mechanism(), nil
	case "scram-sha-512":
		return scram.Auth{User: t.user, Pass: t.password}.AsSha512Mechanism(), nil
	}
	return nil, errors.New("the option sasl must be plain, scram-sha-256 or scram-sha-512")
}

func (k *kafka) send(ctx context.Context, lines [][]byte) (left [][]byte, err error) {
	// Close the client when ctx ends, because nothing else interrupts a request to a broker that hangs. The client is
	// not needed afterwards, since ctx ends only when the router stops.
	defer context.AfterFunc(ctx, k.close)()
	var answers sync.WaitGroup
	failures := make([]error, len(lines))
	answers.Add(len(lines))
	for i, line := range lines {
		// Records have no key. If the link were the key, all events of a busy link would go to one partition.
		k.client.TryProduce(ctx, &kgo.Record{Value: line[:len(line)-1]}, func(_ *kgo.Record, err error) {
			failures[i] = err
			answers.Done()
		})
	}
	answers.Wait()
	for i, failure := range failures {
		if failure != nil {
			left = append(left, lines[i])
			err = cmp.Or(err, failure)
		}
	}
	if err != nil {
		return left, errors.New(k.target.redact(err.Error()))
	}
	return nil, nil
}

func (k *kafka) close() {
	k.closeClient()
}
