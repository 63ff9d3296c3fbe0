// main.cjs IMAGE MODE VALUE: produces the value, and prints what a group reads.
// The module chooses between ZooKeeper and KRaft by the image's tag.
const { KafkaContainer } = require("@testcontainers/kafka");
const { Kafka, Partitioners, logLevel } = require("kafkajs");

async function roundTrip(broker, value) {
  const kafka = new Kafka({ brokers: [broker], logLevel: logLevel.NOTHING });
  const producer = kafka.producer({ createPartitioner: Partitioners.DefaultPartitioner });
  await producer.connect();
  await producer.send({ topic: "events", messages: [{ value }] });
  await producer.disconnect();

  const consumer = kafka.consumer({ groupId: "g", maxWaitTimeInMs: 100 });
  await consumer.connect();
  await consumer.subscribe({ topic: "events", fromBeginning: true });
  const read = await new Promise((resolve, reject) => {
    consumer.run({ eachMessage: async ({ message }) => resolve(message.value) }).catch(reject);
  });
  await consumer.disconnect();
  return read.toString();
}

async function main([image, , value]) {
  const container = await new KafkaContainer(image).start();
  try {
    console.log(await roundTrip(`${container.getHost()}:${container.getMappedPort(9093)}`, value));
  } finally {
    await container.stop();
  }
}

main(process.argv.slice(2));
