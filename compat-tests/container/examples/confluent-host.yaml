# One controller and three brokers on the host's network, as in Confluent's examples for its
# community and server images.
x-clients:
  - { service: broker-1, server: "localhost:9292" }

x-node: &node
  image: klamm
  network_mode: host

x-settings: &settings
  CLUSTER_ID: cmV3cml0dGVuLWV4YW1wbA
  KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
  KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9199
  KAFKA_PROCESS_ROLES: broker
  KAFKA_INTER_BROKER_LISTENER_NAME: PLAINTEXT
  CONFLUENT_METRICS_REPORTER_BOOTSTRAP_SERVERS: localhost:9192

services:
  controller:
    <<: *node
    volumes: ["votes:/var/lib/kafka/data"]
    environment:
      <<: *settings
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: controller
      KAFKA_LISTENERS: CONTROLLER://localhost:9199

  broker-1:
    <<: *node
    depends_on: [controller]
    volumes: ["data-1:/var/lib/kafka/data"]
    environment:
      <<: *settings
      KAFKA_NODE_ID: 2
      KAFKA_LISTENERS: PLAINTEXT://localhost:9192
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://localhost:9192
      KAFKA_CONFLUENT_METADATA_SERVER_LISTENERS: http://localhost:9190

  broker-2:
    <<: *node
    depends_on: [controller]
    volumes: ["data-2:/var/lib/kafka/data"]
    environment:
      <<: *settings
      KAFKA_NODE_ID: 3
      KAFKA_LISTENERS: PLAINTEXT://localhost:9292
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://localhost:9292
      KAFKA_CONFLUENT_METADATA_SERVER_LISTENERS: http://localhost:9290

  broker-3:
    <<: *node
    depends_on: [controller]
    volumes: ["data-3:/var/lib/kafka/data"]
    environment:
      <<: *settings
      KAFKA_NODE_ID: 4
      KAFKA_LISTENERS: PLAINTEXT://localhost:9392
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://localhost:9392
      KAFKA_CONFLUENT_METADATA_SERVER_LISTENERS: http://localhost:9390

volumes:
  votes:
  data-1:
  data-2:
  data-3:
