"""`weir serve` through boto3: its operations, clock, faults and limits."""

import base64
import http.client
import json
import socket
import time
import urllib.error
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from pathlib import Path
from urllib.parse import urlsplit

import harness
import pytest
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ReadTimeoutError
from harness import control
from kinesis_calls import BARE, FIRST, MIDDLE, Stream, payloads, refused
from urllib3.exceptions import ProtocolError

MINUTE, HOUR = 60_000, 3_600_000


@pytest.fixture
def client(serve):
    return harness.boto("kinesis", serve, config=BARE)


@pytest.fixture
def stream(client):
    return Stream(client, "s", ShardCount=1)


def post(url, operation, body, content_type="application/x-amz-json-1.1"):
    connection = http.client.HTTPConnection(urlsplit(url).netloc)
    connection.request(
        "POST", "/", body, {"X-Amz-Target": f"Kinesis_20131202.{operation}", "Content-Type": content_type}
    )
    with connection.getresponse() as reply:
        return reply.status, reply.read()


def test_resharding_expiry_paging_and_resuming_behave_as_on_the_service(serve, stream):
    consumer = stream.register()
    numbers = [result["SequenceNumber"] for result in stream.put(b"one", b"two")]
    continuation = next(stream.subscribe(consumer))["ContinuationSequenceNumber"]
    old = stream.iterator()
    numbers.append(stream.put(b"three")[0]["SequenceNumber"])
    stream.split()
    with refused("InvalidArgumentException", "already been merged or split"):
        stream.split()
    numbers.append(stream.put(b"four")[0]["SequenceNumber"])
    assert numbers == sorted(set(numbers), key=int)

    *_, last = pages = list(stream.pages(old, limit=1))
    assert payloads(*pages) == [b"one", b"two", b"three"]
    assert "NextShardIterator" not in last and len(last["ChildShards"]) == 2
    assert stream.shard_ids(size=2) == [0, 1, 2]
    for kind in ("AT_SEQUENCE_NUMBER", "AFTER_SEQUENCE_NUMBER"):
        control(serve, "clock", advance_ms=5 * MINUTE + 1)
        assert payloads(*stream.subscribe(consumer, kind, SequenceNumber=continuation)) == [b"three"]
    with refused("ExpiredIteratorException"):
        stream.read(old)


def test_large_bursts_stay_in_bounded_memory_and_expired_records_are_freed():
    record = {"Data": base64.b64encode(bytes(256 << 10)).decode(), "PartitionKey": "k"}
    body = json.dumps({"StreamName": "s", "Records": [record] * 25})
    with harness.weir_serve("--stream", "s:1", "--max-bytes", "256MiB") as server:
        for _ in range(2):
            assert [post(server.url, "PutRecords", body)[0] for _ in range(40)] == [200] * 40
            status, refusal = post(server.url, "PutRecords", body)
            assert status == 400 and b"keeps records in memory" in refusal
            assert control(server.url, "status")["stored_bytes"] == 1000 * ((256 << 10) + 1 + 32)
            assert control(server.url, "clock", advance_ms=25 * HOUR)["stored_bytes"] == 0
        peak = Path(f"/proc/{server.process.pid}/status").read_text().split("VmHWM:")[1].split()[0]
    assert int(peak) < 400 << 10


def test_subscription_beats_is_taken_over_and_ends_after_five_minutes(serve, stream):
    consumer = stream.register()
    older = stream.subscribe(consumer)
    first = next(older)
    control(serve, "clock", advance_ms=5000)
    beat = next(older)
    assert beat["Records"] == []
    assert int(beat["ContinuationSequenceNumber"]) > int(first["ContinuationSequenceNumber"])
    newer = stream.subscribe(consumer)
    with refused("ResourceInUseException"):
        list(older)
    control(serve, "clock", advance_ms=5 * MINUTE)
    assert payloads(*newer) == []


def test_date_header_follows_the_clock(serve, client):
    control(serve, "clock", advance_ms=48 * HOUR)
    date = parsedate_to_datetime(client.list_streams()["ResponseMetadata"]["HTTPHeaders"]["date"])
    assert timedelta(hours=47) < date - datetime.now(UTC) <= timedelta(hours=48)


