package main

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

type franz struct{}

func (franz) produce(o options, records []record) {
	settings := []kgo.Opt{kgo.SeedBrokers(o.Bootstrap...), kgo.RecordPartitioner(kgo.ManualPartitioner())}
	if o.Codec != "" {
		settings = append(settings, kgo.ProducerBatchCompression(map[string]kgo.CompressionCodec{
			"gzip":   kgo.GzipCompression(),
			"snappy": kgo.SnappyCompression(),
			"lz4":    kgo.Lz4Compression(),
			"zstd":   kgo.ZstdCompression(),
		}[o.Codec]))
	}
	producer, err := kgo.NewClient(settings...)
	check(err)
	defer producer.Close()
	var batch []*kgo.Record
	for _, r := range records {
		next := &kgo.Record{
			Topic:     o.Topic,
			Partition: r.Partition,
			Key:       toBytes(r.Key),
			Value:     toBytes(r.Value),
			Timestamp: time.UnixMilli(r.Timestamp),
		}
		for _, header := range r.Headers {
			next.Headers = append(next.Headers, kgo.RecordHeader{Key: header[0], Value: []byte(header[1])})
		}
		batch = append(batch, next)
	}
	check(producer.ProduceSync(context.Background(), batch...).FirstErr())
}

func (franz) consume(ctx context.Context, o options) {
	report := func(event string) func(context.Context, *kgo.Client, map[string][]int32) {
		return func(_ context.Context, _ *kgo.Client, changed map[string][]int32) {
			emit(event, append([]int32{}, changed[o.Topic]...))
		}
	}
	settings := []kgo.Opt{
		kgo.SeedBrokers(o.Bootstrap...),
		kgo.ConsumerGroup(o.Group),
		kgo.ConsumeTopics(o.Topic),
		kgo.OnPartitionsAssigned(report("assigned")),
		kgo.OnPartitionsLost(report("revoked")),
		kgo.OnPartitionsRevoked(func(ctx context.Context, consumer *kgo.Client, revoked map[string][]int32) {
			// What the callback that this one replaces does. A failure only repeats records.
			_ = consumer.CommitUncommittedOffsets(ctx)
			report("revoked")(ctx, consumer, revoked)
		}),
	}
	if o.SessionMs != 0 {
		settings = append(settings,
			kgo.SessionTimeout(o.session()),
			kgo.HeartbeatInterval(heartbeatInterval),
			kgo.MetadataMinAge(metadataInterval/2),
			kgo.MetadataMaxAge(metadataInterval))
	}
	if o.Protocol == "consumer" {
		settings = append(settings,
			kgo.ServerSideBalancer(),
			kgo.MetadataMinAge(metadataInterval/2),
			kgo.MetadataMaxAge(metadataInterval))
	}
	consumer, err := kgo.NewClient(settings...)
	check(err)
	defer consumer.Close()
	for ctx.Err() == nil {
		consumer.PollFetches(ctx).EachRecord(func(r *kgo.Record) {
			headers := [][2]string{}
			for _, header := range r.Headers {
				headers = append(headers, [2]string{header.Key, string(header.Value)})
			}
			emit("record", record{r.Partition, toText(r.Key), toText(r.Value), headers, r.Timestamp.UnixMilli()})
		})
	}
}
