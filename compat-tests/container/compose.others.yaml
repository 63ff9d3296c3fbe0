# Commands, health checks and volumes as they are written for Kafka's images.
name: others

x-often: &often { interval: 1s, timeout: 30s, retries: 120 }

services:
  confluent:
    image: klamm
    command:
      - bash
      - -c
      - sed -i '/ZOOKEEPER/d' /etc/confluent/docker/configure && /etc/confluent/docker/run
    environment:
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://confluent:29092
    healthcheck:
      <<: *often
      test: nc -z localhost 29092 && kafka-cluster cluster-id --bootstrap-server localhost:29092

  bitnami:
    image: klamm
    entrypoint: /opt/bitnami/scripts/kafka/entrypoint.sh
    command: /opt/bitnami/scripts/kafka/run.sh
    environment:
      KAFKA_CFG_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
    volumes: ["bitnami:/bitnami"]
    healthcheck:
      <<: *often
      test: kafka-broker-api-versions.sh --bootstrap-server localhost:9092

  wurstmeister:
    image: klamm
    command: start-kafka.sh
    environment:
      KAFKA_ADVERTISED_HOST_NAME: wurstmeister
      KAFKA_CREATE_TOPICS: prices:1:1:compact
    healthcheck:
      <<: *often
      test: ["CMD", "bash", "-c", "</dev/tcp/localhost/9092"]

  unprivileged:
    image: klamm
    user: "4242"
    read_only: true
    cap_drop: [ALL]
    volumes: ["debezium:/kafka/data"]
    healthcheck:
      <<: *often
      test: /kafka/bin/kafka-topics.sh --bootstrap-server localhost:9092 --list

  init:
    image: klamm
    init: true
    depends_on:
      wurstmeister: { condition: service_healthy }
    entrypoint: [/bin/sh, -ec]
    command:
      - |
        cub kafka-ready -b wurstmeister:9092 1 60
        /opt/kafka/bin/kafka-topics.sh --bootstrap-server wurstmeister:9092 \
          --create --if-not-exists --topic made-by-init
        kafka-topics --bootstrap-server wurstmeister:9092 --describe

  application:
    image: klamm
    init: true
    command: sleep infinity
    depends_on:
      init: { condition: service_completed_successfully }

volumes:
  bitnami:
  debezium:
