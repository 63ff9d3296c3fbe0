// Runs KafkaJS for the tests, as support/drivers.py describes.
const { once } = require("node:events");
const { json } = require("node:stream/consumers");
const { CompressionTypes, Kafka, logLevel } = require("kafkajs");

const [command, settings] = process.argv.slice(2);
const options = JSON.parse(settings);
const kafka = new Kafka({
  brokers: options.bootstrap,
  logLevel: logLevel.WARN,
  logCreator: () => (entry) => console.error(entry.log),
});

function emit(event, detail) {
  console.log(JSON.stringify({ [event]: detail }));
}

async function produce() {
  const records = await json(process.stdin);
  const producer = kafka.producer();
  await producer.connect();
  await producer.send({
    topic: options.topic,
    compression: options.codec === "gzip" ? CompressionTypes.GZIP : CompressionTypes.None,
    messages: records.map((record) => ({ ...record, headers: Object.fromEntries(record.headers) })),
  });
  await producer.disconnect();
}

function report({ partition, message }) {
  emit("record", {
    partition,
    key: message.key?.toString() ?? null,
    value: message.value?.toString() ?? null,
    headers: Object.entries(message.headers).map(([key, value]) => [key, value.toString()]),
    timestamp: Number(message.timestamp),
  });
}

async function consume() {
  const hurried = options.session_ms && {
    sessionTimeout: options.session_ms,
    heartbeatInterval: 500,
    maxWaitTimeInMs: 500,
    metadataMaxAge: 1000,
  };
  const consumer = kafka.consumer({ groupId: options.group, ...hurried });
  let owned = [];
  consumer.on(consumer.events.GROUP_JOIN, ({ payload }) => {
    emit("revoked", owned);
    owned = payload.memberAssignment[options.topic] ?? [];
    emit("assigned", owned);
  });
  await consumer.connect();
  await consumer.subscribe({ topic: options.topic, fromBeginning: true });
  await consumer.run({ eachMessage: async (delivery) => report(delivery) });
  await once(process.stdin.resume(), "end");
  await consumer.disconnect();
}

({ produce, consume })[command]().then(() => process.exit(0));
