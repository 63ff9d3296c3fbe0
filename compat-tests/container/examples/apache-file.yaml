# A mounted settings file, whose role the variables replace, as in Apache's file-input example.
x-clients:
  - { service: node, server: "localhost:9193", config: tls }

services:
  node:
    image: klamm
    hostname: node
    volumes: ["./secrets:/etc/kafka/secrets", "data:/tmp/kraft-combined-logs"]
    configs:
      - { source: settings, target: /mnt/shared/config/server.properties }
    environment:
      CLUSTER_ID: cmV3cml0dGVuLWV4YW1wbA
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@node:9199
      KAFKA_LISTENERS: PLAINTEXT://:9192,SSL://:9193,CONTROLLER://:9199

configs:
  settings:
    content: |
      process.roles=broker
      controller.listener.names=CONTROLLER
      advertised.listeners=PLAINTEXT://node:9192,SSL://localhost:9193
      listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL
      log.dirs=/tmp/kraft-combined-logs
      ssl.client.auth=required
      ssl.keystore.location=/etc/kafka/secrets/keys.jks
      ssl.keystore.password=store-secret
      ssl.key.password=store-secret
      ssl.truststore.location=/etc/kafka/secrets/trust.jks
      ssl.truststore.password=store-secret

volumes:
  data:
