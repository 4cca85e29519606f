"""Draining a stream with `consume --to`: each record in exactly one file."""

import http.client
import json
import random
import re
import resource
import signal
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import harness
import pytest
from cli_support import QUICK_LEASES, Stream, json_lines, orders, wait_for_line

NAME = re.compile(r"orders_(shardId-\d{12})_(\d+)-(\d{6})_(\d+)-(\d{6})_(\d+)_[0-9a-f]{16}\.jsonl")
BY_CUSTOMER = ("--key-field", "customer", "--aggregate")


class Drain:
    """A stream, and a group that drains it to a directory."""

    def __init__(self, url, store, directory, shards=1):
        self.stream = Stream(url, shards=shards)
        self.store = store
        self.to = directory

    def line(self, *flags):
        return ("consume", "orders", "--group", *self.store, "--to", self.to, *QUICK_LEASES, *flags)

    def run(self, *flags, **options):
        return self.stream.weir(*self.line("--until", "now", *flags), **options)

    def started(self, *flags, **options):
        return self.stream.started(*self.line(*flags), **options)

    def files(self):
        return {path.name: path.read_text() for path in sorted(self.to.glob("[!.]*"))}

    def lines(self):
        return [line for content in self.files().values() for line in content.splitlines()]


class S3Drain(Drain):
    def __init__(self, url, store, moto, bucket, shards=1):
        super().__init__(url, store, f"s3://{bucket}/lake", shards)
        self.s3_url, self.bucket, self.s3 = moto, bucket, harness.boto("s3", moto)
        self.s3.create_bucket(Bucket=bucket)

    def line(self, *flags):
        return super().line(*flags, *(() if "--s3-endpoint" in flags else ("--s3-endpoint", self.s3_url)))

    def files(self):
        keys = [item["Key"] for item in self.s3.list_objects_v2(Bucket=self.bucket).get("Contents", [])]
        return {
            key.removeprefix("lake/"): self.s3.get_object(Bucket=self.bucket, Key=key)["Body"].read().decode()
            for key in keys
        }


@pytest.fixture
def store(dynalite, name):
    return (name, "--dynamodb-endpoint", dynalite)


@pytest.fixture
def drain(serve, tmp_path):
    return Drain(serve, ("archive", "--store", f"sqlite:{tmp_path}/leases.db"), tmp_path / "new" / "out")


@contextmanager
def full_disk(drain, *flags):
    """A worker that has prepared a file and cannot write it. Yields it, and a function that makes room."""

    def limit(size, pid=0):
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    with drain.started(*flags, stderr=subprocess.PIPE, preexec_fn=lambda: limit(100)) as worker:
        wait_for_line(worker.stderr, "File too large")
        yield worker, lambda: limit(resource.RLIM_INFINITY, worker.pid)


@contextmanager
def s3_proxy(moto, on_put):
    """Passes requests to moto. For a PUT, `on_put` gets a function that does so, and returns the status."""

    class Handler(BaseHTTPRequestHandler):
        def forward(self, body=None):
            connection = http.client.HTTPConnection(moto.removeprefix("http://"))
            connection.request(self.command, self.path, body, dict(self.headers))
            return connection.getresponse().status

        def reply(self, status):
            self.send_response(status)
            self.send_header("Content-Length", "0")
            self.end_headers()

        def do_HEAD(self):
            self.reply(self.forward())

        def do_PUT(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            self.reply(on_put(lambda: self.forward(body)))

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def test_files_are_bounded_in_size_and_named_for_their_records(drain):
    drain.stream.produce(orders(300), *BY_CUSTOMER)
    drain.run("--format", "json", "--batch-size", "20KB", "--batch-wait", "1h")
    files = drain.files()
    assert json_lines("".join(files.values())) == drain.stream.records()
    assert [19_000 < len(content) <= 20_000 for content in files.values()][:-1] == [True] * (len(files) - 1)
    for name, content in files.items():
        shard, first, first_sub, last, last_sub, count = NAME.fullmatch(name).groups()
        records = json_lines(content)
        places = [
            (record["shard_id"], record["sequence_number"], record["sub_sequence_number"])
            for record in records
        ]
        assert (places[0], places[-1]) == ((shard, first, int(first_sub)), (shard, last, int(last_sub)))
        assert len(records) == int(count)

    drain.run()
    assert drain.files() == files
    drain.stream.weir("group", "reset", *drain.store, "--to", "oldest", "--yes")
    drain.run("--format", "json", "--batch-size", "20KB", "--batch-wait", "1h")
    assert len(drain.files()) == 2 * len(files)


def test_a_file_is_written_when_its_wait_is_over_and_at_a_stop(drain):
    drain.stream.produce(["first"])
    with drain.started("--batch-wait", "200ms") as worker:
        harness.eventually(lambda: drain.lines() == ["first"])
        worker.send_signal(signal.SIGTERM)
        assert worker.wait(60) == 0
    drain.stream.produce(["a", "b", "c"], "--key", "k", "--aggregate")
    drain.stream.weir(*drain.line("--count", 2, "--batch-wait", "1h"))
    assert drain.lines() == ["first", "a", "b"]
    drain.run("--batch-wait", "1h")
    assert drain.lines() == ["first", "a", "b", "c"]


def test_a_file_per_record_holds_the_payload_alone(drain):
    drain.stream.produce(range(120), "--key", "k", "--aggregate")
    drain.run("--file-per-record")
    assert list(drain.files().values()) == [str(n) for n in range(120)]


def test_records_that_do_not_parse_go_to_failures_with_the_reason(drain):
    drain.stream.produce(['{ "a": 1.50 }', "{oops", "[1]", "{}"], "--key", "k", "--aggregate")
    result = drain.run("--format", "json-injected", "--delimiter", r"\x1e")
    [content] = drain.files().values()
    assert content.startswith('{"a":1.50,"kinesis_metadata":{"stream":"orders",')
    assert [
        json.loads(text)["kinesis_metadata"]["sub_sequence_number"] for text in content.split("\x1e")[:-1]
    ] == [0, 3]
    [failures] = (drain.to / ".failures").iterdir()
    assert [(line["data"], line["error"]) for line in json_lines(failures.read_text())] == [
        ("{oops", "not JSON: its structure is malformed"),
        ("[1]", "not a JSON object"),
    ]
    assert ".failures" in result.stderr


def test_little_memory_and_many_shards_make_smaller_files_through_a_split(serve, store, tmp_path):
    drain = Drain(serve, store, tmp_path, shards=12)
    lines = [f"{n:0500}" for n in range(4000)]
    drain.stream.produce(lines[:2000])
    drain.stream.weir("stream", "split", "orders", 0)
    drain.stream.produce(lines[2000:])
    with drain.started("--max-buffer", "400KB", "--batch-wait", "1h"):
        harness.eventually(lambda: len(drain.lines()) >= 3200)  # No more than 400KB may be left unwritten.
    drain.run()
    assert sorted(drain.lines()) == lines


def test_a_full_disk_loses_nothing(serve, store, tmp_path):
    drain = Drain(serve, store, tmp_path)
    drain.stream.produce(orders(50), "--key", "k", "--aggregate")
    with full_disk(drain, "--until", "now") as (worker, make_room):
        assert drain.files() == {}
        make_room()
        assert worker.wait(60) == 0
    assert [path.read_text().split() for path in tmp_path.iterdir()] == [orders(50)]


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_a_successor_rebuilds_exactly_the_prepared_file(serve, store, tmp_path, blow):
    drain = Drain(serve, store, tmp_path)
    drain.stream.produce([f"{n:09}" for n in range(100)], "--key", "k", "--aggregate")
    with full_disk(drain, "--batch-size", 300) as (former, make_room):
        former.send_signal(blow)
        drain.run("--format", r"new {data}\n")
        if blow == signal.SIGSTOP:
            make_room()
            former.send_signal(signal.SIGCONT)
            drain.stream.produce(["later"], "--key", "k")
            harness.eventually(lambda: "later" in drain.lines())
            former.send_signal(signal.SIGTERM)
            former.wait(60)
    assert drain.lines()[:100] == [f"{n:09}" for n in range(30)] + [f"new {n:09}" for n in range(30, 100)]
    assert drain.lines()[100:] in ([], ["later"])
    assert list(tmp_path.glob(".*")) == []


def test_a_count_inside_a_prepared_file_is_refused(serve, store, tmp_path):
    drain = Drain(serve, store, tmp_path)
    drain.stream.produce(orders(50), "--key", "k", "--aggregate")
    with full_disk(drain, "--until", "now") as (worker, _):
        worker.send_signal(signal.SIGTERM)
        assert worker.wait(60) == 1
    assert "unfinished" in drain.stream.weir(*drain.line("--count", 10), status=1).stderr
    drain.run()
    assert drain.lines() == orders(50)


@pytest.mark.parametrize("stored_first", [True, False], ids=["after the upload", "before the upload"])
def test_s3_gets_one_copy_from_a_worker_that_froze_in_an_upload(serve, store, moto, name, stored_first):
    drain = S3Drain(serve, store, moto, name)
    drain.stream.produce(orders(100), "--key", "k", "--aggregate")
    reached, thaw, statuses = threading.Event(), threading.Event(), []

    def on_put(forward):
        status = forward() if stored_first else None
        reached.set()
        thaw.wait(120)
        statuses.append(status or forward())
        return statuses[-1]

    with (
        s3_proxy(moto, on_put) as proxy,
        drain.started("--batch-size", 500, "--s3-endpoint", proxy) as former,
    ):
        assert reached.wait(60)
        former.send_signal(signal.SIGSTOP)
        drain.run()
        thaw.set()
        former.send_signal(signal.SIGCONT)
        assert harness.eventually(lambda: statuses)[0] == (200 if stored_first else 412)
        former.send_signal(signal.SIGTERM)
        former.wait(60)
    assert drain.lines() == orders(100)
    assert len(drain.files()) == 2


def test_a_refused_upload_or_a_missing_bucket_fails_and_loses_nothing(serve, store, moto, name):
    drain = S3Drain(serve, store, moto, name)
    drain.stream.produce(orders(20), "--key", "k", "--aggregate")
    with s3_proxy(moto, lambda forward: 403) as proxy:
        assert "s3:PutObject" in drain.run("--s3-endpoint", proxy, status=1).stderr
    good, drain.to = drain.to, "s3://no-such-bucket"
    assert "does not exist" in drain.run(status=1).stderr
    drain.to = good
    drain.run()
    assert drain.lines() == orders(20)


@pytest.mark.parametrize("place", ["directory", "s3"])
def test_each_record_is_in_one_file_through_kills_and_handovers(serve, store, tmp_path, request, name, place):
    if place == "s3":
        drain = S3Drain(serve, store, request.getfixturevalue("moto"), name, shards=3)
    else:
        drain = Drain(serve, store, tmp_path, shards=3)
    chance, flags, sent = random.Random(1), ("--batch-size", "4KB", "--batch-wait", "700ms"), 0
    with ExitStack() as stack:
        workers = [stack.enter_context(drain.started(*flags))]
        for blow in (signal.SIGTERM, signal.SIGKILL, signal.SIGTERM, signal.SIGKILL):
            workers.append(stack.enter_context(drain.started(*flags)))
            for _ in range(3):
                drain.stream.produce(orders(300, sent), *BY_CUSTOMER)
                sent += 300
                time.sleep(chance.random() / 2)
            workers.pop(0).send_signal(blow)
        drain.run()
    assert sorted(drain.lines()) == sorted(orders(sent))
