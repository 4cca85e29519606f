"""`weir multilang` with processors on AWS's own Python and Node libraries."""

import json
import os
import signal
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import WEIR, boto, eventually, started, weir

PROCESSORS = Path(__file__).parent / "multilang"
PYTHON = f"{sys.executable} {PROCESSORS / 'processor.py'}"
NODE = f"node {PROCESSORS / 'processor.js'}"
LAST_HASH_KEY = 2**128 - 1


def shard_id(number):
    return f"shardId-{number:012}"


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


class Application:
    def __init__(self, serve, dynalite, name, directory):
        self.serve, self.dynalite, self.name, self.directory = serve, dynalite, name, directory
        self.kinesis = boto("kinesis", serve)

    def create_stream(self, shards):
        self.kinesis.create_stream(StreamName=self.name, ShardCount=shards)

    def put(self, *texts, hash_key=0):
        entry = {"PartitionKey": 'k"é', "ExplicitHashKey": str(hash_key)}
        self.kinesis.put_records(
            StreamName=self.name, Records=[{"Data": t.encode("latin-1"), **entry} for t in texts]
        )

    def put_aggregate(self, *texts):
        weir(
            "produce",
            self.name,
            "--aggregate",
            "--key",
            "k",
            "--endpoint",
            self.serve,
            input="\n".join(texts),
        )

    def split(self):
        self.kinesis.split_shard(
            StreamName=self.name, ShardToSplit=shard_id(0), NewStartingHashKey=str(2**127)
        )

    def properties(self, processor=PYTHON, **more):
        settings = {
            "executableName": f"{processor} {self.directory}",
            "streamName": self.name,
            "applicationName": self.name,
            "AwsCredentialsProvider": "DefaultCredentialsProvider",
            "processingLanguage": "any",
            "initialPositionInStream": "TRIM_HORIZON",
            "kinesisEndpoint": self.serve,
            "dynamoDBEndpoint": self.dynalite,
            "shutdownGraceMillis": 60_000,
            **more,
        }
        file = self.directory / "app.properties"
        file.write_text("".join(f"{key} = {value}\n" for key, value in settings.items()))
        return file

    @contextmanager
    def host(self, processor=PYTHON, **more):
        """Runs the host, and expects a clean exit on SIGTERM unless the test has ended it."""
        with open(self.directory / "stderr", "a") as stderr:
            command = (WEIR, "multilang", self.properties(processor, **more))
            with started(*command, stderr=stderr, start_new_session=True) as process:
                try:
                    yield process
                    if process.poll() is None:
                        process.terminate()
                        assert process.wait(100) == 0
                finally:
                    print(self.stderr()[-3000:])

    def stderr(self):
        return (self.directory / "stderr").read_text()

    def calls(self, shard, *kinds):
        file = self.directory / shard_id(shard)
        whole_lines = file.read_bytes().split(b"\n")[:-1] if file.exists() else []
        return [call for call in map(json.loads, whole_lines) if call["call"] in kinds]

    def data(self, shard):
        return [call["data"] for call in self.calls(shard, "record")]

    def wait_for(self, shard, text):
        eventually(lambda: text in self.data(shard))

    def row(self, shard):
        key = {"leaseKey": {"S": shard_id(shard)}}
        return boto("dynamodb", self.dynalite).get_item(TableName=self.name, Key=key)["Item"]


@pytest.fixture
def app(serve, dynalite, name, tmp_path):
    return Application(serve, dynalite, name, tmp_path)


@pytest.mark.parametrize("processor, mode", [(PYTHON, "DEFAULT"), (NODE, "POLLING")], ids=["python", "node"])
def test_a_processor_runs_to_a_shards_end_and_resumes_after_a_stop(app, processor, mode):
    app.create_stream(1)
    first = ["\x00\xff\n", "large" * 150_000, *map(str, range(300))]
    app.put(*first)
    app.put_aggregate("a", "b", "c")
    app.split()
    app.put("child")
    with app.host(processor, retrievalMode=mode):
        app.wait_for(1, "child")

    assert app.data(0) == [*first, "a", "b", "c"]
    record = app.calls(0, "record")[0]
    assert record["key"] == 'k"é' and abs(record["arrival"] / 1000 - time.time()) < 600
    assert app.calls(0, "initialize")[0]["at"] == ["TRIM_HORIZON", 0]
    assert app.calls(0, "shardEnded")[0]["time"] <= app.calls(1, "initialize")[0]["time"]
    assert app.row(0)["checkpoint"] == {"S": "SHARD_END"}
    assert {call["error"] for shard in (0, 1) for call in app.calls(shard, "checkpoint")} == {None}
    assert [c["call"] for c in app.calls(1, "shutdownRequested", "leaseLost")] == [
        "shutdownRequested",
        "leaseLost",
    ]
    assert "leaseOwner" not in app.row(1)
    assert app.stderr().count("processingLanguage") == 1
    consumers = app.kinesis.describe_stream_summary(StreamName=app.name)["StreamDescriptionSummary"][
        "ConsumerCount"
    ]
    assert consumers == (mode == "DEFAULT")

    app.put("later")
    with app.host(processor, retrievalMode=mode):
        app.wait_for(1, "later")
    assert app.data(1) == ["child", "later"]


@pytest.mark.parametrize(
    "fault, report",
    [("exit", "exited with status 3"), ("hang", "silent for"), ("wrong-status", "out of turn")],
)
def test_a_failed_processor_restarts_from_its_checkpoint_and_other_shards_go_on(app, fault, report):
    app.create_stream(2)
    app.put("a", "!checkpoint", "b", f"!{fault}", "c")
    app.put("other", hash_key=LAST_HASH_KEY)
    with app.host(**({"timeoutInSeconds": 10} if fault == "hang" else {})):
        app.wait_for(0, "c")
        app.wait_for(1, "other")
    assert app.data(0) == ["a", "!checkpoint", "b", f"!{fault}", "b", f"!{fault}", "c"]
    assert report in app.stderr()
    assert not is_running(app.calls(0, "initialize")[0]["pid"])
    assert app.data(1) == ["other"] and len(app.calls(1, "initialize")) == 1


def test_a_checkpoint_inside_an_aggregate_is_exact_and_one_out_of_range_is_refused(app):
    app.create_stream(1)
    app.put_aggregate("a", "b", "!checkpoint", "!out-of-range", "!exit", "c")
    with app.host():
        app.wait_for(0, "c")
    assert app.data(0)[5:] == ["!out-of-range", "!exit", "c"]
    assert app.calls(0, "initialize")[1]["at"][1] > 0
    errors = [call["error"] for call in app.calls(0, "checkpoint")]
    assert errors[:3] == [None, "IllegalArgumentException", "IllegalArgumentException"]


def test_a_backlog_of_many_batches_that_are_each_checkpointed_comes_whole(app):
    app.create_stream(1)
    written = [str(number) for number in range(60)]
    app.put(*written)
    with app.host(maxRecords=4):
        app.wait_for(0, written[-1])
    assert app.data(0) == written


def test_a_shard_does_not_end_until_a_processor_has_checkpointed_all_of_it(app):
    app.create_stream(1)
    app.put("!lazy", "a", "b")
    app.split()
    app.put("child")
    with app.host(maxRecords=2):
        app.wait_for(1, "child")
    assert app.data(0) == ["!lazy", "a", "b"] * 2
    assert "did not checkpoint" in app.stderr()


def test_stray_output_is_logged_stderr_is_drained_and_idle_calls_come_when_asked(app):
    app.create_stream(1)
    app.put("!noise", "a")
    with app.host(callProcessRecordsEvenForEmptyRecordList="true", idleTimeBetweenReadsInMillis=200):
        app.wait_for(0, "a")
        eventually(lambda: len(app.calls(0, "empty")) >= 2)
    assert len(app.calls(0, "initialize")) == 1
    assert "debugging" in app.stderr() and app.stderr().count("e") > 2**20


@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["sigterm", "sigint-to-group"])
def test_on_a_signal_one_child_checkpoints_and_a_stubborn_one_is_killed(app, send):
    app.create_stream(2)
    app.put("!lazy", "a")
    app.put("!stubborn", "b", hash_key=LAST_HASH_KEY)
    with app.host(shutdownGraceMillis=8000) as host:
        app.wait_for(0, "a")
        app.wait_for(1, "b")
        assert app.row(0)["checkpoint"] == {"S": "TRIM_HORIZON"}
        send(host.pid, signal.SIGTERM if send is os.kill else signal.SIGINT)
        assert host.wait(100) == 0
    assert app.calls(0, "shutdownRequested") and app.calls(1, "shutdownRequested")
    assert app.row(0)["checkpoint"]["S"].isdigit()
    assert "was killed" in app.stderr()
    assert not any(is_running(app.calls(shard, "initialize")[0]["pid"]) for shard in (0, 1))
    eventually(lambda: not is_running(app.calls(1, "helper")[0]["helper"]))


def test_a_second_host_takes_a_shard_with_no_repeat_and_a_killed_one_leaves_no_child(app):
    app.create_stream(2)
    app.put("!lazy", "a")
    app.put("b", hash_key=LAST_HASH_KEY)
    with app.host() as first:
        app.wait_for(0, "a")
        app.wait_for(1, "b")
        with app.host() as second:
            eventually(lambda: len(app.calls(0, "initialize") + app.calls(1, "initialize")) == 3)
            app.put("!hang")
            app.wait_for(0, "!hang")
            assert app.data(0) == ["!lazy", "a", "!hang"] and app.data(1) == ["b"]
            for host in (first, second):
                host.kill()
                host.wait()
    eventually(lambda: not is_running(app.calls(0, "record")[-1]["pid"]))


def test_a_processor_that_cannot_be_run_ends_the_host_with_its_leases_free(app):
    app.create_stream(1)
    result = weir("multilang", app.properties("no-such-program"), status=1)
    assert 'cannot run "no-such-program": No such file' in result.stderr
    assert "leaseOwner" not in app.row(0)
