# Three combined nodes that advertise their host names, as in Bitnami's example of a cluster.
x-clients:
  - { service: node-0, server: "node-2:9092" }

x-node: &node
  image: klamm

x-settings: &settings
  KAFKA_KRAFT_CLUSTER_ID: cmV3cml0dGVuLWV4YW1wbA
  KAFKA_CFG_PROCESS_ROLES: controller,broker
  KAFKA_CFG_CONTROLLER_QUORUM_VOTERS: 0@node-0:9093,1@node-1:9093,2@node-2:9093
  KAFKA_CFG_CONTROLLER_LISTENER_NAMES: CONTROLLER
  KAFKA_CFG_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
  KAFKA_CFG_ADVERTISED_LISTENERS: PLAINTEXT://:9092
  KAFKA_CFG_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
  KAFKA_CFG_INTER_BROKER_LISTENER_NAME: PLAINTEXT
  KAFKA_CFG_OFFSETS_TOPIC_REPLICATION_FACTOR: 3
  KAFKA_CFG_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 3
  KAFKA_CFG_TRANSACTION_STATE_LOG_MIN_ISR: 2

services:
  node-0:
    <<: *node
    volumes: ["data-0:/bitnami/kafka"]
    environment:
      <<: *settings
      KAFKA_CFG_NODE_ID: 0

  node-1:
    <<: *node
    volumes: ["data-1:/bitnami/kafka"]
    environment:
      <<: *settings
      KAFKA_CFG_NODE_ID: 1

  node-2:
    <<: *node
    volumes: ["data-2:/bitnami/kafka"]
    environment:
      <<: *settings
      KAFKA_CFG_NODE_ID: 2

volumes:
  data-0:
  data-1:
  data-2:
