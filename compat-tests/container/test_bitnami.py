"""Bitnami's variables: those for TLS and accounts, and which of them its image passes over."""

import pytest

from harness.zookeeper import ZooKeeper
from support.container_clients import TRUST, certified, check_refused, login

MOUNTED = "/bitnami/kafka/config/server.properties"
OPEN = "listeners=PLAINTEXT://:9092\n"
BITNAMI = {"ALLOW_PLAINTEXT_LISTENER": "yes"}
ON_ZOOKEEPER = {"KAFKA_CFG_ZOOKEEPER_CONNECT": "localhost:2182"}
TLS = {
    "KAFKA_CFG_LISTENERS": "INTERNAL://:9091,OUT_SIDE://:9092",
    "KAFKA_CFG_LISTENER_SECURITY_PROTOCOL_MAP": "INTERNAL:PLAINTEXT,OUT_SIDE:SSL",
    "KAFKA_TLS_TYPE": "PEM",
}
STRANGER = {"security.protocol": "SSL", **TRUST}
ALICE = STRANGER | {"ssl.key.location": "/alice.pem", "ssl.certificate.location": "/alice.pem"}
BITNAMI_SASL = {
    "KAFKA_CFG_LISTENERS": "INTERNAL://:9092,CLIENT://:9093",
    "KAFKA_CFG_LISTENER_SECURITY_PROTOCOL_MAP": "INTERNAL:SASL_PLAINTEXT,CLIENT:SASL_PLAINTEXT",
    "KAFKA_CFG_SASL_MECHANISM_INTER_BROKER_PROTOCOL": "PLAIN",
    "KAFKA_INTER_BROKER_USER": "peer",
    "KAFKA_INTER_BROKER_PASSWORD": "peer secret",
}


def test_bitnamis_accounts_open_only_their_own_listeners(container):
    password = 'a"b\\c'
    broker = container(BITNAMI_SASL, KAFKA_CLIENT_PASSWORDS_FILE="/run/secrets/passwords")
    broker.write("/run/secrets/passwords", f"{password}\n")
    broker.start()
    peer = login("PLAIN", user="peer", password="peer secret")

    for mechanism in ["PLAIN", "SCRAM-SHA-256"]:
        assert broker.metadata("kafka:9093", login(mechanism, user="user", password=password))
    assert broker.metadata("kafka:9092", peer)
    check_refused(broker, "kafka:9093", peer, "Invalid username or password")


def test_bitnamis_users_without_their_passwords_stop_the_start(container):
    broker = container(BITNAMI_SASL, KAFKA_CLIENT_USERS="a,b", KAFKA_CLIENT_PASSWORDS="hush")

    assert "KAFKA_CLIENT_PASSWORDS must give one password for each user" in broker.refusal()
    assert "hush" not in broker.output()


def with_certificates(broker, directory, place="/bitnami/kafka/config/certs"):
    authority, keys = certified(broker, directory)
    for name in ["keystore.pem", "keystore.key"]:
        broker.write(f"{place}/kafka.{name}", keys.read_bytes())
    broker.write(f"{place}/kafka.truststore.pem", authority.certificate.read_bytes())
    broker.write("/alice.pem", authority.issue("client", "/CN=alice").read_bytes())
    return broker


def check_needs_certificates(broker):
    assert broker.metadata("kafka:9092", ALICE)["brokers"]
    check_refused(broker, "kafka:9092", STRANGER, "no certificates")


NO_CERTIFICATES = {"KAFKA_TLS_CLIENT_AUTH": "none"}


