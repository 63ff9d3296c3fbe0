"""What an admin may change while a Kafka broker runs, they may change on Klamm, and it acts."""

import re
import shutil
import socket

import pytest

from differential.messages import build
from harness.cluster import Product
from harness.ports import Port
from harness.wait import wait_until
from harness.wire import Connection, metadata
from support.api import BROKER_RESOURCE, Api, Error, unique
from support.batches import batch
from support.connections import is_open
from support.credentials import Authority
from support.secured import (
    PLAIN_MODULE,
    authenticate,
    handshake,
    is_served,
    is_served_over_tls,
    listen,
    pem_identity,
    tls_context,
)
from support.site import Site
from support.startup import refusal
from support.stored import LOGGER_RESOURCE, store, try_storing
from support.takeover import become

pytestmark = pytest.mark.klamm_only("reads Klamm's log, or runs both products")

SECRET = "password.encoder.secret"
JAAS = "listener.name.sasl.plain.sasl.jaas.config"
OF_A_LISTENER = re.compile(r"ssl\.(key|trust)|max\.connection(s|\.creation\.rate)$")
STRING, LIST, CLASS, PASSWORD = 2, 7, 8, 9


def users(**passwords):
    return PLAIN_MODULE + "".join(f' user_{name}="{it}"' for name, it in passwords.items()) + ";"


def can_log_in(address, user, password):
    with Connection(address) as connection:
        handshake(connection, "PLAIN")
        return not authenticate(connection, f"\0{user}\0{password}").error_code


def with_plain_listener(broker):
    broker.settings |= {"sasl.enabled.mechanisms": "PLAIN", JAAS: users(alice="from-the-file")}
    return listen(broker, SASL="SASL_PLAINTEXT")["SASL"]


@pytest.mark.parametrize("product", [Product.KAFKA_3, Product.KAFKA_4])
def test_each_key_that_kafka_lets_an_admin_set_can_be_set(new_cluster, product):
    ours, theirs = (new_cluster(product=it, settings={SECRET: "s"}) for it in (None, product))
    ours.start()
    theirs.start()
    klamm, kafka = Api(ours.bootstrap), Api(theirs.bootstrap)
    # Kafka's addresses are not Klamm's, and a provider that a client sets could read any file.
    untried = {"listeners", "advertised.listeners", "listener.security.protocol.map"}
    untried.add("config.providers")
    described = kafka.configs(BROKER_RESOURCE, "1").values()
    taken, refused = [], []

    for entry in described:
        if entry.read_only or entry.name in untried:
            continue
        if entry.value is None and entry.config_type in (STRING, LIST, CLASS, PASSWORD):
            continue
        for key in (entry.name, f"listener.name.plaintext.{entry.name}"):
            for scope in ("1", ""):
                change = {key: "1" if entry.value is None else entry.value}
                if try_storing(kafka, change, scope, validate_only=True).error_code:
                    continue
                # Kafka stores any key with a listener's prefix, though few of them act there.
                if key != entry.name and not OF_A_LISTENER.match(entry.name):
                    continue
                taken.append(key)
                if message := try_storing(klamm, change, scope, validate_only=True).error_message:
                    refused.append((key, scope, message))

    assert {"num.io.threads", "log.cleaner.threads", "log.retention.ms"} <= set(taken)
    assert not refused, "\n".join(map(str, refused))


def test_a_listener_is_added_moved_and_removed_while_the_others_serve(new_cluster):
    cluster = new_cluster(zookeeper=True)
    cluster.start()
    (broker,), api = cluster.brokers, Api(cluster.bootstrap)
    first, second, own = Port().address, Port().address, broker.settings["listeners"]
    bystander = Connection(broker.address)
    protocols = {"listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,NEW:PLAINTEXT"}

    store(api, protocols | {"listeners": f"{own},NEW://{first}"})
    (advertised,) = metadata(first).brokers
    assert f"{advertised.host}:{advertised.port}" == first
    store(api, {"listeners": f"{own},NEW://{second}"})
    assert not is_open(first) and metadata(second).brokers
    assert is_served(bystander)
    broker.restart()
    assert metadata(second).brokers
    with Connection(second) as client:
        assert is_served(client)
        store(api, {"listeners": None})
        assert not is_open(second) and not is_served(client)


