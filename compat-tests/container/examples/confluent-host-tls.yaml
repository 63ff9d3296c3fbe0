# Three controllers and two brokers on the host's network, with TLS on the controllers' listener
# too, as in Confluent's example for TLS.
x-clients:
  - { service: broker-1, server: "localhost:9292", config: tls }

x-node: &node
  image: klamm
  network_mode: host

x-settings: &settings
  CLUSTER_ID: cmV3cml0dGVuLWV4YW1wbA
  KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
  KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9199,2@localhost:9299,3@localhost:9399
  KAFKA_LISTENER_NAME_CONTROLLER_SSL_CLIENT_AUTH: requested

x-of-controller: &of-controller
  <<: *settings
  KAFKA_PROCESS_ROLES: controller
  KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CONTROLLER:SSL
  KAFKA_LISTENER_NAME_CONTROLLER_SSL_KEYSTORE_FILENAME: keys.jks
  KAFKA_LISTENER_NAME_CONTROLLER_SSL_KEYSTORE_LOCATION: /etc/kafka/secrets/keys.jks
  KAFKA_LISTENER_NAME_CONTROLLER_SSL_KEYSTORE_PASSWORD: store-secret
  KAFKA_LISTENER_NAME_CONTROLLER_SSL_KEYSTORE_CREDENTIALS: password
  KAFKA_LISTENER_NAME_CONTROLLER_SSL_KEY_CREDENTIALS: password
  KAFKA_LISTENER_NAME_CONTROLLER_SSL_TRUSTSTORE_FILENAME: trust.jks
  KAFKA_LISTENER_NAME_CONTROLLER_SSL_TRUSTSTORE_LOCATION: /etc/kafka/secrets/trust.jks
  KAFKA_LISTENER_NAME_CONTROLLER_SSL_TRUSTSTORE_PASSWORD: store-secret
  KAFKA_LISTENER_NAME_CONTROLLER_SSL_TRUSTSTORE_CREDENTIALS: password
  KAFKA_LISTENER_NAME_CONTROLLER_SSL_ENDPOINT_IDENTIFICATION_ALGORITHM: " "

x-of-broker: &of-broker
  <<: *settings
  KAFKA_PROCESS_ROLES: broker
  KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CONTROLLER:SSL,SSL:SSL
  KAFKA_INTER_BROKER_LISTENER_NAME: SSL
  KAFKA_SSL_KEYSTORE_FILENAME: keys.jks
  KAFKA_SSL_KEYSTORE_CREDENTIALS: password
  KAFKA_SSL_KEY_CREDENTIALS: password
  KAFKA_SSL_TRUSTSTORE_FILENAME: trust.jks
  KAFKA_SSL_TRUSTSTORE_CREDENTIALS: password
  KAFKA_SSL_CLIENT_AUTH: requested
  KAFKA_LISTENER_NAME_SSL_SSL_CLIENT_AUTH: requested
  KAFKA_SSL_ENDPOINT_IDENTIFICATION_ALGORITHM: " "

services:
  controller-1:
    <<: *node
    volumes: ["./secrets:/etc/kafka/secrets", "votes-1:/var/lib/kafka/data"]
    environment:
      <<: *of-controller
      KAFKA_NODE_ID: 1
      KAFKA_LISTENERS: CONTROLLER://localhost:9199

  controller-2:
    <<: *node
    volumes: ["./secrets:/etc/kafka/secrets", "votes-2:/var/lib/kafka/data"]
    environment:
      <<: *of-controller
      KAFKA_NODE_ID: 2
      KAFKA_LISTENERS: CONTROLLER://localhost:9299

  controller-3:
    <<: *node
    volumes: ["./secrets:/etc/kafka/secrets", "votes-3:/var/lib/kafka/data"]
    environment:
      <<: *of-controller
      KAFKA_NODE_ID: 3
      KAFKA_LISTENERS: CONTROLLER://localhost:9399

  broker-1:
    <<: *node
    depends_on: [controller-1, controller-2, controller-3]
    volumes: ["./secrets:/etc/kafka/secrets", "data-1:/var/lib/kafka/data"]
    environment:
      <<: *of-broker
      KAFKA_NODE_ID: 4
      KAFKA_ADVERTISED_LISTENERS: SSL://localhost:9192

  broker-2:
    <<: *node
    depends_on: [controller-1, controller-2, controller-3]
    volumes: ["./secrets:/etc/kafka/secrets", "data-2:/var/lib/kafka/data"]
    environment:
      <<: *of-broker
      KAFKA_NODE_ID: 5
      KAFKA_ADVERTISED_LISTENERS: SSL://localhost:9292

volumes:
  votes-1:
  votes-2:
  votes-3:
  data-1:
  data-2:
