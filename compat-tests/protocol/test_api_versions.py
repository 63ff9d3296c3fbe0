import struct

import pytest
from kafka.protocol.metadata import ApiVersionsRequest, ApiVersionsResponse
from kafka.protocol.producer import ProduceRequest

from harness.wire import Connection
from support.api import Error
from support.versions import SERVED, every_version

GROWN_SINCE_KAFKA_4_1 = {
    *("ApiVersions", "DeleteGroups", "DescribeLogDirs", "ListOffsets"),
    *("OffsetCommit", "OffsetFetch", "TxnOffsetCommit", "WriteTxnMarkers"),
}


def request(version):
    return ApiVersionsRequest[version](client_software_name="compat", client_software_version="1")


def advertised(response):
    return {api.api_key: (api.min_version, api.max_version) for api in response.api_keys}


@every_version("ApiVersions")
def test_every_version_of_kafka_4_1_is_advertised(api, version):
    response = api.call(request(version))

    assert response.error_code == Error.NONE
    for served, (first, last) in SERVED.items():
        low, high = advertised(response)[served.API_KEY]
        assert low <= first and last <= high, served.name


@pytest.mark.klamm_only("Kafka 4 has dropped the oldest versions")
def test_no_untested_version_is_advertised(api):
    """Sarama before 1.46 takes any version in an advertised range on trust."""
    ranges = advertised(api.call(request(3)))
    for served, (_, last) in SERVED.items():
        grown = served.name.removesuffix("Request") in GROWN_SINCE_KAFKA_4_1
        assert ranges[served.API_KEY] == (0, last + grown), served.name


def test_produce_is_listed_from_version_0(api):
    """Otherwise librdkafka stops compressing."""
    assert advertised(api.call(request(3)))[ProduceRequest.API_KEY] == (0, 13)


def test_too_new_a_version_is_refused_in_the_first_layout_and_the_retry_works(bootstrap):
    with Connection(bootstrap) as connection:
        frame = bytearray(connection.frame(request(4)))
        struct.pack_into(">h", frame, 6, 99)
        connection.socket.sendall(frame)
        refusal = ApiVersionsResponse[0].decode(connection.receive_frame(), header=True)

        assert refusal.error_code == Error.UNSUPPORTED_VERSION
        first, last = advertised(refusal)[ApiVersionsRequest.API_KEY]
        assert first == 0
        assert connection.call(request(min(last, 4))).error_code == Error.NONE
