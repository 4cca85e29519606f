"""weir against the real KCL 2 and KCL 3."""

import pytest
from fleet import PATIENCE, Fleet, in_key_order, shard_id
from harness import eventually, third_party, weir

pytestmark = pytest.mark.timeout(600)


@pytest.fixture(params=["kcl2", "kcl3"])
def fleet(request, serve, name):
    # KCL 3 adds an index to a table and reads the row back from a failed write. dynalite can do neither.
    program = "moto" if request.param == "kcl3" else "dynalite"
    with third_party(program) as dynamodb, Fleet(serve, dynamodb.url, name, request.param) as created:
        yield created


def test_a_rolling_switch_and_back_loses_nothing_and_a_mixed_fleet_settles(fleet):
    def expect_both_to_work(*workers):
        owners = fleet.settled_owners()
        share = sum(owner.startswith("weir/") for owner in owners)
        assert 0 < share < len(owners), owners
        for worker in workers:
            worker.wait_for_more()

    fleet.create_stream(4)
    with fleet.write_load():
        kcl = fleet.start_kcl()
        kcl.wait_for_more()
        ours = fleet.start_weir()
        ours.wait_for_more()
        fleet.split(0)
        fleet.split(1)
        expect_both_to_work(kcl, ours)

        kcl.stop()
        eventually(lambda: all(owner.startswith("weir/") for owner in fleet.settled_owners()), PATIENCE)
        kcl = fleet.start_kcl()
        kcl.wait_for_more()
        ours.stop()
    fleet.wait_until_all_is_read()
    assert set(fleet.read) == set(fleet.written)


def test_kcl_resumes_from_weirs_table_and_weir_from_kcls_with_no_repeat(fleet):
    fleet.create_stream(2)
    with fleet.write_load():
        for number, start in enumerate([fleet.start_weir, lambda: fleet.start_kcl(fanOut="true")]):
            worker = start()
            worker.wait_for_more()
            fleet.split(number)
            fleet.wait_until_finished(number)
            worker.wait_for_more()
            worker.stop()
        fleet.start_weir().wait_for_more()
    fleet.wait_until_all_is_read()
    assert sorted(fleet.read) == sorted(fleet.written)
    assert in_key_order(fleet.read)


@pytest.mark.parametrize("keys", ["single-stream", "multi-stream"])
def test_kcls_table_is_adopted_inside_an_aggregate_and_handed_back(fleet, keys):
    fleet.create_stream(1)
    layout = {}
    if keys == "multi-stream":
        account = fleet.kinesis.describe_stream(StreamName=fleet.name)["StreamDescription"][
            "StreamARN"
        ].split(":")[4]
        layout = {"multiStream": f"{account}:{fleet.name}:77"}
    with fleet.producer() as write:
        write(10, keys=1)
    fleet.split(0)
    with fleet.producer() as write:
        write(20, keys=1)

    kcl = fleet.start_kcl(stopAt="k0 14", **layout)
    eventually(lambda: "k0 14" in kcl.records, PATIENCE)
    kcl.stop()
    rows = fleet.rows()
    assert rows[0]["checkpoint"] == "SHARD_END"
    (partial,) = (row for row in rows.values() if row["checkpointSubSequenceNumber"] != "0")
    key = {"leaseKey": {"S": partial["leaseKey"]}}
    fleet.dynamodb.update_item(
        TableName=fleet.name, Key=key, AttributeUpdates={"note": {"Value": {"S": "kept"}}}
    )
    items = fleet.dynamodb.scan(TableName=fleet.name)["Items"]
    other_rows = [item for item in items if "shardId-" not in item["leaseKey"]["S"]]
    assert bool(other_rows) == (fleet.version == "kcl3")

    options = ("--group", fleet.name, "--kcl-failover", "4s", "--count", 7, *fleet.endpoints)
    assert weir("consume", fleet.name, *options).stdout.splitlines() == fleet.written[15:22]
    after = fleet.dynamodb.scan(TableName=fleet.name)["Items"]
    assert len(after) == len(items) and all(item in after for item in other_rows)
    assert fleet.dynamodb.get_item(TableName=fleet.name, Key=key)["Item"]["note"] == {"S": "kept"}

    kcl = fleet.start_kcl(**layout)
    eventually(lambda: fleet.written[-1] in kcl.records, PATIENCE)
    assert kcl.records == fleet.written[22:]


def test_kcl_sees_each_record_of_an_aggregate_that_a_split_misrouted_once(fleet):
    def stored(number):
        start = {"StreamName": fleet.name, "ShardId": shard_id(number), "ShardIteratorType": "TRIM_HORIZON"}
        iterator = fleet.kinesis.get_shard_iterator(**start)["ShardIterator"]
        return [record["Data"] for record in fleet.kinesis.get_records(ShardIterator=iterator)["Records"]]

    fleet.create_stream(1)
    with fleet.producer() as write:
        write(1)
        eventually(lambda: stored(0))
        fleet.split(0)
        write(10)  # Packed for the parent, which the producer still takes for open.
    in_children = b"".join(stored(1) + stored(2))
    assert [in_children.count(record.encode()) for record in fleet.written[1:]] == [2] * 10
    with fleet.producer() as write:
        write(80)

    kcl = fleet.start_kcl()
    fleet.wait_until_all_is_read()
    assert sorted(kcl.records) == sorted(fleet.written)
    assert in_key_order(kcl.records)