@pytest.mark.parametrize(
    ("variables", "arguments"),
    [
        ({}, []),
        (NO_CERTIFICATES | {"KAFKA_TLS_OUT_SIDE_CLIENT_AUTH": "required"}, []),
        (NO_CERTIFICATES | {"KAFKA_TLS_OUT_SIDE_CLIENT_AUTH_FILE": "/required"}, []),
        (NO_CERTIFICATES | {"KAFKA_TLS_CLIENT_AUTH_FILE": "/required"}, []),
        (NO_CERTIFICATES | {"KAFKA_CFG_SSL_CLIENT_AUTH": "required"}, []),
        (NO_CERTIFICATES, ["--override", "ssl.client.auth=required"]),
        (
            {"KAFKA_TLS_OUT_SIDE_CLIENT_AUTH": "none"}
            | {"KAFKA_CFG_LISTENER_NAME_OUT_SIDE_SSL_CLIENT_AUTH": "required"},
            [],
        ),
        (
            {"KAFKA_CFG_LISTENER_NAME_OUT__SIDE_SSL_CLIENT_AUTH": "none"},
            ["--override", "listener.name.out.side.ssl.client.auth=required"],
        ),
    ],
)
def test_clients_need_a_certificate_if_the_winning_source_says_so(
    container, tmp_path, variables, arguments
):
    broker = with_certificates(container(TLS | variables), tmp_path)
    broker.write("/required", "required\r\n")

    check_needs_certificates(broker.start(*arguments))


def test_one_listener_can_do_without_certificates(container, tmp_path):
    broker = with_certificates(container(TLS, KAFKA_TLS_OUT_SIDE_CLIENT_AUTH="none"), tmp_path)

    assert broker.start().metadata("kafka:9092", STRANGER)["brokers"]


def test_the_tls_variables_count_for_stores_that_are_elsewhere(container, tmp_path):
    stores = {
        "KAFKA_CFG_SSL_KEYSTORE_TYPE": "PEM",
        "KAFKA_CFG_SSL_KEYSTORE_LOCATION": "/elsewhere/kafka.keystore.pem",
        "KAFKA_TLS_TRUSTSTORE_FILE": "/elsewhere/kafka.truststore.pem",
        "KAFKA_TLS_CLIENT_AUTH": "required",
    }

    check_needs_certificates(
        with_certificates(container(TLS | stores), tmp_path, "/elsewhere").start()
    )


def test_a_mounted_file_finds_its_stores_where_the_image_would_copy_them(container, tmp_path):
    broker = with_certificates(container(NO_CERTIFICATES), tmp_path)
    lines = ["listeners=SSL://:9092", "inter.broker.listener.name=SSL", "ssl.client.auth=required"]
    for store in ["keystore", "truststore"]:
        lines += [f"ssl.{store}.location=/opt/bitnami/kafka/config/certs/kafka.{store}.pem"]
        lines += [f"ssl.{store}.type=PEM"]
    broker.write(MOUNTED, "\n".join(lines))

    check_needs_certificates(broker.start())


def test_the_file_form_of_the_jvms_options_names_the_jaas_file(container):
    broker = container(BITNAMI_SASL, KAFKA_OPTS_FILE="/options")
    broker.variables["KAFKA_CFG_SASL_ENABLED_MECHANISMS_FILE"] = "/mechanisms"
    broker.write("/options", "-Djava.security.auth.login.config=/jaas.conf\n")
    broker.write("/mechanisms", "PLAIN\n")
    module = "org.apache.kafka.common.security.plain.PlainLoginModule required"
    accounts = 'username="alice" password="alice-secret" user_alice="alice-secret"'
    broker.write("/jaas.conf", f"KafkaServer {{ {module} {accounts}; }};")
    broker.start()

    assert broker.metadata("kafka:9092", login("PLAIN"))["brokers"]
    peer = login("PLAIN", user="peer", password="peer secret")
    check_refused(broker, "kafka:9092", peer, "Invalid username or password")


def settings_of(broker):
    """What a new topic gets."""
    server, topic = "--bootstrap-server=localhost:9092", "--topic=events"
    broker.run("/klamm", "topics", server, topic, "--create")
    return broker.run("/klamm", "configs", server, topic, "--describe", "--all")


def test_a_mounted_file_turns_the_variables_off(container):
    leftovers = {
        "KAFKA_CFG_LOG_RETENTION_HOURS": "1",
        "KAFKA_LOG_RETENTION_BYTES": "1000",
        "KAFKA_CFG_NUM_PARTITIONS": "3",
        "KAFKA_CFG_LISTENERS": "PLAINTEXT://:9999,CONTROLLER://:9093",
        "KAFKA_CFG_ALLOW_EVERYONE_IF_NO_ACL_FOUND": "true",
    }
    broker = container(leftovers, KAFKA_KLAMM_HTTP_LISTENER="127.0.0.1:8048")
    broker.write(MOUNTED, OPEN)

    settings = settings_of(broker.start("--override", "num.partitions=2"))

    assert " retention.ms=604800000 " in settings and " retention.bytes=-1 " in settings
    assert broker.partitions() == {"events": [1, 1]}
    assert "Ignoring the variable KAFKA_CFG_LOG_RETENTION_HOURS" in broker.output()
    assert "The console is at" in broker.output()


def test_only_the_aliases_are_settings_without_cfg_and_they_win(container):
    broker = container(
        KAFKA_CFG_NUM_PARTITIONS="3",
        KAFKA_NUM_PARTITIONS="2",
        KAFKA_MAX_MESSAGE_BYTES="2000000",
        KAFKA_LOG_RETENTION_MS="1000",
        KAFKA_KLAMM_HTTP_LISTENER="127.0.0.1:8048",
    )

    settings = settings_of(broker.start())

    assert " retention.ms=604800000 " in settings and " max.message.bytes=2000000 " in settings
    assert broker.partitions() == {"events": [1, 1]}
    assert "rename it to KAFKA_CFG_LOG_RETENTION_MS" in broker.output()
    assert "The console is at" in broker.output()


AUTHORIZER = "org.apache.kafka.metadata.authorizer.StandardAuthorizer"


@pytest.mark.parametrize(
    ("variable", "text", "lines"),
    [
        ("KAFKA_CFG_LOG_RETENTION_HOURS", "169", ""),
        ("KAFKA_LOG_RETENTION_HOURS", "2", "log.retention.hours=1"),
        ("KAFKA_CFG_LOG_RETENTION_MS", "-1", ""),
        ("KAFKA_CFG_LOG_RETENTION_BYTES", "-1", "log.retention.bytes=1000"),
        ("KAFKA_CFG_LOG_CLEANUP_POLICY", "compact", ""),
        ("KAFKA_CFG_OFFSETS_RETENTION_MINUTES", "20160", ""),
        ("KAFKA_CFG_MIN_INSYNC_REPLICAS", "2", ""),
        ("KAFKA_DELETE_TOPIC_ENABLE", "False", ""),
        ("KAFKA_CFG_LOG_DIRS", "/volume/data", ""),
        ("KAFKA_CFG_AUTHORIZER_CLASS_NAME", AUTHORIZER, ""),
        (
            "KAFKA_CFG_ALLOW_EVERYONE_IF_NO_ACL_FOUND",
            "false",
            f"allow.everyone.if.no.acl.found=true\nauthorizer.class.name={AUTHORIZER}",
        ),
        ("KAFKA_CFG_SUPER_USERS", "User:a", "super.users=User:a;User:b"),
        ("KAFKA_CFG_LISTENERS", "SASL_SSL://:9092", ""),
        ("KAFKA_CFG_LISTENERS", "PLAINTEXT://127.0.0.1:9092", ""),
        ("KAFKA_CFG_LISTENER_SECURITY_PROTOCOL_MAP", "PLAINTEXT:SSL", ""),
        ("KAFKA_CFG_MAX_CONNECTIONS_PER_IP", "10", ""),
        ("KAFKA_TLS_CLIENT_AUTH", "required", ""),
    ],
)
def test_a_variable_that_the_file_turns_off_stops_the_start_if_it_protects(
    container, volume, variable, text, lines
):
    broker = container({variable: text}, {"/volume": volume()})
    broker.write(MOUNTED, OPEN + lines)

    message = broker.refusal()

    assert f"the variable {variable})" in message and "in that file" in message, message


