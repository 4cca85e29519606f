"""Looking into a stream: `stream`, `produce` and `tail`."""

import base64
import json
import os
import pty
import re
import signal
import subprocess
import time

import harness
import pytest
from cli_support import Stream, json_lines, on_terminal, orders, wait_for_line

PIPE = subprocess.PIPE


@pytest.fixture
def stream(serve):
    return Stream(serve)


def test_stream_admin_and_the_lineage_tree(serve):
    stream = Stream(serve, shards=2)
    stream.weir("stream", "split", "orders", "shardId-000000000000")
    stream.weir("stream", "merge", "orders", 3, 1)
    lines = stream.weir("stream", "shards", "orders").stdout.splitlines()[1:]
    assert [" ".join(line.replace("shardId-00000000000", "").split()) for line in lines] == [
        "0 closed 50.0% 0.0% to 50.0%",
        "├─ 2 open 25.0% 0.0% to 25.0% 0",
        "└─ 3 closed 25.0% 25.0% to 50.0% 0",
        "└─ 4 open 75.0% 25.0% to 100.0% 3 + 1",
        "1 closed 50.0% 50.0% to 100.0%",
    ]
    stream.weir("stream", "scale", "orders", 4)
    shards = json.loads(stream.weir("stream", "shards", "orders", "--open", "--json").stdout)
    assert [shard["share"] for shard in shards] == pytest.approx([0.25] * 4)

    stream.weir("stream", "create", "kept", "--retention", "2d", "--tag", "team=a=b")
    facts = json.loads(stream.weir("stream", "describe", "kept", "--json").stdout)
    assert (facts["retention_hours"], facts["tags"], facts["open_shards"]) == (48, {"team": "a=b"}, 1)
    stream.weir("stream", "create", "kept", status=1)
    stream.weir("stream", "create", "kept", "--if-missing")
    stream.weir("stream", "delete", "orders")
    assert stream.weir("stream", "list").stdout == "kept\n"
    assert "orders" in stream.weir("stream", "describe", "orders", status=1).stderr


def test_produce_reads_files_as_people_save_them(stream, tmp_path):
    forms = [b"a b\n c\n", b"a b\r\n c\r\n", b"\xef\xbb\xbfa b\n c", b"\n\na b\r\n \t\r\n c\n\n"]
    for number, content in enumerate(forms):
        (tmp_path / f"{number}.txt").write_bytes(content)
    stream.weir("produce", "orders", *sorted(tmp_path.iterdir()), "--key", "k")
    assert stream.tail(text=False) == b"a b\n c\n" * len(forms)


@pytest.mark.parametrize(
    ("content", "cause"), [("a\nb\n".encode("utf-16"), b"UTF-16"), (b"a\rb\r", b"CR alone")]
)
def test_produce_refuses_text_that_it_would_cut_wrongly(stream, content, cause):
    assert cause in stream.weir("produce", "orders", input=content, text=False, status=1).stderr
    assert stream.tail() == ""


def test_produce_names_each_unsent_line_and_stores_the_others(stream, tmp_path):
    good = ['{"user":{"id":"a"}}', '{"user":{"id":123456789012345678901234567890}}']
    lines = [
        good[0],
        '{"user":{}}',
        "",
        json.dumps({"user": {"id": 1}, "pad": "x" * 1_100_000}),
        "oops",
        good[1],
    ]
    (tmp_path / "in.jsonl").write_text("\n".join(lines + ["{}"] * 20))
    errors = stream.weir(
        "produce", "orders", "in.jsonl", "--key-field", "user.id", cwd=tmp_path, status=1
    ).stderr
    assert "in.jsonl:2: not stored: the key field 'user.id' is missing" in errors
    assert "in.jsonl:5: not stored: no key field 'user.id': not JSON" in errors
    assert "in.jsonl: not stored: lines 2, 4-5, 7-26" in errors
    stored = {(record["partition_key"], record["data"]) for record in stream.records()}
    assert stored == {("a", good[0]), ("123456789012345678901234567890", good[1])}


def test_produce_skips_an_endless_line(stream):
    result = stream.weir("produce", "orders", input=b"x" * (65 << 20) + b"\nnext\n", text=False, status=1)
    assert b"stdin:1: not stored: the line is longer than 64.0 MiB" in result.stderr
    assert stream.tail() == "next\n"


def test_produce_checks_its_files_and_stream_before_sending(stream, tmp_path):
    (tmp_path / "a").write_text("one\n")
    assert "missing" in stream.weir("produce", "orders", "a", "missing", cwd=tmp_path, status=1).stderr
    assert stream.tail() == ""
    assert "--create" in stream.weir("produce", "typo", input="x\n", status=1).stderr
    assert stream.weir("stream", "list").stdout == "orders\n"
    stream.weir("produce", "wanted", "--create", input="x\n")
    assert stream.weir("tail", "wanted", "--from", "oldest", "--count", 1).stdout == "x\n"


def test_other_json_given_as_records_is_refused_whole(stream):
    result = stream.weir("produce", "orders", "--format", "json", input='{"id":1,"data":"x"}\n', status=1)
    assert "--format raw with --key-field" in result.stderr
    assert stream.tail() == ""


def test_keyless_records_spread_evenly(serve):
    stream = Stream(serve, shards=4)
    stream.produce(range(2000))
    shards = stream.tail("--format", r"{shard_id}\n").split()
    assert [400 < shards.count(shard) < 600 for shard in set(shards)] == [True] * 4


@pytest.mark.parametrize(("unfinished", "status"), [("", 0), ("half a li", 1)])
def test_produce_waiting_on_stdin_ends_on_a_signal(stream, unfinished, status):
    with stream.started("produce", "orders", stderr=PIPE) as producer:
        producer.stdin.write(f"first\n{unfinished}")
        producer.stdin.flush()
        assert stream.weir("tail", "orders", "--from", "oldest", "--count", 1).stdout == "first\n"
        producer.send_signal(signal.SIGINT)
        assert producer.wait(60) == status
        assert ("nothing was sent from stdin:2 on" in producer.stderr.read()) == bool(unfinished)


def test_produce_gives_up_and_says_so_when_the_server_has_gone():
    with harness.weir_serve() as server:
        stream = Stream(server.url)
        with stream.started("produce", "orders", "--timeout", "1s", stderr=PIPE) as producer:
            producer.stdin.write("first\n")
            producer.stdin.flush()
            stream.weir("tail", "orders", "--from", "oldest", "--count", 1)
            server.process.kill()
            server.process.wait()
            errors = producer.communicate("second\n", timeout=60)[1]
    assert producer.returncode == 1
    assert "stdin:2: " in errors


def test_produce_suggests_aggregation_when_one_key_is_the_limit():
    with harness.weir_serve("--reply-delay", "50ms") as server:
        result = Stream(server.url).weir("produce", "orders", "--key", "k", input="x\n" * 40)
    assert "--aggregate" in result.stderr


def test_json_copies_keys_and_payloads_byte_for_byte(kinesalite, name):
    source, copy = Stream(kinesalite, name), Stream(kinesalite, f"{name}-copy")
    sent = [
        ('k"\\\n', bytes(range(256))),
        ("ключ", "a\r\n\0\x1b\u2028é".encode()),
        ("bom", b"\xef\xbb\xbf "),
        ("k", b"\n"),
    ]
    kinesis = harness.boto("kinesis", kinesalite)
    kinesis.put_records(StreamName=name, Records=[{"PartitionKey": key, "Data": data} for key, data in sent])

    lines = source.tail("--format", "json", text=False)
    first = json_lines(lines.decode())[0]
    fields = "stream shard_id sequence_number sub_sequence_number partition_key arrival_time data_base64"
    assert list(first) == fields.split()
    assert base64.b64decode(first["data_base64"]) == sent[0][1]
    copy.weir("produce", copy.name, "--format", "json", input=lines, text=False)

    start = {"StreamName": copy.name, "ShardId": "shardId-000000000000", "ShardIteratorType": "TRIM_HORIZON"}
    copied = kinesis.get_records(ShardIterator=kinesis.get_shard_iterator(**start)["ShardIterator"])[
        "Records"
    ]
    assert sorted((record["PartitionKey"], record["Data"]) for record in copied) == sorted(sent)


