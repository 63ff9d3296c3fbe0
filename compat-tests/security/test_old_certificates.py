"""Certificates of X.509 version 1, which the stores of Apache's compose examples have."""

import ssl

import pytest

from harness.broker import klamm_binary
from harness.process import run
from support.credentials import Authority
from support.secured import is_served_over_tls, listen, tls_context


def issue(authority, name, kind="rsa", days=2):
    path = authority.issue(name, "/CN=localhost", kind, days, host=None)
    assert "Version: 1 " in run(["openssl", "x509", "-noout", "-text", "-in", path])
    return path


def signed_by(user):
    path = user.with_stem("signed-by-user")
    new = ["-nodes", "-newkey", "rsa:2048", "-keyout", path, "-subj", "/CN=admin"]
    request = run(["openssl", "req", *new])
    signed = run(["openssl", "x509", "-req", "-CA", user, "-CAkey", user], request)
    path.write_text(path.read_text() + signed)
    return path


def is_served(address, authority, certificate, version):
    context = tls_context(authority, certificate)
    context.check_hostname = False
    context.minimum_version = context.maximum_version = version
    return is_served_over_tls(address, context)


@pytest.mark.klamm_only("it also runs Klamm's own tool")
def test_one_counts_if_it_is_current_and_a_trusted_authority_has_signed_it(new_cluster, tmp_path):
    authority = Authority(tmp_path / "ca")
    (tmp_path / "forger").mkdir()
    namesake = Authority(tmp_path / "forger/ca")
    cluster = new_cluster()
    (broker,) = cluster.brokers
    address = listen(broker, SSL="SSL")["SSL"]
    stores = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": issue(authority, "broker"),
        "ssl.truststore.type": "PEM",
    }
    user = issue(authority, "user")
    trusted = tmp_path / "trusted.pem"
    trusted.write_text(authority.certificate.read_text() + run(["openssl", "x509", "-in", user]))
    stores["ssl.truststore.location"] = trusted
    broker.settings |= stores | {"ssl.client.auth": "required"}
    cluster.start()
    expected = {
        issue(authority, "rsa"): True,
        issue(authority, "ec", "ec"): True,
        issue(authority, "expired", "ec", days=-1): False,
        issue(namesake, "forged", "ec"): False,
        user: True,
        signed_by(user): False,
    }

    for version in [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3]:
        assert {path: is_served(address, authority, path, version) for path in expected} == expected

    client = stores | {"security.protocol": "SSL", "ssl.endpoint.identification.algorithm": ""}
    settings = tmp_path / "client.properties"
    settings.write_text("".join(f"{key}={text}\n" for key, text in client.items()))
    tool = [klamm_binary(), "cluster", "cluster-id", f"--bootstrap-server={address}"]
    assert "Cluster ID" in run([*tool, f"--config={settings}"])
