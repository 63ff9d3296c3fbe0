# Three brokers on ZooKeeper, with a variable of wurstmeister's whose quotes Compose keeps.
x-clients:
  - { service: broker-1, server: "broker-3:9192" }

x-broker: &broker
  image: klamm
  depends_on: [zookeeper]

x-settings: &settings
  KAFKA_ZOOKEEPER_CONNECT: zookeeper:2181
  KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,PLAINTEXT_B:PLAINTEXT
  KAFKA_CREATE_TOPICS: '"first:3:1,second:3:1"'
  KAFKA_AUTO_CREATE_TOPICS_ENABLE: "true"

services:
  zookeeper:
    image: zookeeper:3.9
    volumes: ["tree:/data", "tree-log:/datalog"]

  broker-1:
    <<: *broker
    volumes: ["data-1:/var/lib/kafka/data"]
    environment:
      <<: *settings
      KAFKA_BROKER_ID: 1
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://broker-1:9192,PLAINTEXT_B://127.0.0.1:9193

  broker-2:
    <<: *broker
    volumes: ["data-2:/var/lib/kafka/data"]
    environment:
      <<: *settings
      KAFKA_BROKER_ID: 2
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://broker-2:9192,PLAINTEXT_B://127.0.0.1:9293

  broker-3:
    <<: *broker
    volumes: ["data-3:/var/lib/kafka/data"]
    environment:
      <<: *settings
      KAFKA_BROKER_ID: 3
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://broker-3:9192,PLAINTEXT_B://127.0.0.1:9393

volumes:
  tree:
  tree-log:
  data-1:
  data-2:
  data-3:
