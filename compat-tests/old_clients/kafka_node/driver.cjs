// Runs kafka-node for the tests, as support/old_clients.py describes.
const { once } = require("node:events");
const { text } = require("node:stream/consumers");
const { promisify } = require("node:util");
const { ConsumerGroup, KafkaClient, Producer } = require("kafka-node");

const [command, kafkaHost, topic, ...rest] = process.argv.slice(2);
const call = (target, method, ...parameters) => promisify(target[method]).apply(target, parameters);

async function produce(codec) {
  const producer = new Producer(new KafkaClient({ kafkaHost }));
  await once(producer, "ready");
  const attributes = ["none", "gzip", "snappy"].indexOf(codec);
  const lines = (await text(process.stdin)).trim().split("\n");
  const payloads = lines.map((line) => ({ topic, key: line, messages: line, attributes }));
  await call(producer, "send", payloads);
}

async function consume(groupId, count) {
  const consumer = new ConsumerGroup({ kafkaHost, groupId, fromOffset: "earliest" }, topic);
  let left = Number(count);
  await new Promise((resolve, reject) => {
    consumer.on("error", reject).on("message", ({ key, value }) => {
      console.log(`${key} ${value}`);
      if (--left === 0) resolve();
    });
  });
  // The consumer notes its position once it has delivered all of a fetch.
  await once(consumer, "done");
  await call(consumer, "close", true);
}

({ produce, consume })[command](...rest).then(() => process.exit(0));
