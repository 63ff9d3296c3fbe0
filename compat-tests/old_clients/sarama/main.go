// Command sarama runs an old Sarama for the tests, as support/old_clients.py describes.
package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"os"
	"strconv"
	"sync/atomic"

	"github.com/Shopify/sarama"
)

func main() {
	config, brokers, topic := sarama.NewConfig(), []string{os.Args[2]}, os.Args[3]
	if os.Args[1] == "produce" {
		produce(config, brokers, topic, os.Args[4])
		return
	}
	count, err := strconv.ParseInt(os.Args[5], 10, 64)
	check(err)
	consume(config, brokers, topic, os.Args[4], count)
}

// require keeps Sarama's default protocol version, unless a feature needs a later one.
func require(config *sarama.Config, version sarama.KafkaVersion) {
	if !config.Version.IsAtLeast(version) {
		config.Version = version
	}
}

func produce(config *sarama.Config, brokers []string, topic, codec string) {
	config.Producer.Return.Successes = true
	switch codec {
	case "gzip":
		config.Producer.Compression = sarama.CompressionGZIP
	case "snappy":
		config.Producer.Compression = sarama.CompressionSnappy
	case "lz4":
		config.Producer.Compression = sarama.CompressionLZ4
		require(config, sarama.V0_10_0_0)
	case "zstd":
		config.Producer.Compression = sarama.CompressionZSTD
		require(config, sarama.V2_1_0_0)
	}
	producer, err := sarama.NewSyncProducer(brokers, config)
	check(err)
	var messages []*sarama.ProducerMessage
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		line := sarama.StringEncoder(lines.Text())
		messages = append(messages, &sarama.ProducerMessage{Topic: topic, Key: line, Value: line})
	}
	check(producer.SendMessages(messages))
	check(producer.Close())
}

func consume(config *sarama.Config, brokers []string, topic, id string, count int64) {
	require(config, sarama.V0_10_2_0)
	if os.Args[6] == "zstd" {
		require(config, sarama.V2_1_0_0)
	}
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	group, err := sarama.NewConsumerGroup(brokers, id, config)
	check(err)
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	for handler := (&printer{left: count, stop: stop}); ctx.Err() == nil; {
		check(group.Consume(ctx, []string{topic}, handler))
	}
	check(group.Close())
}

type printer struct {
	left int64
	stop context.CancelFunc
}

func (*printer) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (*printer) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (p *printer) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for message := range claim.Messages() {
		fmt.Println(string(message.Key), string(message.Value))
		session.MarkMessage(message, "")
		if atomic.AddInt64(&p.left, -1) == 0 {
			p.stop()
		}
	}
	return nil
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
