"""Client quotas, and ACLs where there is no authorizer. `security/` compares the rest of ACLs."""

from differential.script import scenario
from support.rights import acl, acl_filter, quota_change

EXACT, DEFAULT, ANY = 0, 1, 2


@scenario("DescribeAcls")
def describing_without_an_authorizer(broker):
    broker.ask("refused", acl_filter(), own_words=True)


@scenario("CreateAcls")
def creating_without_an_authorizer(broker):
    broker.ask("refused", {"creations": [acl("ann", "Topic", "Read")] * 2}, own_words=True)


@scenario("DeleteAcls")
def deleting_without_an_authorizer(broker):
    broker.ask("refused", {"filters": [acl_filter("ann")] * 2}, own_words=True)


def components(*wanted, strict=False):
    names = ("entity_type", "match_type", "match")
    return {"components": [dict(zip(names, it, strict=True)) for it in wanted], "strict": strict}


@scenario("AlterClientQuotas", "DescribeClientQuotas")
def quotas_of_a_user(broker):
    def alter(label, entity, **values):
        broker.ask(label, {"entries": [quota_change(entity, **values)]}, "AlterClientQuotas")

    def describe(label, *more, strict=False):
        fields = components(("user", EXACT, user), *more, strict=strict)
        broker.ask(label, fields, "DescribeClientQuotas")

    user = broker.name("a/b c")
    check = {"entries": [quota_change({"user": user}, producer_byte_rate=1)], "validate_only": True}
    broker.ask("validated", check, "AlterClientQuotas")
    describe("none")
    alter("set", {"user": user}, consumer_byte_rate=2**40, request_percentage=0.5)
    describe("own")
    alter("set for any client", {"user": user, "client-id": None}, producer_byte_rate=7)
    describe("strictly own", strict=True)
    describe("of the default client", ("client-id", DEFAULT, None))
    describe("of another client", ("client-id", EXACT, "other"))
    alter("removed", {"user": user}, consumer_byte_rate=None, request_percentage=None)
    describe("what is left")
    describe("of any client", ("client-id", ANY, None))


@scenario("AlterClientQuotas", "DescribeClientQuotas")
def quotas_of_mutations_and_addresses(broker):
    def describe(label, *wanted):
        broker.ask(label, components(*wanted), "DescribeClientQuotas")

    user, address = broker.name("mutator"), "127.0.0.9"
    for label, change in {
        "user": quota_change({"user": user}, producer_byte_rate=1024, controller_mutation_rate=2.5),
        "address": quota_change({"ip": address}, connection_creation_rate=7),
    }.items():
        broker.ask(label, {"entries": [change]}, "AlterClientQuotas")
    describe("of the user", ("user", EXACT, user))
    describe("of the address", ("ip", EXACT, address))
    describe("of the default address", ("ip", DEFAULT, None))


@scenario("AlterClientQuotas")
def bad_quotas(broker):
    user, address = {"user": broker.name("user")}, {"ip": "127.0.0.9"}
    for label, change in {
        "zero": quota_change(user, producer_byte_rate=0),
        "fraction": quota_change(user, producer_byte_rate=1.5),
        "too large": quota_change(user, consumer_byte_rate=1e30),
        "unknown key": quota_change(user, colour=1),
        "no mutations": quota_change(user, controller_mutation_rate=0),
        "connections of a user": quota_change(user, connection_creation_rate=1),
        "bytes of an address": quota_change(address, producer_byte_rate=1),
        "part of a connection": quota_change(address, connection_creation_rate=1.5),
        "too many connections": quota_change(address, connection_creation_rate=2**31),
        # The resolver refuses an empty label without asking a name server.
        "unknown host": quota_change({"ip": "no..such.host"}, connection_creation_rate=1),
        "no entity": quota_change({}, producer_byte_rate=1),
        "unknown entity": quota_change({"planet": "mars"}, producer_byte_rate=1),
    }.items():
        broker.ask(label, {"entries": [change]})
    empty = quota_change({"user": ""}, producer_byte_rate=1)
    broker.ask("empty name", {"entries": [empty]}, own_words=True)
    both = quota_change(address | user, connection_creation_rate=1)
    broker.ask("address and user", {"entries": [both]}, own_words=True)


@scenario("DescribeClientQuotas")
def bad_filters(broker):
    for label, wanted in {
        "no type": [("", ANY, None)],
        "unknown type": [("planet", ANY, None)],
        "twice": [("user", ANY, None), ("user", DEFAULT, None)],
        "exact without a name": [("user", EXACT, None)],
        "default with a name": [("user", DEFAULT, "ann")],
        "address and user": [("ip", ANY, None), ("user", ANY, None)],
    }.items():
        broker.ask(label, components(*wanted), own_words=True)