def test_a_change_that_the_broker_could_not_start_with_is_not_stored(new_cluster):
    cluster = new_cluster()
    cluster.start()
    (broker,), api = cluster.brokers, Api(cluster.bootstrap)
    own, free = broker.settings["listeners"], Port().address
    protocols = {"listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,NEW:PLAINTEXT,TLS:SSL"}

    with socket.create_server(("127.0.0.1", 0)) as other_program:
        for listeners in (
            f"{own},NEW://127.0.0.1:{other_program.getsockname()[1]}",
            f"{own},TLS://{free}",
            f"{own},UNMAPPED://{free}",
            f"NEW://{free}",
        ):
            result = try_storing(api, protocols | {"listeners": listeners})
            assert result.error_code == Error.INVALID_REQUEST, listeners

    broker.restart()
    assert api.configs(BROKER_RESOURCE, "1")["listeners"].value == own


def test_setting_a_key_store_to_its_present_path_reloads_it(new_cluster):
    cluster = new_cluster()
    (broker,), api = cluster.brokers, Api(cluster.bootstrap)
    old, new = (Authority(cluster.directory / name) for name in ("old", "new"))
    address = listen(broker, TLS="SSL")["TLS"]
    broker.settings |= pem_identity(old)
    path = broker.settings["ssl.keystore.location"]
    reload = {"listener.name.tls.ssl.keystore.location": path}
    cluster.start()

    # The second time, what is stored does not change.
    for present, next_one in ((old, new), (new, old)):
        shutil.copy(next_one.issue("renewed", "/CN=broker"), path)
        store(api, reload)
        assert is_served_over_tls(address, tls_context(next_one))
        assert not is_served_over_tls(address, tls_context(present))


def test_a_key_store_with_another_subject_or_without_a_key_is_refused(new_cluster):
    cluster = new_cluster()
    (broker,), api = cluster.brokers, Api(cluster.bootstrap)
    authority = Authority(cluster.directory / "authority")
    address = listen(broker, TLS="SSL")["TLS"]
    broker.settings |= pem_identity(authority)
    cluster.start()
    (private := cluster.directory / "private").write_text("not for clients")

    for path, reason in (
        (authority.issue("other", "/CN=other"), "another subject"),
        (authority.issue("moved", "/CN=broker", host="DNS:elsewhere"), "SubjectAltNames"),
        (private, "ssl.keystore.location"),
    ):
        result = try_storing(api, {"listener.name.tls.ssl.keystore.location": path})
        assert result.error_code == Error.INVALID_REQUEST and reason in result.error_message
        assert "not for clients" not in result.error_message

    assert is_served_over_tls(address, tls_context(authority))


def test_the_operator_may_allow_a_key_store_with_other_names(new_cluster):
    cluster = new_cluster(settings={"ssl.allow.dn.changes": True, "ssl.allow.san.changes": True})
    (broker,), authority = cluster.brokers, Authority(cluster.directory / "authority")
    address = listen(broker, TLS="SSL")["TLS"]
    broker.settings |= pem_identity(authority)
    cluster.start()
    other = authority.issue("other", "/CN=other", host="DNS:elsewhere")

    store(Api(broker.address), {"listener.name.tls.ssl.keystore.location": other})

    assert not is_served_over_tls(address, tls_context(authority))


def test_a_password_is_refused_without_a_secret_to_encrypt_it(api):
    result = try_storing(api, {"listener.name.plaintext.ssl.key.password": "hunter2"})

    assert result.error_code == Error.INVALID_REQUEST
    assert SECRET in result.error_message and "hunter2" not in result.error_message


def test_a_stored_password_acts_is_encrypted_and_survives_a_new_secret(new_cluster):
    site = Site(new_cluster(zookeeper=True, settings={SECRET: "first"}))
    (broker,) = site.cluster.brokers
    address = with_plain_listener(broker)
    site.cluster.start()

    store(site.api, {JAAS: users(alice="hunter2")})

    assert can_log_in(address, "alice", "hunter2")
    assert not can_log_in(address, "alice", "from-the-file")
    described = site.api.configs(BROKER_RESOURCE, "1")[JAAS]
    assert described.is_sensitive and described.value is None
    with site.tree() as tree:
        stored = str(tree.read("/config/brokers/1"))
    assert "encryptedPassword" in stored and "hunter2" not in stored + broker.output()
    broker.terminate()
    broker.settings[SECRET] = "second"
    assert "password.encoder.old.secret" in refusal(broker)
    broker.settings["password.encoder.old.secret"] = "first"
    broker.start()
    broker.terminate()
    del broker.settings["password.encoder.old.secret"]
    broker.start()
    assert can_log_in(address, "alice", "hunter2")


