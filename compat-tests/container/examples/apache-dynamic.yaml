# Three combined nodes with TLS that name bootstrap servers, as in Apache's examples for TLS and for
# a dynamic quorum. Only the first says which of those servers it is.
x-clients:
  - { service: node-3, server: "node-1:9195", config: tls }

x-node: &node
  image: klamm

x-settings: &settings
  CLUSTER_ID: cmV3cml0dGVuLWV4YW1wbA
  KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
  KAFKA_PROCESS_ROLES: broker,controller
  KAFKA_CONTROLLER_QUORUM_BOOTSTRAP_SERVERS: node-1:9199,node-2:9199,node-3:9199
  KAFKA_LISTENERS: SSL-PEERS://:9195,CONTROLLER://:9199
  KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CONTROLLER:PLAINTEXT,SSL-PEERS:SSL
  KAFKA_INTER_BROKER_LISTENER_NAME: SSL-PEERS
  KAFKA_SECURITY_PROTOCOL: SSL
  KAFKA_SSL_KEYSTORE_FILENAME: keys.jks
  KAFKA_SSL_KEYSTORE_CREDENTIALS: password
  KAFKA_SSL_KEY_CREDENTIALS: password
  KAFKA_SSL_TRUSTSTORE_FILENAME: trust.jks
  KAFKA_SSL_TRUSTSTORE_CREDENTIALS: password
  KAFKA_SSL_CLIENT_AUTH: required
  KAFKA_SSL_ENDPOINT_IDENTIFICATION_ALGORITHM: ""
  KAFKA_LOG_DIRS: /tmp/kraft-combined-logs

services:
  node-1:
    <<: *node
    volumes: ["./secrets:/etc/kafka/secrets", "data-1:/tmp/kraft-combined-logs"]
    environment:
      <<: *settings
      KAFKA_NODE_ID: 1
      KAFKA_ADVERTISED_LISTENERS: SSL-PEERS://node-1:9195,CONTROLLER://node-1:9199

  node-2:
    <<: *node
    volumes: ["./secrets:/etc/kafka/secrets", "data-2:/tmp/kraft-combined-logs"]
    environment:
      <<: *settings
      KAFKA_NODE_ID: 2
      KAFKA_ADVERTISED_LISTENERS: SSL-PEERS://node-2:9195

  node-3:
    <<: *node
    volumes: ["./secrets:/etc/kafka/secrets", "data-3:/tmp/kraft-combined-logs"]
    environment:
      <<: *settings
      KAFKA_NODE_ID: 3
      KAFKA_ADVERTISED_LISTENERS: SSL-PEERS://node-3:9195

volumes:
  data-1:
  data-2:
  data-3:
