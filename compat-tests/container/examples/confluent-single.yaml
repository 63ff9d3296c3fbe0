# One combined node with the variables of Confluent's other products, as in its all-in-one and
# confluent-local examples.
x-clients:
  - { service: node, server: "node:9192" }

services:
  node:
    image: klamm
    hostname: node
    volumes: ["data:/tmp/kraft-combined-logs"]
    environment:
      CLUSTER_ID: cmV3cml0dGVuLWV4YW1wbA
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@node:9199
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_LISTENERS: PLAINTEXT://node:9192,CONTROLLER://node:9199,PLAINTEXT_HOST://0.0.0.0:9092
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://node:9192,PLAINTEXT_HOST://localhost:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,PLAINTEXT_HOST:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: PLAINTEXT
      KAFKA_LOG_DIRS: /tmp/kraft-combined-logs
      KAFKA_JMX_PORT: 9101
      KAFKA_JMX_HOSTNAME: localhost
      KAFKA_METRIC_REPORTERS: io.confluent.telemetry.reporter.TelemetryReporter
      KAFKA_CONFLUENT_LICENSE_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_CONFLUENT_SCHEMA_REGISTRY_URL: http://registry:8081
      KAFKA_CONFLUENT_TELEMETRY_EXPORTER_OWN_API_SECRET: unused
      KAFKA_REST_HOST_NAME: proxy
      KAFKA_REST_BOOTSTRAP_SERVERS: node:9192
      KAFKA_REST_LISTENERS: http://0.0.0.0:8082
      CONFLUENT_METRICS_ENABLE: "true"

volumes:
  data:
