"""weir reads what aws-kinesis-agg, lifion-kinesis and gzip write, and they read what weir writes."""

import base64
import gzip
import json
import os
import random
import threading
from pathlib import Path

import harness
import pytest

HERE = Path(__file__).parent
LARGEST_HASH_KEY = str(2**128 - 1)


@pytest.fixture
def kinesis(kinesalite, name):
    client = harness.boto("kinesis", kinesalite)
    client.create_stream(StreamName=name, ShardCount=1)
    harness.eventually(
        lambda: client.describe_stream(StreamName=name)["StreamDescription"]["StreamStatus"] == "ACTIVE"
    )
    return client


def weir(kinesalite, *arguments, s3="http://127.0.0.1:1", lines=()):
    environment = os.environ | {"AWS_ENDPOINT_URL_KINESIS": kinesalite, "AWS_ENDPOINT_URL_S3": s3}
    text = "".join(f"{line}\n" for line in lines)
    return harness.weir(*arguments, env=environment, input=text).stdout


def tail(kinesalite, name, count, *arguments, **options):
    command = ["tail", name, "--from", "oldest", "--count", count, "--format", "json", *arguments]
    return [json.loads(line) for line in weir(kinesalite, *command, **options).split("\n")[:-1]]


def payload_of(record):
    return record["data"].encode() if "data" in record else base64.b64decode(record["data_base64"])


def stored_records(kinesis, name):
    start = kinesis.get_shard_iterator(
        StreamName=name, ShardId="shardId-000000000000", ShardIteratorType="TRIM_HORIZON"
    )
    return kinesis.get_records(ShardIterator=start["ShardIterator"])["Records"]


def encode(data):
    return base64.b64encode(data).decode()


def agg(mode, records):
    return json.loads(
        harness.run("node", HERE / "aws_kinesis_agg.js", mode, input=json.dumps(records)).stdout
    )


def random_records():
    rng = random.Random(1)
    return [(f"ключ-{rng.randrange(200)}", rng.randbytes(rng.randrange(400))) for _ in range(1000)]


def by_key(records):
    return sorted(records, key=lambda record: record[0])  # Stable, so each key's order shows.


def test_aws_kinesis_agg_reads_the_producers_aggregates(kinesalite, kinesis, name):
    records = random_records()
    lines = [json.dumps({"partition_key": key, "data_base64": encode(data)}) for key, data in records]
    weir(kinesalite, "produce", name, "--aggregate", "--format", "json", lines=lines)

    stored = stored_records(kinesis, name)
    assert len(stored) < len(records) / 4
    unpacked = agg(
        "unpack", [{"partitionKey": item["PartitionKey"], "data": encode(item["Data"])} for item in stored]
    )
    assert by_key((item["partitionKey"], base64.b64decode(item["data"])) for item in unpacked) == by_key(
        records
    )


def test_weir_reads_the_aggregates_of_aws_kinesis_agg(kinesalite, kinesis, name):
    records = random_records()
    members = [{"partitionKey": key, "data": encode(data)} for key, data in records]
    members[3]["explicitHashKey"] = LARGEST_HASH_KEY
    for item in agg("pack", members):
        kinesis.put_record(
            StreamName=name, PartitionKey=item["partitionKey"], Data=base64.b64decode(item["data"])
        )

    read = tail(kinesalite, name, len(records))
    assert [(record["partition_key"], payload_of(record)) for record in read] == records
    assert [record.get("explicit_hash_key") for record in read[2:5]] == [None, LARGEST_HASH_KEY, None]


def lifion_payloads():
    rng = random.Random(2)
    words = ["héllo ", "世界", "🔑", "plain text ", "1234", "\\", '"']
    sizes = [0, 1, 5, 40, 300, 300, 20_000, 60_000]
    return [{"id": number, "text": "".join(rng.choices(words, k=size))} for number, size in enumerate(sizes)]


def compact(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def lifion_options(name, kinesalite, dynalite, moto, compression):
    options = {
        "streamName": name,
        "consumerGroup": name,
        "endpoint": kinesalite,
        "dynamoDb": {"endpoint": dynalite, "tableName": name},
        "s3": {"endpoint": moto, "s3ForcePathStyle": True, "largeItemThreshold": 100, "nonS3Keys": ["id"]},
        "useS3ForLargeItems": True,
        "shouldDeaggregate": True,
        "compression": compression.upper() if compression else None,
    }
    return json.dumps(options)


def create_lifion_table(dynalite, name):
    """lifion would make it too, but then sleeps for 20 s."""
    keys = {"consumerGroup": "HASH", "streamName": "RANGE"}
    dynamodb = harness.boto("dynamodb", dynalite)
    dynamodb.create_table(
        TableName=name,
        KeySchema=[{"AttributeName": key, "KeyType": kind} for key, kind in keys.items()],
        AttributeDefinitions=[{"AttributeName": key, "AttributeType": "S"} for key in keys],
        BillingMode="PAY_PER_REQUEST",
    )
    harness.eventually(lambda: dynamodb.describe_table(TableName=name)["Table"]["TableStatus"] == "ACTIVE")


@pytest.mark.parametrize("compression", [None, "lz-utf8"])
def test_weir_reads_what_lifion_writes(kinesalite, dynalite, moto, kinesis, name, compression):
    payloads = lifion_payloads()
    options = lifion_options(name, kinesalite, dynalite, moto, compression)
    harness.run("node", HERE / "lifion_payloads.js", "write", options, input=json.dumps(payloads))
    assert harness.boto("s3", moto).list_objects_v2(Bucket=name)["KeyCount"] >= 1

    flags = ["--large-from", name, *(["--decompress", compression] if compression else [])]
    read = tail(kinesalite, name, len(payloads), *flags, s3=moto)
    assert [record["data"] for record in read] == [compact(payload) for payload in payloads]


@pytest.mark.parametrize("flags", [["--aggregate"], ["--compress", "lz-utf8"]], ids=["aggregated", "lz-utf8"])
def test_lifion_reads_what_weir_writes(kinesalite, dynalite, moto, kinesis, name, flags):
    payloads = lifion_payloads()
    large = ["--large-to", f"s3://{name}/large", "--large-over", "40KiB", "--create"]
    weir(kinesalite, "produce", name, "--key", "k", *large, *flags, s3=moto, lines=map(compact, payloads))
    assert harness.boto("s3", moto).list_objects_v2(Bucket=name)["KeyCount"] >= 1

    create_lifion_table(dynalite, name)
    options = lifion_options(name, kinesalite, dynalite, moto, flags[1] if len(flags) > 1 else None)
    with harness.started("node", HERE / "lifion_payloads.js", "read", options) as lifion:
        deadline = threading.Timer(100, lifion.kill)
        deadline.start()
        lines = [lifion.stdout.readline() for _ in payloads]
        deadline.cancel()
    # lifion parses the JSON in a record, but gives an S3 object as text.
    read = [json.loads(line)["data"] for line in lines]
    assert [json.loads(data) if isinstance(data, str) else data for data in read] == payloads


def test_gzip_both_ways_with_joined_members_as_in_log_subscriptions(kinesalite, kinesis, name):
    event = b'{"messageType":"DATA_MESSAGE","logEvents":[{"id":"1","timestamp":1,"message":"hello"}]}'
    weir(kinesalite, "produce", name, "--compress", "gzip", lines=["from weir"])
    assert gzip.decompress(stored_records(kinesis, name)[0]["Data"]) == b"from weir"
    for data in (gzip.compress(event) * 2, b"not gzip"):
        kinesis.put_record(StreamName=name, PartitionKey="k", Data=data)

    read = tail(kinesalite, name, 3, "--decompress", "gzip")
    assert [payload_of(record) for record in read] == [b"from weir", event * 2, b"not gzip"]


def test_the_produce_example_stores_its_orders(kinesalite, kinesis, name):
    example = harness.run(
        harness.BUILD / "produce_example", name, env=os.environ | {"AWS_ENDPOINT_URL": kinesalite}
    )
    assert example.stdout == "1000 orders stored\n"
    orders = [
        record["data"] for record in tail(kinesalite, name, 1000) if record["partition_key"] == "customer-3"
    ]
    assert orders == [f"order {number}" for number in range(3, 1000, 17)]