def test_kafka_and_klamm_open_each_others_stored_passwords(new_cluster):
    site = Site(new_cluster(product=Product.KAFKA_3, settings={SECRET: "shared"}))
    (broker,) = site.cluster.brokers
    address = with_plain_listener(broker)
    site.cluster.start()

    for password, next_product in (("by-kafka", Product.KLAMM), ("by-klamm", Product.KAFKA_3)):
        store(site.api, {JAAS: users(alice=password)})
        broker.terminate()
        become(site, next_product)
        broker.start()
        assert can_log_in(address, "alice", password)


def test_a_loggers_level_is_read_and_changed_until_the_broker_stops(new_cluster):
    cluster = new_cluster()
    cluster.start()
    (broker,), api = cluster.brokers, Api(cluster.bootstrap)
    logger = "kafka.request.logger"

    def level(name):
        return api.configs(LOGGER_RESOURCE, "1")[name].value

    assert (level("root"), level(logger)) == ("INFO", "WARN")
    assert "Request Metadata" not in broker.output()
    store(api, {logger: "DEBUG", "kafka.log": "ERROR"}, kind=LOGGER_RESOURCE)
    api.cluster()
    wait_until("the request's line", lambda: "Request Metadata" in broker.output())
    assert (level(logger), level("kafka.log.LogCleaner")) == ("DEBUG", "ERROR")
    for change in ({logger: "LOUD"}, {"no such logger": "INFO"}):
        assert try_storing(api, change, kind=LOGGER_RESOURCE).error_code == Error.INVALID_CONFIG
    broker.restart()
    assert level(logger) == "WARN"


def test_a_cordoned_directory_or_broker_gets_no_new_replica(new_cluster):
    cluster = new_cluster(2, log_dirs=2)
    cluster.start()
    first, second = cluster.brokers
    api, (cordoned, open_dir) = Api(first.address), first.log_dirs
    kept = api.create_topic(assignment=[[2]])

    store(api, {"cordoned.log.dirs": cordoned})
    store(Api(second.address), {"cordoned.log.dirs": "*"}, second.id)
    topic = api.create_topic(4)

    assert {first.partition_dir(topic, index).parent for index in range(4)} == {open_dir}
    dirs = api.call(build("DescribeLogDirs", 5, {"topics": []})).results
    assert {it.log_dir: it.is_cordoned for it in dirs} == {
        str(cordoned): True,
        str(open_dir): False,
    }
    refused = api.request_topic(unique("placed"), assignment=[[2]])
    assert refused.error_code == Error.INVALID_REPLICA_ASSIGNMENT
    Api(second.address).append(kept, batch(b"still served"))
    assert try_storing(api, {"cordoned.log.dirs": "/elsewhere"}).error_code == Error.INVALID_REQUEST


def test_a_throttle_that_is_not_set_has_no_value(new_cluster):
    cluster = new_cluster()
    cluster.start()
    api, key = Api(cluster.bootstrap), "leader.replication.throttled.rate"

    assert key not in api.configs(BROKER_RESOURCE, "1")
    store(api, {key: 1000})
    assert api.configs(BROKER_RESOURCE, "1")[key].value == "1000"
    store(api, {key: None})
    assert key not in api.configs(BROKER_RESOURCE, "1")


@pytest.mark.parametrize("wildcard", ["0.0.0.0", "[::]", ""])
def test_a_wildcard_listener_takes_both_families(new_cluster, wildcard):
    cluster = new_cluster()
    (broker,) = cluster.brokers
    port = int(broker.address.split(":")[1])
    broker.settings["advertised.listeners"] = broker.settings["listeners"]
    broker.settings["listeners"] = f"PLAINTEXT://{wildcard}:{port}"
    cluster.start()

    with socket.create_connection(("::1", port)) as over_ipv6:
        assert over_ipv6.getpeername()[0] == "::1"
