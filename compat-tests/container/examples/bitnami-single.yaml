# One combined node, as in Bitnami's example, with an init script that makes a topic once it serves.
x-clients:
  - { service: node, server: "localhost:9092" }
x-topics: [from-script]

services:
  node:
    image: klamm
    volumes: ["data:/bitnami"]
    configs:
      - { source: script, target: /docker-entrypoint-initdb.d/topics.sh }
    environment:
      - KAFKA_CFG_NODE_ID=0
      - KAFKA_CFG_PROCESS_ROLES=controller,broker
      - KAFKA_CFG_CONTROLLER_QUORUM_VOTERS=0@node:9093
      - KAFKA_CFG_CONTROLLER_LISTENER_NAMES=CONTROLLER
      - KAFKA_CFG_LISTENERS=PLAINTEXT://:9092,CONTROLLER://:9093
      - KAFKA_CFG_ADVERTISED_LISTENERS=PLAINTEXT://:9092
      - KAFKA_CFG_LISTENER_SECURITY_PROTOCOL_MAP=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT
      - KAFKA_CFG_INTER_BROKER_LISTENER_NAME=PLAINTEXT
    healthcheck:
      test: kafka-topics.sh --bootstrap-server localhost:9092 --describe --topic from-script
      interval: 1s
      retries: 120

configs:
  script:
    content: |
      kafka-topics.sh --bootstrap-server localhost:9092 --create --topic from-script &

volumes:
  data:
