# One broker, at 127.0.0.1:9092 from this machine and at kafka:19092 from other containers.
#   docker build -t klamm -f docker/Dockerfile .
#   docker compose -f docker/compose.yaml up --wait
name: klamm

services:
  kafka:
    image: klamm
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,OUTSIDE://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
    volumes: ["kafka:/var/lib/kafka/data"]

volumes:
  kafka:
