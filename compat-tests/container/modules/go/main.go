// Command main IMAGE MODE VALUE produces the value, and prints what a group reads.
// The module has only one mode, which is KRaft.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/testcontainers/testcontainers-go/modules/kafka"
	"github.com/twmb/franz-go/pkg/kgo"
)

func main() {
	if err := run(context.Background(), os.Args[1], os.Args[3]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, image, value string) error {
	container, err := kafka.Run(ctx, image, kafka.WithClusterID("from-go"))
	if err != nil {
		return err
	}
	defer container.Terminate(ctx)
	brokers, err := container.Brokers(ctx)
	if err != nil {
		return err
	}
	client, err := kgo.NewClient(
		kgo.SeedBrokers(brokers...),
		kgo.AllowAutoTopicCreation(),
		kgo.ConsumerGroup("g"),
		kgo.ConsumeTopics("events"),
	)
	if err != nil {
		return err
	}
	defer client.Close()
	sent := client.ProduceSync(ctx, &kgo.Record{Topic: "events", Value: []byte(value)})
	if err := sent.FirstErr(); err != nil {
		return err
	}
	fetched := client.PollRecords(ctx, 1)
	fetched.EachRecord(func(record *kgo.Record) { fmt.Println(string(record.Value)) })
	return fetched.Err()
}
