package main

import (
	"context"
	"log"
	"time"

	"github.com/IBM/sarama"
)

// oldSarama is from before 1.46, and so never negotiates: it sends the request versions of the
// Kafka release that it is configured for, which is 2.1 by default.
type oldSarama struct{ newest bool }

func (s oldSarama) config() *sarama.Config {
	config := sarama.NewConfig()
	if s.newest {
		config.Version = sarama.V4_0_0_0
	}
	return config
}

func (s oldSarama) produce(o options, records []record) {
	config := s.config()
	config.Producer.Return.Successes = true
	config.Producer.Partitioner = sarama.NewManualPartitioner
	if o.Codec != "" {
		check(config.Producer.Compression.UnmarshalText([]byte(o.Codec)))
	}
	producer, err := sarama.NewSyncProducer(o.Bootstrap, config)
	check(err)
	var batch []*sarama.ProducerMessage
	for _, r := range records {
		next := &sarama.ProducerMessage{
			Topic:     o.Topic,
			Partition: r.Partition,
			Key:       sarama.ByteEncoder(toBytes(r.Key)),
			Value:     sarama.ByteEncoder(toBytes(r.Value)),
			Timestamp: time.UnixMilli(r.Timestamp),
		}
		for _, header := range r.Headers {
			next.Headers = append(next.Headers, sarama.RecordHeader{Key: []byte(header[0]), Value: []byte(header[1])})
		}
		batch = append(batch, next)
	}
	check(producer.SendMessages(batch))
	check(producer.Close())
}

func (s oldSarama) consume(ctx context.Context, o options) {
	config := s.config()
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	if o.SessionMs != 0 {
		config.Consumer.Group.Session.Timeout = o.session()
		config.Consumer.Group.Heartbeat.Interval = heartbeatInterval
		config.Metadata.RefreshFrequency = metadataInterval
	}
	group, err := sarama.NewConsumerGroup(o.Bootstrap, o.Group, config)
	check(err)
	for ctx.Err() == nil {
		// Returns at every rebalance.
		if err := group.Consume(ctx, []string{o.Topic}, saramaHandler{o.Topic}); err != nil {
			log.Print(err)
			time.Sleep(config.Consumer.Retry.Backoff)
		}
	}
	check(group.Close())
}

type saramaHandler struct{ topic string }

func (h saramaHandler) Setup(session sarama.ConsumerGroupSession) error {
	emit("assigned", append([]int32{}, session.Claims()[h.topic]...))
	return nil
}

func (h saramaHandler) Cleanup(session sarama.ConsumerGroupSession) error {
	emit("revoked", append([]int32{}, session.Claims()[h.topic]...))
	return nil
}

func (saramaHandler) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for m := range claim.Messages() {
		headers := [][2]string{}
		for _, header := range m.Headers {
			headers = append(headers, [2]string{string(header.Key), string(header.Value)})
		}
		session.MarkMessage(m, "")
		emit("record", record{m.Partition, toText(m.Key), toText(m.Value), headers, m.Timestamp.UnixMilli()})
	}
	return nil
}
