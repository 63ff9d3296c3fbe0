# ZooKeeper and three brokers, at 127.0.0.1:9092, :9093 and :9094 from this machine, and at
# kafka-1:19092, kafka-2:19092 and kafka-3:19092 from other containers.
#   docker build -t klamm -f docker/Dockerfile .
#   docker compose -f docker/compose.cluster.yaml up --wait
name: klamm-cluster

x-broker: &broker
  image: klamm
  # The brokers would wait for it anyway. This makes it stop after them.
  depends_on: [zookeeper]
  stop_grace_period: 30s

x-settings: &settings
  KAFKA_ZOOKEEPER_CONNECT: zookeeper:2181
  KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT
  KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
  KAFKA_DEFAULT_REPLICATION_FACTOR: 3
  KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 3
  KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 3
  KAFKA_MIN_INSYNC_REPLICAS: 2

services:
  zookeeper:
    image: zookeeper:3.9
    volumes: ["zookeeper:/data", "zookeeper-log:/datalog"]

  kafka-1:
    <<: *broker
    ports: ["127.0.0.1:9092:9092"]
    environment:
      <<: *settings
      KAFKA_BROKER_ID: 1
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka-1:19092,OUTSIDE://127.0.0.1:9092
    volumes: ["kafka-1:/var/lib/kafka/data"]

  kafka-2:
    <<: *broker
    ports: ["127.0.0.1:9093:9093"]
    environment:
      <<: *settings
      KAFKA_BROKER_ID: 2
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka-2:19092,OUTSIDE://127.0.0.1:9093
    volumes: ["kafka-2:/var/lib/kafka/data"]

  kafka-3:
    <<: *broker
    ports: ["127.0.0.1:9094:9094"]
    environment:
      <<: *settings
      KAFKA_BROKER_ID: 3
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka-3:19092,OUTSIDE://127.0.0.1:9094
    volumes: ["kafka-3:/var/lib/kafka/data"]

volumes:
  zookeeper:
  zookeeper-log:
  kafka-1:
  kafka-2:
  kafka-3:
