# Three combined nodes, as in Apache's example. Its ports are published for the test of kills.
x-clients:
  - { service: node-2, server: "node-1:9192" }

x-node: &node
  image: klamm

x-settings: &settings
  CLUSTER_ID: cmV3cml0dGVuLWV4YW1wbA
  KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
  KAFKA_PROCESS_ROLES: broker,controller
  KAFKA_CONTROLLER_QUORUM_VOTERS: 1@node-1:9199,2@node-2:9199,3@node-3:9199
  KAFKA_LISTENERS: PLAINTEXT://:9192,CONTROLLER://:9199,PLAINTEXT_HOST://:9092
  KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,PLAINTEXT_HOST:PLAINTEXT
  KAFKA_INTER_BROKER_LISTENER_NAME: PLAINTEXT
  KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
  KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: ${INTERNAL_REPLICAS:-1}
  KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
  KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
  KAFKA_SHARE_COORDINATOR_STATE_TOPIC_REPLICATION_FACTOR: 1
  KAFKA_SHARE_COORDINATOR_STATE_TOPIC_MIN_ISR: 1
  KAFKA_LOG_DIRS: /tmp/kraft-combined-logs

services:
  node-1:
    <<: *node
    ports: ["127.0.0.1:9091:9092"]
    volumes: ["data-1:/tmp/kraft-combined-logs"]
    environment:
      <<: *settings
      KAFKA_NODE_ID: 1
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://node-1:9192,PLAINTEXT_HOST://127.0.0.1:9091

  node-2:
    <<: *node
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["data-2:/tmp/kraft-combined-logs"]
    environment:
      <<: *settings
      KAFKA_NODE_ID: 2
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://node-2:9192,PLAINTEXT_HOST://127.0.0.1:9092

  node-3:
    <<: *node
    ports: ["127.0.0.1:9093:9092"]
    volumes: ["data-3:/tmp/kraft-combined-logs"]
    environment:
      <<: *settings
      KAFKA_NODE_ID: 3
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://node-3:9192,PLAINTEXT_HOST://127.0.0.1:9093

volumes:
  data-1:
  data-2:
  data-3:
