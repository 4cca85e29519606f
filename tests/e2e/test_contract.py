"""What Kinesis promises, checked through boto3 against `weir serve` and against kinesis-local.

To check the suite itself against AWS, set WEIR_CONTRACT_AWS_PROFILE to a profile with a region. Each test
then also makes and deletes a small stream in that account, which costs money.
"""

import hashlib
import os
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import boto3
import botocore.session
import harness
import pytest
from botocore.config import Config
from kinesis_calls import FIRST, MIDDLE, Stream, payloads, refused

AWS_PROFILE = os.environ.get("WEIR_CONTRACT_AWS_PROFILE")

# Where kinesis-local departs from AWS's API reference. Each of these must fail there, or it leaves the list.
KINESIS_LOCAL_DIFFERS = {
    "test_two_shards_meet_at_half_the_hash_space": "its boundary is one too low: the halves are unequal",
    "test_put_of_501_records_is_refused": "it takes them; the model's maximum for Records is 500",
    "test_malformed_iterator_is_a_client_error": "it answers 500, not InvalidArgumentException",
    "test_sequence_number_of_another_shard_is_refused": (
        "it says ResourceNotFoundException, though the shard exists and only an argument is wrong"
    ),
    "test_subscription_runs_to_the_end_of_a_shard": (
        "it sends no initial-response event, which the event stream specification requires and boto3 checks"
    ),
}


def aws_client():
    """The other tests hide the user's AWS settings, so this finds the profile's files again."""
    session = botocore.session.Session(profile=AWS_PROFILE)
    session.set_config_variable("config_file", str(Path.home() / ".aws/config"))
    session.set_config_variable("credentials_file", str(Path.home() / ".aws/credentials"))
    session.set_config_variable("ignore_configured_endpoint_urls", True)
    region = session.get_scoped_config()["region"]
    return boto3.Session(botocore_session=session).client(
        "kinesis", region, config=Config(parameter_validation=False)
    )


@pytest.fixture(scope="module")
def weir_url():
    with harness.weir_serve() as server:
        yield server.url


@pytest.fixture(params=["weir", "kinesis-local", *(["aws"] if AWS_PROFILE else [])])
def create(request, name):
    """Makes the test's stream, and deletes it afterwards."""
    if request.param == "kinesis-local" and (reason := KINESIS_LOCAL_DIFFERS.get(request.function.__name__)):
        request.applymarker(pytest.mark.xfail(reason=reason, strict=True))
    if request.param == "aws":
        client = aws_client()
    else:
        url = request.getfixturevalue("weir_url" if request.param == "weir" else "kinesis_local")
        retries = {"mode": "standard", "total_max_attempts": 6}
        client = harness.boto("kinesis", url, config=Config(parameter_validation=False, retries=retries))
    pause = 0.25 if request.param == "aws" else 0
    yield lambda shards=1: Stream(client, name, pause, ShardCount=shards)
    client.delete_stream(StreamName=name, EnforceConsumerDeletion=True)


def test_two_shards_meet_at_half_the_hash_space(create):
    stream = create(2)
    assert [shard["HashKeyRange"] for shard in stream.list_shards()["Shards"]] == [
        {"StartingHashKey": "0", "EndingHashKey": str(2**127 - 1)},
        {"StartingHashKey": MIDDLE, "EndingHashKey": str(2**128 - 1)},
    ]


def test_new_stream_has_defaults_and_keeps_its_name(create):
    stream = create(2)
    summary = stream.summary()
    assert (summary["OpenShardCount"], summary["RetentionPeriodHours"]) == (2, 24)
    assert summary["StreamARN"].endswith(f":stream/{stream.name}")
    with refused("ResourceInUseException"):
        stream.create_stream(ShardCount=1)
    with refused("ResourceNotFoundException"):
        stream.client.describe_stream_summary(StreamName=f"{stream.name}-missing")


def test_records_go_by_md5_or_by_explicit_hash_key(create):
    stream = create(2)
    keys = [f"clé-{i}" for i in range(20)]
    results = stream.put_records(Records=[{"Data": b"", "PartitionKey": key} for key in keys])["Records"]
    assert [int(r["ShardId"][-1]) for r in results] == [
        hashlib.md5(k.encode()).digest()[0] >> 7 for k in keys
    ]
    low, high = (shard["HashKeyRange"] for shard in stream.list_shards()["Shards"])
    for index, key in enumerate([low["EndingHashKey"], high["StartingHashKey"]]):
        assert stream.put_record(Data=b"x", PartitionKey="a", ExplicitHashKey=key)["ShardId"][-1] == str(
            index
        )
    with refused("InvalidArgumentException"):
        stream.put_record(Data=b"x", PartitionKey="a", ExplicitHashKey=str(2**128))


def test_each_iterator_type_starts_where_it_says(create):
    stream = create()
    stream.put_record(Data=b"a", PartitionKey="k")
    time.sleep(0.01)
    second = stream.put_record(Data=b"b", PartitionKey="k")["SequenceNumber"]
    latest = stream.iterator("LATEST")
    third = stream.put_record(Data=b"c", PartitionKey="k", SequenceNumberForOrdering=second)["SequenceNumber"]
    assert int(third) > int(second)
    assert stream.read(limit=1) == [b"a", b"b", b"c"]
    assert stream.read(latest) == [b"c"]
    assert stream.read(stream.iterator("AT_SEQUENCE_NUMBER", StartingSequenceNumber=second)) == [b"b", b"c"]
    assert stream.read(stream.iterator("AFTER_SEQUENCE_NUMBER", StartingSequenceNumber=second)) == [b"c"]
    long_ago = datetime.now(UTC) - timedelta(hours=1)
    assert stream.read(stream.iterator("AT_TIMESTAMP", Timestamp=long_ago)) == [b"a", b"b", b"c"]
    with refused("InvalidArgumentException"):
        stream.iterator("AT_TIMESTAMP", Timestamp=long_ago + timedelta(hours=2))


def test_split_and_merge_close_parents_and_name_children(create):
    stream = create()
    stream.put(b"before")
    stream.split()
    *_, last = pages = list(stream.pages(stream.iterator()))
    assert payloads(*pages) == [b"before"]
    assert not last.get("NextShardIterator")
    assert [child["ParentShards"] for child in last["ChildShards"]] == [[FIRST], [FIRST]]

    low, high = sorted(child["ShardId"] for child in last["ChildShards"])
    stream.merge_shards(ShardToMerge=low, AdjacentShardToMerge=high)
    stream.settle()
    *closed, merged = stream.list_shards()["Shards"]
    assert all("EndingSequenceNumber" in shard["SequenceNumberRange"] for shard in closed)
    assert (merged["ParentShardId"], merged["AdjacentParentShardId"]) == (low, high)
    assert stream.put(b"after")[0]["ShardId"] == merged["ShardId"]
    assert stream.shard_ids(ShardFilter={"Type": "AT_LATEST"}) == [3]


def test_listing_pages_repeat_nothing(create):
    stream = create(3)
    assert stream.shard_ids(size=2) == [0, 1, 2]
    assert stream.shard_ids(ExclusiveStartShardId=FIRST) == [1, 2]
    assert stream.describe_stream(Limit=2)["StreamDescription"]["HasMoreShards"]
    with refused("InvalidArgumentException"):
        stream.list_shards(NextToken=stream.list_shards(MaxResults=1)["NextToken"])


def test_scaling_doubles_the_open_shards(create):
    stream = create(2)
    stream.update_shard_count(TargetShardCount=4, ScalingType="UNIFORM_SCALING")
    assert stream.settle()["OpenShardCount"] == 4


def test_tags_retention_and_encryption_are_kept(create):
    stream = create()
    stream.add_tags_to_stream(Tags={"a": "1", "b": "2"})
    stream.remove_tags_from_stream(TagKeys=["a"])
    assert stream.list_tags_for_stream()["Tags"] == [{"Key": "b", "Value": "2"}]
    stream.increase_stream_retention_period(RetentionPeriodHours=48)
    assert stream.settle()["RetentionPeriodHours"] == 48
    with refused("InvalidArgumentException"):
        stream.decrease_stream_retention_period(RetentionPeriodHours=23)
    stream.start_stream_encryption(EncryptionType="KMS", KeyId="alias/aws/kinesis")
    assert stream.settle()["EncryptionType"] == "KMS"


def test_consumer_name_is_taken_once(create):
    stream = create()
    arn = stream.register()
    with refused("ResourceInUseException"):
        stream.register()
    assert [
        c["ConsumerARN"] for c in stream.client.list_stream_consumers(StreamARN=stream.arn)["Consumers"]
    ] == [arn]


def test_put_of_501_records_is_refused(create):
    stream = create()
    with refused("ValidationException"):
        stream.put(*[b"x"] * 501)


def test_malformed_iterator_is_a_client_error(create):
    client = create().client
    client.meta.events.register_first("needs-retry.*.*", lambda **_: False)
    with refused("InvalidArgumentException"):
        client.get_records(ShardIterator="AAAA")


def test_sequence_number_of_another_shard_is_refused(create):
    stream = create(2)
    foreign = stream.put_record(Data=b"x", PartitionKey="k", ExplicitHashKey=MIDDLE)["SequenceNumber"]
    with refused("InvalidArgumentException"):
        stream.iterator("AT_SEQUENCE_NUMBER", StartingSequenceNumber=foreign)


def test_subscription_runs_to_the_end_of_a_shard(create):
    stream = create()
    consumer = stream.register()
    stream.put(b"one")
    stream.split()
    *_, last = events = list(stream.subscribe(consumer))
    assert payloads(*events) == [b"one"]
    assert len(last["ChildShards"]) == 2