@pytest.mark.parametrize(
    ("variables", "remedy"),
    [
        ({"KAFKA_AUTHORIZER_CLASS_NAME": AUTHORIZER}, "rename it to KAFKA_CFG_AUTHORIZER_CLASS"),
        ({"KAFKA_LOG_RETENTION_MS": "-1"}, "rename it to KAFKA_CFG_LOG_RETENTION_MS"),
        (
            {"KAFKA_CFG_LOG_RETENTION_HOURS": "100", "KAFKA_LOG_RETENTION_HOURS": "1"},
            "give KAFKA_LOG_RETENTION_HOURS its value",
        ),
        (
            {"KAFKA_TLS_CLIENT_AUTH": "required", "KAFKA_CFG_SSL_CLIENT_AUTH": "none"},
            "give KAFKA_CFG_SSL_CLIENT_AUTH its value",
        ),
        ({"KAFKA_TLS_CLIENT_AUTH": "required"}, "No listener has TLS"),
        ({"KAFKA_TLS_MISSING_CLIENT_AUTH": "required"}, "listener"),
        ({"KAFKA_TLS_PLAINTEXT_CLIENT_AUTH": "required"}, "listener"),
        ({"KAFKA_TLS_CLIENT_AUTH_FILE": "/missing"}, 'Cannot read "/missing"'),
        ({"KAFKA_TLS_CLIENT_AUTHENTICATION": "required"}, "correct its name"),
        ({"KAFKA_CLIENT_PASSWORDS": "hush"}, "give one SASL_PLAINTEXT or SASL_SSL"),
        ({"KAFKA_BROKER_PASSWORD": "hush"}, "give one SASL_PLAINTEXT or SASL_SSL"),
        ({"KAFKA_ZOOKEEPER_PASSWORD": "hush"} | ON_ZOOKEEPER, "Client section"),
        (
            {"KAFKA_ZOOKEEPER_PROTOCOL": "SSL", "KAFKA_CFG_ZOOKEEPER_SSL_CLIENT_ENABLE": "false"}
            | ON_ZOOKEEPER,
            "KAFKA_CFG_ZOOKEEPER_SSL_CLIENT_ENABLE=true",
        ),
        ({"ALLOW_PLAINTEXT_LISTENER": "no"}, "give it SSL or SASL"),
    ],
)
def test_a_protecting_variable_without_effect_stops_the_start(container, variables, remedy):
    broker = container(BITNAMI | variables)

    message = broker.refusal()

    assert f"the variable {next(iter(variables))})" in message and remedy in message, message
    assert "hush" not in broker.output()


def test_the_broker_logs_in_to_zookeeper_with_bitnamis_account(container, network, tmp_path):
    module = "org.apache.zookeeper.server.auth.DigestLoginModule"
    (tmp_path / "jaas.conf").write_text(f'Server {{ {module} required user_kafka="zk-secret"; }};')
    server = ZooKeeper(tmp_path)
    server.settings |= {
        "clientPort": 2182,
        "authProvider.1": "org.apache.zookeeper.server.auth.SASLAuthenticationProvider",
        "sessionRequireClientSASLAuth": True,
    }
    options = f"JAVA_TOOL_OPTIONS=-Djava.security.auth.login.config={tmp_path / 'jaas.conf'}"
    server.wrapper = [*network.enter, "env", options]
    server.launch()
    account = {"KAFKA_ZOOKEEPER_USER": "kafka", "KAFKA_ZOOKEEPER_PASSWORD": "wrong-secret"}
    broker = container(ON_ZOOKEEPER | account, KAFKA_ZOOKEEPER_PROTOCOL="SASL")
    try:
        assert "authentication" in broker.refusal().lower()
        broker.variables["KAFKA_ZOOKEEPER_PASSWORD"] = "zk-secret"

        assert broker.start().metadata()["brokers"]
        assert broker.stop() == 0 and "-secret" not in broker.output()
    finally:
        server.close()


def test_nodes_log_in_to_a_controller_with_bitnamis_account(container):
    shared = {
        "KAFKA_CFG_CONTROLLER_QUORUM_VOTERS": "0@localhost:9093",
        "KAFKA_CFG_LISTENER_SECURITY_PROTOCOL_MAP": "PLAINTEXT:PLAINTEXT,CONTROLLER:SASL_PLAINTEXT",
        "KAFKA_CFG_SASL_MECHANISM_CONTROLLER_PROTOCOL": "PLAIN",
        "KAFKA_CONTROLLER_PASSWORD": "node-secret",
    }
    controller = container(shared, KAFKA_CFG_NODE_ID="0", KAFKA_CFG_PROCESS_ROLES="controller")
    broker = container(shared, KAFKA_CFG_NODE_ID="3000", KAFKA_CFG_PROCESS_ROLES="broker")
    controller.with_java().launch()

    assert broker.start().metadata()["brokers"] == [{"id": 3000, "name": "kafka:9092"}]
    assert broker.stop() == 0
