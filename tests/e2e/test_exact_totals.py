"""The snapshot example counts each record once, however often it is killed."""

import random
import sqlite3
import time
from collections import Counter
from contextlib import closing

import harness

EXAMPLE = harness.BUILD / "exact_totals"


def totals(database):
    with closing(sqlite3.connect(database)) as connection:
        return dict(connection.execute("SELECT key, amount FROM totals"))


def test_totals_are_exact_after_repeated_kills_and_a_split(serve, tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", serve)
    kinesis = harness.boto("kinesis", serve)
    kinesis.create_stream(StreamName="sales", ShardCount=2)
    database = tmp_path / "totals.db"
    chance = random.Random(1)
    expected = Counter()
    cut_short = 0

    for attempt in range(8):
        for _ in range(6):
            sales = [(f"key{chance.randrange(20)}", chance.randrange(1, 1000)) for _ in range(500)]
            records = [{"PartitionKey": key, "Data": str(amount)} for key, amount in sales]
            assert kinesis.put_records(StreamName="sales", Records=records)["FailedRecordCount"] == 0
            for key, amount in sales:
                expected[key] += amount
        if attempt == 3:
            kinesis.split_shard(
                StreamName="sales", ShardToSplit="shardId-000000000000", NewStartingHashKey=str(2**126)
            )
        with harness.started(EXAMPLE, "sales", database) as process:
            assert process.stdout.readline().startswith("added")
            time.sleep(chance.random() / 200)
        cut_short += totals(database) != expected

    assert cut_short > 0
    harness.run(EXAMPLE, "sales", database)
    assert totals(database) == expected
    assert harness.run(EXAMPLE, "sales", database).stdout == ""