def test_tail_selects_by_time_key_shard_and_position(serve):
    stream = Stream(serve, shards=3)
    for first in (0, 100, 200):
        stream.produce(orders(100, first), "--key-field", "customer", "--aggregate", "--compress", "zstd")
        time.sleep(0.01)
    records = stream.records("--decompress", "zstd")

    def numbers(*flags):
        return [
            order["n"]
            for order in json_lines(stream.weir("tail", "orders", "--decompress", "zstd", *flags).stdout)
        ]

    def start_of(first):
        return min(record["arrival_time"] for record in records if json.loads(record["data"])["n"] >= first)

    assert sorted(numbers("--from", start_of(100), "--until", start_of(200))) == list(range(100, 200))
    assert numbers("--from", "10m", "--key", "c5", "--count", 12) == list(range(5, 300, 23))[:12]

    shard = [record for record in records if record["shard_id"].endswith("1")]
    after = "{sequence_number}/{sub_sequence_number}".format(**shard[2])
    expected = [json.loads(record["data"])["n"] for record in shard[3:]]
    assert numbers("--shard", 1, "--after", after, "--count", len(expected)) == expected
    assert len(stream.records("--no-deaggregate")) < 100


def test_tail_flags_what_it_cannot_decode(stream):
    stream.produce(["plain"])
    result = stream.weir(
        "tail", "orders", "--from", "oldest", "--count", 1, "--decompress", "gzip", "--format", "json"
    )
    assert json.loads(result.stdout)["fault"] == "bad_compression"
    assert "cannot be decoded" in result.stderr


def test_large_payloads_travel_through_s3(stream, moto, name):
    payload = json.dumps({"id": 7, "text": "x" * 2_000_000})
    stream.produce(
        [payload], "--large-to", f"s3://{name}/big", "--large-keep", "id", "--create", "--s3-endpoint", moto
    )
    assert set(json.loads(stream.tail())) == {"id", "@S3Item"}
    assert stream.tail("--large-from", name, "--s3-endpoint", moto) == payload + "\n"


@pytest.mark.parametrize("records", [1, 3000], ids=["idle", "busy"])
def test_a_closed_pipe_ends_tail_quietly(stream, records):
    stream.produce(["x" * 200] * records, "--aggregate")
    with stream.started("tail", "orders", "--from", "oldest", stderr=PIPE) as tail:
        tail.stdout.readline()
        tail.stdout.close()
        assert tail.wait(60) == 0
        assert tail.stderr.read() == ""


def test_tail_starts_at_latest_and_stops_cleanly(stream):
    stream.produce(["old"])
    time.sleep(1.1)  # The service's clock is known to the second.
    with stream.started("tail", "orders", "--fan-out") as tail:
        harness.eventually(
            lambda: '"consumers":1' in stream.weir("stream", "describe", "orders", "--json").stdout
        )
        stream.produce(["new"])
        assert wait_for_line(tail.stdout, "") == "new\n"
        tail.send_signal(signal.SIGTERM)
        assert tail.wait(60) == 0
    assert '"consumers":0' in stream.weir("stream", "describe", "orders", "--json").stdout


def test_a_terminal_gets_control_characters_escaped_and_a_pipe_does_not(stream):
    stream.produce(["\x1b]0;title\x07é\x9b"], "--key", "k")
    line = ("tail", "orders", "--endpoint", stream.url, "--from", "oldest", "--count", 1)
    assert on_terminal(*line, "--format", r"{partition_key}\t{data}\n") == (
        0,
        "k\t\\x1b]0;title\\x07é\\u009b\n",
    )
    assert json.loads(on_terminal(*line, "--format", "json")[1])["data"] == "\x1b]0;title\x07é\x9b"
    assert stream.tail() == "\x1b]0;title\x07é\x9b\n"


def test_progress_shows_on_a_terminal_only(tmp_path):
    (tmp_path / "in").write_text("x\n" * 30)
    with harness.weir_serve("--reply-delay", "50ms", "--stream", "orders:1") as server:
        shown = on_terminal("produce", "orders", tmp_path / "in", "--key", "k", "--endpoint", server.url)[1]
        assert "/s, " in shown and "s left" in shown
        assert harness.weir("produce", "orders", "--endpoint", server.url, input="x\n").stderr.startswith(
            "Wrote 1 record"
        )


def test_a_bounded_read_shows_its_rate_and_time_left(stream):
    stream.produce(["x"] * 3)
    ours, theirs = pty.openpty()
    line = ("tail", "orders", "--from", "oldest", "--count", 4, "--progress")
    with (
        open(ours, "rb", buffering=0) as terminal,
        stream.started(*line, stderr=theirs, env=os.environ | {"TERM": "xterm"}),
    ):
        os.close(theirs)
        shown = b""
        while not re.search(rb"3 records, \d+/s, 75.0%, \d+s left", shown):
            shown += terminal.read(1000)