def test_states_last_for_the_transition_time():
    with harness.weir_serve("--transition-time", "1h") as server:
        client = harness.boto("kinesis", server.url, config=BARE)

        def pass_through(state):
            assert client.list_streams()["StreamSummaries"][0]["StreamStatus"] == state
            with refused("ResourceInUseException"):
                client.delete_stream(StreamName="s")
            control(server.url, "clock", advance_ms=HOUR)

        client.create_stream(StreamName="s", ShardCount=1)
        with refused("ResourceNotFoundException"):
            client.put_record(StreamName="s", Data=b"", PartitionKey="k")
        pass_through("CREATING")
        client.split_shard(StreamName="s", ShardToSplit=FIRST, NewStartingHashKey=MIDDLE)
        pass_through("UPDATING")
        client.delete_stream(StreamName="s")
        pass_through("DELETING")
        assert client.list_streams()["StreamNames"] == []


def test_streams_consumers_and_tags_page(client, stream):
    for name in "abc":
        client.create_stream(StreamName=name, ShardCount=1)
        consumer = stream.register(name)
    one_each = {"PaginationConfig": {"PageSize": 1}}
    assert [p["StreamNames"] for p in client.get_paginator("list_streams").paginate(**one_each)] == [
        *map(list, "abcs")
    ]
    pages = client.get_paginator("list_stream_consumers").paginate(StreamARN=stream.arn, **one_each)
    assert [page["Consumers"][0]["ConsumerName"] for page in pages] == list("abc")
    client.tag_resource(ResourceARN=stream.arn, Tags={"a": "", "b": "2", "c": "3"})
    page = stream.list_tags_for_stream(ExclusiveStartTagKey="a", Limit=1)
    assert (page["Tags"], page["HasMoreTags"]) == ([{"Key": "b", "Value": "2"}], True)
    assert client.list_tags_for_resource(ResourceARN=consumer)["Tags"] == []

    client.deregister_stream_consumer(ConsumerARN=consumer)
    assert stream.register("c") != consumer
    with refused("ResourceInUseException"):
        stream.delete_stream()
    assert "StreamId" not in stream.summary()


def test_large_records_need_a_raised_limit_and_encryption_marks_later_ones(client, stream):
    stream.put(bytes(2**20 - 1))
    with refused("ValidationException"):
        stream.put(bytes(2**20))
    client.update_max_record_size(StreamARN=stream.arn, MaxRecordSizeInKiB=10240)
    stream.start_stream_encryption(EncryptionType="KMS", KeyId="alias/aws/kinesis")
    stream.put(bytes(10 * 2**20 - 1))
    with refused("InvalidArgumentException"):
        stream.put(bytes(5 * 2**20), bytes(5 * 2**20))
    pages = [page["Records"] for page in stream.pages(stream.iterator())]
    assert [[record.get("EncryptionType") for record in page] for page in pages] == [[None], ["KMS"], []]


def test_service_managed_placement_spreads_keyless_records(client):
    stream = Stream(client, "s", RecordDistributionStrategy="AUTO")
    assert len({r["ShardId"] for r in stream.put_records(Records=[{"Data": b"x"}] * 100)["Records"]}) == 4
    assert "PartitionKey" not in next(stream.pages(stream.iterator()))["Records"][0]
    with refused("InvalidArgumentException"):
        stream.put_record(Data=b"x", SequenceNumberForOrdering="1")
    with refused("ValidationException", "On-Demand"):
        stream.split(at="1000")
    client.update_stream_record_distribution_strategy(
        StreamARN=stream.arn, RecordDistributionStrategy="USER_PARTITION_KEY"
    )
    with refused("ValidationException"):
        stream.put_record(Data=b"x")


def test_account_settings_mode_and_monitoring_are_kept(client, stream):
    client.update_stream_mode(StreamARN=stream.arn, StreamModeDetails={"StreamMode": "ON_DEMAND"})
    with refused("ValidationException"):
        stream.update_stream_warm_throughput(WarmThroughputMiBps=8)
    client.update_account_settings(MinimumThroughputBillingCommitment={"Status": "ENABLED"})
    stream.update_stream_warm_throughput(WarmThroughputMiBps=8)
    stream.enable_enhanced_monitoring(ShardLevelMetrics=["IncomingBytes"])
    summary = stream.summary()
    assert summary["WarmThroughput"]["TargetMiBps"] == 8
    assert summary["EnhancedMonitoring"] == [{"ShardLevelMetrics": ["IncomingBytes"]}]
    assert client.describe_limits()["OnDemandStreamCount"] == 1


