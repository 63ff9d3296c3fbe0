# One combined node with a listener for TLS and one for SASL, as in Apache's single-node examples.
x-clients:
  - { service: node, server: "node:9192" }
  - { service: node, server: "localhost:9193", config: tls }
  - { service: node, server: "localhost:9194", config: sasl }

services:
  node:
    image: klamm
    hostname: node
    volumes: ["./secrets:/etc/kafka/secrets", "data:/tmp/kraft-combined-logs"]
    environment:
      CLUSTER_ID: cmV3cml0dGVuLWV4YW1wbA
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@node:9199
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_LISTENERS: CONTROLLER://:9199,OPEN://:9192,SSL://:9193,SASL_HOST://:9194,SSL-PEERS://:9195
      KAFKA_ADVERTISED_LISTENERS: OPEN://node:9192,SSL://localhost:9193,SASL_HOST://localhost:9194,SSL-PEERS://node:9195
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CONTROLLER:PLAINTEXT,OPEN:PLAINTEXT,SSL:SSL,SASL_HOST:SASL_PLAINTEXT,SSL-PEERS:SSL
      KAFKA_INTER_BROKER_LISTENER_NAME: SSL-PEERS
      KAFKA_SSL_KEYSTORE_FILENAME: keys.jks
      KAFKA_SSL_KEYSTORE_CREDENTIALS: password
      KAFKA_SSL_KEY_CREDENTIALS: password
      KAFKA_SSL_TRUSTSTORE_FILENAME: trust.jks
      KAFKA_SSL_TRUSTSTORE_CREDENTIALS: password
      KAFKA_SSL_CLIENT_AUTH: required
      KAFKA_SSL_ENDPOINT_IDENTIFICATION_ALGORITHM: ""
      KAFKA_SASL_ENABLED_MECHANISMS: PLAIN
      KAFKA_SASL_MECHANISM_INTER_BROKER_PROTOCOL: PLAIN
      KAFKA_OPTS: -Djava.security.auth.login.config=/etc/kafka/secrets/jaas.conf
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_SHARE_COORDINATOR_STATE_TOPIC_MIN_ISR: 1
      KAFKA_LOG_DIRS: /tmp/kraft-combined-logs
    healthcheck: { test: nc -z localhost 9199 && nc -z localhost 9192, interval: 1s, retries: 120 }

volumes:
  data:
