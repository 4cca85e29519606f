"""AWS's own SDKs, with only the endpoint changed, take a stream on `weir serve` through its life."""

import json
import os
from datetime import UTC, datetime, timedelta
from pathlib import Path

import harness
import pytest
from kinesis_calls import FIRST, Stream, payloads

HERE = Path(__file__).parent
CHILDREN = ["shardId-000000000001", "shardId-000000000002"]


@pytest.fixture(params=["cleartext", "tls"])
def endpoint(request, tmp_path):
    certificate, key = harness.make_certificate(tmp_path)
    flags = ["--tls-cert", certificate, "--tls-key", key] if request.param == "tls" else []
    with harness.weir_serve(*flags) as server:
        yield server.url, str(certificate)


def test_boto3_creates_puts_pages_polls_reshards_and_subscribes_to_the_end(endpoint):
    url, certificate = endpoint
    stream = Stream(harness.boto("kinesis", url, verify=certificate), "journey", ShardCount=1)
    sent = [bytes([i % 256]) * i * 40 for i in range(300)]
    events = stream.subscribe(stream.register(), "LATEST")
    stream.put(*sent, key='clé "\\\n')
    stream.split()

    assert stream.shard_ids(size=1) == [0, 1, 2]
    pages = list(stream.pages(stream.iterator(), limit=70))
    assert payloads(*pages) == sent
    first = pages[0]["Records"][0]
    assert first["PartitionKey"] == 'clé "\\\n'
    assert timedelta(0) <= datetime.now(UTC) - first["ApproximateArrivalTimestamp"] < timedelta(minutes=5)
    *earlier, last = events
    assert payloads(*earlier, last) == sent
    assert "ContinuationSequenceNumber" not in last
    assert [child["ShardId"] for child in last["ChildShards"]] == CHILDREN


def test_javascript_sdk_creates_puts_pages_polls_reshards_and_subscribes_to_the_end(endpoint):
    url, certificate = endpoint
    seen = harness.run(
        "node", HERE / "js_sdk_journey.js", url, env=os.environ | {"NODE_EXTRA_CA_CERTS": certificate}
    )
    assert json.loads(seen.stdout) == {
        "shards": [FIRST, *CHILDREN],
        "polled": True,
        "key": "clé-1",
        "timely": True,
        "subscribed": True,
        "continuation": None,
        "children": CHILDREN,
        "missing": "ResourceNotFoundException",
    }


def test_flow_control_holds_a_subscription_back_but_not_its_connection(serve):
    stream = Stream(harness.boto("kinesis", serve), "s", ShardCount=1)
    for _ in range(2):
        stream.put(*[b"x" * 600_000] * 8)
    stream.split()
    stalled, in_all = json.loads(
        harness.run("node", HERE / "stalled_subscriber.js", serve, stream.register()).stdout
    )
    assert stalled <= 2
    assert in_all == 16
