"""`weir group import` on a table that the real lifion-kinesis wrote."""

from pathlib import Path

from harness import boto, eventually, started, weir


def create_state_table(dynamodb, table):
    """lifion would create it too, but then waits 20 s before it looks again."""
    keys = {"consumerGroup": "HASH", "streamName": "RANGE"}
    dynamodb.create_table(
        TableName=table,
        KeySchema=[{"AttributeName": key, "KeyType": kind} for key, kind in keys.items()],
        AttributeDefinitions=[{"AttributeName": key, "AttributeType": "S"} for key in keys],
        BillingMode="PAY_PER_REQUEST",
    )
    dynamodb.get_waiter("table_exists").wait(TableName=table, WaiterConfig={"Delay": 1, "MaxAttempts": 60})


def test_a_table_written_by_lifion_imports_and_resumes(serve, dynalite, name):
    kinesis, dynamodb, table = boto("kinesis", serve), boto("dynamodb", dynalite), f"{name}-lifion"
    endpoints = ("--endpoint", serve, "--dynamodb-endpoint", dynalite)
    command = ("group", "import", name, "--from-table", table, "--yes", *endpoints)

    def put(numbers):
        records = [{"Data": f'{{"n":{n}}}', "PartitionKey": str(n)} for n in numbers]
        stored = kinesis.put_records(StreamName=name, Records=records)["Records"]
        return {record["ShardId"]: record["SequenceNumber"] for record in stored}

    def state():
        return dynamodb.scan(TableName=table)["Items"]

    kinesis.create_stream(StreamName=name, ShardCount=2)
    create_state_table(dynamodb, table)
    last = put(range(20))
    with started("node", Path(__file__).with_name("lifion_consumer.js"), serve, dynalite, name) as lifion:
        assert sorted(int(lifion.stdout.readline()) for _ in range(20)) == list(range(20))
        eventually(lambda: all(sequence in str(state()) for sequence in last.values()))
        assert "is alive" in weir(*command, status=1).stderr
    put(range(20, 40))

    # In place of waiting 40 s for the heartbeat to grow old.
    (item,) = state()
    for consumer in item["consumers"]["M"].values():
        consumer["M"]["heartbeat"] = {"S": "2020-01-01T00:00:00.000Z"}
    dynamodb.put_item(TableName=table, Item=item)

    weir(*command)
    output = weir("consume", name, "--group", name, "--until", "now", *endpoints).stdout
    assert sorted(output.split()) == [f'{{"n":{n}}}' for n in range(20, 40)]
    assert state() == [item]
