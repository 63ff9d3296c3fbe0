"""The logins and certificates of clients inside a sandbox's container."""

import pytest

from harness.process import ProgramFailed
from harness.wait import wait_until
from support.credentials import Authority

TRUST = {"ssl.ca.location": "/ca.crt"}


def login(mechanism, protocol="SASL_PLAINTEXT", user="alice", password="alice-secret"):
    account = {"sasl.username": user, "sasl.password": password}
    return {"security.protocol": protocol, "sasl.mechanism": mechanism, **account}


def certified(broker, directory):
    """An authority that the container's clients trust, and the broker's key and certificate."""
    authority = Authority(directory / "authority")
    broker.write("/ca.crt", authority.certificate.read_bytes())
    return authority, authority.issue("broker", "/CN=kafka", host="DNS:kafka,DNS:localhost")


def check_refused(broker, address, options, reason):
    def is_refused():
        with pytest.raises(ProgramFailed):
            broker.kcat(address, "-L", "-m1", options=options)
        return reason in broker.output()

    wait_until(f"the broker to log {reason!r}", is_refused)
