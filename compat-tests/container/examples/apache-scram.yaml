# One node with SCRAM, TLS and ACLs. Its command formats the volume with the first users, and a
# second service grants one of them her rights.
x-clients:
  - { service: node, server: "localhost:9194", config: scram }

services:
  node:
    image: klamm
    volumes: ["./secrets:/etc/kafka/secrets", "data:/var/lib/kafka/data"]
    command:
      - bash
      - -ec
      - |
        printf '%s\n' node.id=1 process.roles=broker,controller log.dirs=/var/lib/kafka/data \
          controller.quorum.voters=1@localhost:9199 > /tmp/format.properties
        /opt/kafka/bin/kafka-storage.sh format -c /tmp/format.properties -t "$$CLUSTER_ID" \
          --ignore-formatted --add-scram 'SCRAM-SHA-512=[name=admin,password=admin-secret]' \
          --add-scram 'SCRAM-SHA-512=[name=alice,password=alice-secret]'
        exec /etc/kafka/docker/run
    environment:
      CLUSTER_ID: cmV3cml0dGVuLWV4YW1wbA
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9199
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_LISTENERS: INTERNAL://:9192,CONTROLLER://:9199,CLIENT://:9194,DOCKER://:9195
      KAFKA_ADVERTISED_LISTENERS: INTERNAL://localhost:9192,CLIENT://localhost:9194,DOCKER://node:9195
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INTERNAL:SASL_SSL,CONTROLLER:SSL,CLIENT:SASL_SSL,DOCKER:SASL_SSL
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_SASL_ENABLED_MECHANISMS: SCRAM-SHA-512
      KAFKA_SASL_MECHANISM_INTER_BROKER_PROTOCOL: SCRAM-SHA-512
      KAFKA_LISTENER_NAME_INTERNAL_SCRAM___SHA___512_SASL_JAAS_CONFIG: org.apache.kafka.common.security.scram.ScramLoginModule required username="admin" password="admin-secret";
      KAFKA_LISTENER_NAME_CLIENT_SCRAM___SHA___512_SASL_JAAS_CONFIG: &no-account org.apache.kafka.common.security.scram.ScramLoginModule required;
      KAFKA_LISTENER_NAME_DOCKER_SCRAM___SHA___512_SASL_JAAS_CONFIG: *no-account
      KAFKA_SSL_KEYSTORE_LOCATION: /etc/kafka/secrets/keys.p12
      KAFKA_SSL_KEYSTORE_TYPE: PKCS12
      KAFKA_SSL_KEYSTORE_PASSWORD: store-secret
      KAFKA_SSL_KEY_PASSWORD: store-secret
      KAFKA_SSL_TRUSTSTORE_LOCATION: /etc/kafka/secrets/trust.pkcs12
      KAFKA_SSL_TRUSTSTORE_TYPE: PKCS12
      KAFKA_SSL_TRUSTSTORE_PASSWORD: store-secret
      KAFKA_LISTENER_NAME_CONTROLLER_SSL_CLIENT_AUTH: required
      KAFKA_SSL_ENDPOINT_IDENTIFICATION_ALGORITHM: https
      KAFKA_AUTHORIZER_CLASS_NAME: org.apache.kafka.metadata.authorizer.StandardAuthorizer
      KAFKA_SUPER_USERS: User:admin;User:CN=localhost
      KAFKA_MIN_INSYNC_REPLICAS: 1
      KAFKA_UNCLEAN_LEADER_ELECTION_ENABLE: "false"
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_LOG_DIRS: /var/lib/kafka/data

  grant:
    image: klamm
    volumes: ["./secrets:/etc/kafka/secrets"]
    depends_on:
      node: { condition: service_healthy }
    command:
      - bash
      - -ec
      - |
        to_node='--bootstrap-server node:9195 --command-config /etc/kafka/secrets/admin.properties'
        /opt/kafka/bin/kafka-acls.sh $$to_node --add --allow-principal User:alice \
          --producer --consumer --topic events --group '*'

  application:
    image: klamm
    init: true
    command: sleep infinity
    depends_on:
      grant: { condition: service_completed_successfully }

volumes:
  data:
