"""Reads, as a group, what AWS's JavaScript SDK wrote to third-party servers, with leases in dynalite."""

import json
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import harness

WRITER = Path(__file__).with_name("write_with_js_sdk.js")


def write(url, stream, count):
    written = json.loads(harness.run("node", WRITER, url, stream, 4, count).stdout)
    assert sorted(n for numbers in written.values() for n in numbers) == list(range(count))
    return written


def library(kinesis, dynamodb, stream, group):
    return [harness.BUILD / "library_consumer", kinesis, dynamodb, stream, group]


def command(kinesis, dynamodb, stream, group):
    options = ["--endpoint", kinesis, "--dynamodb-endpoint", dynamodb, "--format", r"{shard_id}\t{data}\n"]
    return [harness.WEIR, "consume", stream, "--group", group, "--until", "now", *options]


def by_shard(output):
    shards = defaultdict(list)
    for line in output[: output.rfind("\n") + 1].splitlines():
        shard, number = line.split("\t")
        shards[shard].append(int(number))
    return shards


def check_each_once_then_none(consumer, written):
    assert by_shard(harness.run(*consumer).stdout) == written
    assert harness.run(*consumer).stdout == ""


def has_checkpoint(dynamodb, table):
    return any(row["checkpoint"]["S"].isdigit() for row in dynamodb.scan(TableName=table)["Items"])


def check_none_lost_after_a_kill(consumer, written, dynamodb, table):
    with harness.started(*consumer) as process:
        # The unread pipe holds the consumer in mid-batch until it has stored a checkpoint.
        output = process.stdout.read(2_000_000)
        harness.eventually(lambda: has_checkpoint(dynamodb, table))
        time.sleep(0.5)
        process.kill()
        before = by_shard(output + process.stdout.read())
    after = by_shard(harness.run(*consumer).stdout)

    total = sum(map(len, written.values()))
    assert sum(map(len, before.values())) < total, "the kill came too late"
    assert sum(map(len, after.values())) < total, "the second run began again from the start"
    for shard, numbers in written.items():
        assert before[shard] == numbers[: len(before[shard])]
        assert after[shard] == numbers[len(numbers) - len(after[shard]) :]
        assert len(before[shard]) + len(after[shard]) >= len(numbers)


def test_200_000_records_from_kinesalite_arrive_once_in_order_and_survive_a_kill(kinesalite, dynalite, name):
    written = write(kinesalite, name, 200_000)
    dynamodb = harness.boto("dynamodb", dynalite)

    def check(front):
        group = f"{name}-{front.__name__}"
        check_each_once_then_none(front(kinesalite, dynalite, name, group), written)
        group += "-killed"
        check_none_lost_after_a_kill(front(kinesalite, dynalite, name, group), written, dynamodb, group)

    with ThreadPoolExecutor() as pool:
        list(pool.map(check, [library, command]))


def test_a_smaller_run_on_kinesis_local(kinesis_local, dynalite, name):
    written = write(kinesis_local, name, 2_000)
    for front in (library, command):
        check_each_once_then_none(front(kinesis_local, dynalite, name, f"{name}-{front.__name__}"), written)
