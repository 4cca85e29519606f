"""The offline filters, `aggregate` and `deaggregate`."""

import base64
import json

from cli_support import Stream, json_lines, orders
from harness import weir

RECORDS = [
    {"partition_key": "a", "data": "one"},
    {"partition_key": "b", "data_base64": "/wA=", "explicit_hash_key": "7"},
    {"partition_key": "a", "data": "two\n"},
]
LINES = "".join(f"{json.dumps(record)}\n" for record in RECORDS)


def packed(*payloads):
    line = weir("aggregate", "--format", "raw", "--key", "k", input="\n".join(payloads)).stdout
    return json.loads(line)["data_base64"]


def test_records_survive_the_round_trip_grouped_by_key():
    aggregates = weir("aggregate", input=LINES).stdout
    assert len(json_lines(aggregates)) == 2
    records = json_lines(weir("deaggregate", input=aggregates).stdout)
    places = [record.pop("sub_sequence_number") for record in records]
    assert sorted(records, key=lambda record: record["partition_key"]) == [RECORDS[0], RECORDS[2], RECORDS[1]]
    assert sorted(places) == [0, 0, 1]


def test_aggregates_made_offline_are_read_from_a_stream(serve, tmp_path):
    stream = Stream(serve, shards=2)
    (tmp_path / "shards").write_text(stream.weir("stream", "shards", "orders", "--json").stdout)
    flags = ("--format", "raw", "--key-field", "customer", "--shards-file", tmp_path / "shards")
    aggregates = weir("aggregate", *flags, input="\n".join(orders(200))).stdout.splitlines()
    assert len(aggregates) == 2
    stream.produce(aggregates, "--format", "json")
    assert sorted(stream.tail("--drop-strays").split()) == sorted(orders(200))

    unpacked = weir("deaggregate", input=stream.tail("--format", "json", "--no-deaggregate")).stdout
    assert sorted(unpacked.splitlines()) == sorted(stream.tail("--format", "json").splitlines())


def test_events_are_read_in_any_layout():
    kinesis = {
        "partitionKey": "k",
        "sequenceNumber": "49",
        "data": packed("x", "y"),
        "approximateArrivalTimestamp": 1.5,
    }
    arn = "arn:aws:kinesis:us-east-1:123456789012:stream/orders"
    event = {"Records": [{"kinesis": kinesis, "eventID": "shardId-000000000003:49", "eventSourceARN": arn}]}
    template = r"{stream} {shard_id} {sequence_number}/{sub_sequence_number} {arrival_time} {data}\n"
    expected = "".join(
        f"orders shardId-000000000003 49/{n} 1970-01-01T00:00:01.500Z {data}\n" for n, data in enumerate("xy")
    )
    for text in (json.dumps(event), "\ufeff" + json.dumps(event, indent=2).replace("\n", "\r\n")):
        assert weir("deaggregate", "--format", template, input=text).stdout == expected
    assert (
        weir("deaggregate", "--format", template, input=f"{json.dumps(event)}\n" * 2).stdout == expected * 2
    )


def test_a_damaged_aggregate_is_reported_and_passed_on_whole():
    damaged = base64.b64encode(base64.b64decode(packed("x", "y"))[:-1] + b"?").decode()
    line = json.dumps({"partition_key": "k", "data_base64": damaged})
    result = weir("deaggregate", input=f"\n{line}\n", status=1)
    assert "stdin:2: " in result.stderr
    assert [(record["data_base64"], record["fault"]) for record in json_lines(result.stdout)] == [
        (damaged, "bad_digest")
    ]
    assert weir("deaggregate", "--no-digest-check", "--format", "raw", input=line).stdout == "x\ny\n"


def test_a_bad_line_is_named_and_the_others_go_on():
    for command in ("aggregate", "deaggregate"):
        result = weir(
            command, input=f'{LINES}{{"partition_key":"c","data_base64":"%"}}\nnonsense\n', status=1
        )
        assert "stdin:4: data_base64 is not base64" in result.stderr
        assert "stdin:5: " in result.stderr
        assert len(json_lines(weir("deaggregate", input=result.stdout).stdout)) == len(RECORDS)
