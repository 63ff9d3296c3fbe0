// Command driver runs franz-go or Sarama for the tests, as support/drivers.py describes.
package main

import (
	"context"
	"encoding/json"
	"io"
	"log"
	"os"
	"sync"
	"time"
)

const (
	heartbeatInterval = 500 * time.Millisecond
	metadataInterval  = time.Second
)

type options struct {
	Bootstrap []string `json:"bootstrap"`
	Topic     string   `json:"topic"`
	Codec     string   `json:"codec"`
	Group     string   `json:"group"`
	Protocol  string   `json:"protocol"`
	SessionMs int64    `json:"session_ms"`
}

func (o options) session() time.Duration { return time.Duration(o.SessionMs) * time.Millisecond }

type record struct {
	Partition int32       `json:"partition"`
	Key       *string     `json:"key"`
	Value     *string     `json:"value"`
	Headers   [][2]string `json:"headers"`
	Timestamp int64       `json:"timestamp"`
}

type client interface {
	produce(options, []record)
	consume(context.Context, options)
}

func main() {
	chosen := map[string]client{"franz-go": franz{}, "sarama": oldSarama{}, "sarama-4.0": oldSarama{newest: true}}[os.Args[1]]
	var opts options
	check(json.Unmarshal([]byte(os.Args[3]), &opts))
	if os.Args[2] == "produce" {
		var records []record
		check(json.NewDecoder(os.Stdin).Decode(&records))
		chosen.produce(opts, records)
		return
	}
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		stop()
	}()
	chosen.consume(ctx, opts)
}

var stdout sync.Mutex

func emit(event string, detail any) {
	stdout.Lock()
	defer stdout.Unlock()
	check(json.NewEncoder(os.Stdout).Encode(map[string]any{event: detail}))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func toBytes(text *string) []byte {
	if text == nil {
		return nil
	}
	return []byte(*text)
}

func toText(data []byte) *string {
	if data == nil {
		return nil
	}
	text := string(data)
	return &text
}