def test_dry_runs_check_but_do_nothing(client, stream):
    subscription = {
        "ConsumerARN": stream.register(),
        "ShardId": FIRST,
        "StartingPosition": {"Type": "LATEST"},
    }
    for call, members in [
        (stream.put_record, {"Data": b"x", "PartitionKey": "k"}),
        (stream.put_records, {"Records": [{"Data": b"x", "PartitionKey": "k"}]}),
        (stream.iterator, {}),
        (client.get_records, {"ShardIterator": stream.iterator()}),
        (client.subscribe_to_shard, subscription),
    ]:
        with refused("DryRunOperationException"):
            call(DryRun=True, **members)
    with refused("ResourceNotFoundException"):
        stream.iterator(shard="shardId-000000000009", DryRun=True)
    assert stream.read() == []


def test_other_operations_and_services_are_refused_by_name(serve, client, stream):
    with refused("UnknownOperationException", "GetResourcePolicy"):
        client.get_resource_policy(ResourceARN=stream.arn)
    with refused("UnknownOperationException", "--store sqlite:PATH"):
        harness.boto("dynamodb", serve).list_tables()
    with refused("ValidationException", "streamName"):
        client.create_stream(StreamName="no spaces")


def test_quotas_fail_the_entries_past_a_shards_rate(serve, stream):
    control(serve, "settings", quotas=True)
    codes = [result.get("ErrorCode") for result in stream.put(*[bytes(400_000)] * 3)]
    assert codes == [None, None, "ProvisionedThroughputExceededException"]
    counts = control(serve, "counts")["PutRecords"]
    assert (counts["records"], counts["throttled_records"]) == (2, 1)


def test_scripted_faults_on_puts(serve, stream):
    for kind in ("throttle", "error", "partial_put", "hang_up", "store_then_hang_up"):
        control(serve, "faults", kind=kind, operation="PutRecords")
    with refused("ProvisionedThroughputExceededException"):
        stream.put(b"throttled")
    with refused("InternalFailure"):
        stream.put(b"failed")
    assert ["ErrorCode" in result for result in stream.put(b"even", b"odd")] == [True, False]
    for data in (b"lost", b"stored"):
        with pytest.raises(BotoCoreError):
            stream.put(data)
    assert stream.read() == [b"odd", b"stored"]


def test_scripted_faults_on_reads(serve, stream):
    stream.put(b"one")
    stream.split()
    control(serve, "faults", kind="empty_page", times=2)
    assert [len(page["Records"]) for page in stream.pages(stream.iterator())] == [0, 0, 1]
    control(serve, "faults", kind="stale_listing", skip=1)
    assert [stream.shard_ids() for _ in range(3)] == [[0, 1, 2], [0], [0, 1, 2]]
    control(serve, "faults", kind="cut", operation="SubscribeToShard")
    with pytest.raises(ProtocolError):
        list(stream.subscribe(stream.register()))

    control(serve, "faults", kind="delay", delay_ms=200)
    start = time.monotonic()
    stream.summary()
    assert time.monotonic() - start >= 0.2
    control(serve, "faults", kind="silence")
    with pytest.raises(ReadTimeoutError):
        harness.boto("kinesis", serve, config=BARE.merge(Config(read_timeout=0.2))).list_streams()


@pytest.mark.parametrize(
    "fault", [{"kind": "trottle"}, {"kind": "cut", "op": "x"}, {"kind": "cut", "operation": "Put"}]
)
def test_misspelt_fault_is_refused(serve, fault):
    with pytest.raises(urllib.error.HTTPError, match="400"):
        control(serve, "faults", **fault)


def test_bad_requests_get_errors_and_disturb_no_other_client(serve, stream):
    address = urlsplit(serve)
    with socket.create_connection((address.hostname, address.port)) as stalled:
        stalled.sendall(b"POST / HTTP/1.1\r\nContent-Length: 100\r\n\r\nhalf")
        assert post(serve, "PutRecords", bytes(17 << 20))[0] == 413
        for operation in ("PutRecords", "ListStreams"):
            for body in (b"", b"{", b"[]", b'{"a":"\xff"}', b'{"a":' * 20_000 + b"1" + b"}" * 20_000):
                status, reply = post(serve, operation, body)
                assert (status, json.loads(reply)["__type"]) == (400, "SerializationException")
            for body in (b"\x81" * 100_000, b"\x9b" + b"\xff" * 8, b"\xa1\x5b" + b"\x7f" * 8):
                assert (
                    b"SerializationException" in post(serve, operation, body, "application/x-amz-cbor-1.1")[1]
                )
        for raw in (b"not http at all\r\n\r\n", b"POST / HTTP/1.1\r\nX: " + b"x" * 100_000):
            with socket.create_connection((address.hostname, address.port)) as connection:
                connection.sendall(raw)
                assert connection.makefile("rb").readline().startswith(b"HTTP/1.1 400")
        stream.put(b"fine")
        assert stream.read() == [b"fine"]
