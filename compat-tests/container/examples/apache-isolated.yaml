# Three controllers and three brokers with TLS and SASL, as in Apache's isolated examples.
x-clients:
  - { service: broker-1, server: "broker-2:9195", config: tls }
  - { service: broker-1, server: "broker-3:9194", config: sasl }

x-controller: &controller
  image: klamm

x-broker: &broker
  image: klamm
  depends_on:
    controller-1: { condition: service_healthy }
    controller-2: { condition: service_healthy }
    controller-3: { condition: service_healthy }

x-settings: &settings
  CLUSTER_ID: cmV3cml0dGVuLWV4YW1wbA
  KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
  KAFKA_CONTROLLER_QUORUM_VOTERS: 1@controller-1:9199,2@controller-2:9199,3@controller-3:9199
  KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
  KAFKA_LOG_DIRS: /tmp/kraft-combined-logs

x-of-controller: &of-controller
  <<: *settings
  KAFKA_PROCESS_ROLES: controller
  KAFKA_LISTENERS: CONTROLLER://:9199
  KAFKA_INTER_BROKER_LISTENER_NAME: PLAINTEXT

x-of-broker: &of-broker
  <<: *settings
  KAFKA_PROCESS_ROLES: broker
  KAFKA_LISTENERS: SASL_PLAINTEXT://:9194,SSL://:9195
  KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CONTROLLER:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT,SSL:SSL
  KAFKA_INTER_BROKER_LISTENER_NAME: SASL_PLAINTEXT
  KAFKA_SASL_ENABLED_MECHANISMS: PLAIN
  KAFKA_SASL_MECHANISM_INTER_BROKER_PROTOCOL: PLAIN
  KAFKA_OPTS: -Djava.security.auth.login.config=/etc/kafka/secrets/jaas.conf
  KAFKA_SSL_KEYSTORE_FILENAME: keys.jks
  KAFKA_SSL_KEYSTORE_CREDENTIALS: password
  KAFKA_SSL_KEY_CREDENTIALS: password
  KAFKA_SSL_TRUSTSTORE_FILENAME: trust.jks
  KAFKA_SSL_TRUSTSTORE_CREDENTIALS: password
  KAFKA_SSL_CLIENT_AUTH: required

services:
  controller-1:
    <<: *controller
    volumes: ["votes-1:/tmp/kraft-combined-logs"]
    environment:
      <<: *of-controller
      KAFKA_NODE_ID: 1

  controller-2:
    <<: *controller
    volumes: ["votes-2:/tmp/kraft-combined-logs"]
    healthcheck: { test: nc -z localhost 9199, interval: 1s, retries: 120 }
    environment:
      <<: *of-controller
      KAFKA_NODE_ID: 2

  controller-3:
    <<: *controller
    volumes: ["votes-3:/tmp/kraft-combined-logs"]
    healthcheck:
      test: /opt/kafka/bin/kafka-metadata-quorum.sh --bootstrap-controller localhost:9199 describe --status
      interval: 2s
      retries: 60
    environment:
      <<: *of-controller
      KAFKA_NODE_ID: 3

  broker-1:
    <<: *broker
    volumes: ["./secrets:/etc/kafka/secrets", "data-1:/tmp/kraft-combined-logs"]
    environment:
      <<: *of-broker
      KAFKA_NODE_ID: 4
      KAFKA_ADVERTISED_LISTENERS: SASL_PLAINTEXT://broker-1:9194,SSL://broker-1:9195

  broker-2:
    <<: *broker
    volumes: ["./secrets:/etc/kafka/secrets", "data-2:/tmp/kraft-combined-logs"]
    environment:
      <<: *of-broker
      KAFKA_NODE_ID: 5
      KAFKA_ADVERTISED_LISTENERS: SASL_PLAINTEXT://broker-2:9194,SSL://broker-2:9195

  broker-3:
    <<: *broker
    volumes: ["./secrets:/etc/kafka/secrets", "data-3:/tmp/kraft-combined-logs"]
    environment:
      <<: *of-broker
      KAFKA_NODE_ID: 6
      KAFKA_ADVERTISED_LISTENERS: SASL_PLAINTEXT://broker-3:9194,SSL://broker-3:9195

volumes:
  votes-1:
  votes-2:
  votes-3:
  data-1:
  data-2:
  data-3:
