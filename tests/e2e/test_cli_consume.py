"""`consume` to stdout and to a program, and watching it run."""

import json
import os
import re
import signal
import socket
import subprocess
import urllib.request

import harness
import pytest
from cli_support import QUICK_LEASES, Stream, json_lines, orders, wait_for_line

PIPE = subprocess.PIPE
CONSUME = ("consume", "orders", "--group", "billing", "--store", "sqlite:leases.db", *QUICK_LEASES)
FAIL_ON_POISON = "cat > batch; ! grep -q poison batch && cat batch >> done"


@pytest.fixture
def stream(serve, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Stream(serve)


def put(stream, lines):
    stream.produce(lines, "--key", "k", "--aggregate")


def consume(stream, *flags, **options):
    return stream.weir(*CONSUME, "--until", "now", *flags, **options)


def test_count_delivers_and_checkpoints_exactly_that_many(stream):
    put(stream, range(10))
    assert stream.weir(*CONSUME, "--count", 3).stdout == "0\n1\n2\n"
    assert consume(stream, "--delimiter", ",").stdout == "3,4,5,6,7,8,9,"
    assert consume(stream).stdout == ""


@pytest.mark.parametrize("records", [5, 20_000], ids=["fits in the pipe", "overflows the pipe"])
def test_a_broken_pipe_exits_1_and_checkpoints_nothing_more(stream, records):
    put(stream, orders(records))
    with stream.started(*CONSUME, "--checkpoint-interval", "1h", stderr=PIPE) as worker:
        worker.stdout.readline()
        worker.stdout.close()
        assert worker.wait(60) == 1
        assert "broken pipe" in worker.stderr.read()
    assert consume(stream).stdout.split() == orders(records)


def test_a_full_or_closed_stdout_is_a_failure_that_loses_nothing(stream):
    put(stream, ["a"])
    with open("/dev/full", "w") as full, stream.started(*CONSUME, stdout=full, stderr=PIPE) as worker:
        assert worker.wait(60) == 1
        assert "No space left" in worker.stderr.read()
    assert "stdout" in consume(stream, preexec_fn=lambda: os.close(1), status=1).stderr
    assert consume(stream).stdout == "a\n"


def test_a_record_that_does_not_parse_stops_stdout_unless_it_has_somewhere_to_go(stream, tmp_path):
    put(stream, ["1", "oops", "3"])
    assert "--dead-letter" in consume(stream, "--format", "json-value", status=1).stderr
    assert consume(stream, "--format", "json-value", "--dead-letter", "dead").stdout == "1\n3\n"
    assert json.loads((tmp_path / "dead").read_text())["data"] == "oops"


def test_exec_gets_batches_on_stdin_and_metadata_in_the_environment(stream, tmp_path):
    hostile = "$(touch hacked); `touch hacked`"
    stream.produce([hostile] * 5, "--key", hostile, "--aggregate")
    command = 'echo "$WEIR_GROUP $WEIR_STREAM $WEIR_SHARD_ID $WEIR_RECORD_COUNT '
    command += '$WEIR_LAST_SUB_SEQUENCE_NUMBER"; cat'
    output = consume(stream, "--exec", command, "--batch-records", 3).stdout.splitlines()
    head = "billing orders shardId-000000000000"
    assert output == [f"{head} 3 2", *[hostile] * 3, f"{head} 2 4", *[hostile] * 2]
    assert not (tmp_path / "hacked").exists()
    assert consume(stream).stdout == ""


def test_exec_children_have_no_blocked_or_ignored_signals(stream):
    put(stream, ["x" * 100_000] * 3)  # More than a pipe holds, and never read.

    def deafen():
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])

    status = consume(
        stream, "--exec", "exec grep -E 'Sig(Blk|Ign)' /proc/self/status", preexec_fn=deafen
    ).stdout
    # glibc's posix_spawn, which make uses, ignores signals 32 and 33, and sigaction cannot reset them.
    glibcs_own = 0b11 << 31
    assert {int(mask, 16) & ~glibcs_own for mask in status.split()[1::2]} == {0}


def test_a_failing_command_is_retried_by_default(stream):
    put(stream, ["a", "b"])
    result = consume(stream, "--exec", 'test "$WEIR_ATTEMPT" = 3 && cat')
    assert result.stdout == "a\nb\n"
    assert "exited with status 1" in result.stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--exec", "exit 7", "--on-error", "stop"), "exited with status 7"),
        (("--exec", "sleep 200", "--exec-timeout", "100ms", "--on-error", "stop"), "took too long"),
        (("--exec", "./no-such-program", "--dead-letter", "dead", "--attempts", 1), "cannot find or run"),
        (("--exec", "false", "--dead-letter", "kinesis:missing"), "missing"),
    ],
)
def test_a_failure_that_ends_exec_loses_nothing(stream, flags, message):
    put(stream, ["a"])
    assert message in consume(stream, *flags, status=1).stderr
    assert consume(stream).stdout == "a\n"


def test_only_the_failing_record_goes_to_a_dead_letter_file(stream, tmp_path):
    put(stream, ["a", "b", "poison", "c", "d"])
    (tmp_path / "dead").write_text('{"half a line')
    consume(stream, "--exec", FAIL_ON_POISON, "--dead-letter", "dead")
    assert (tmp_path / "done").read_text().split() == ["a", "b", "c", "d"]
    [_, line] = (tmp_path / "dead").read_text().splitlines()
    assert json.loads(line)["error"] == "the command exited with status 1"
    stream.produce([line], "--format", "json")
    assert consume(stream).stdout == "poison\n"


def test_dead_letters_can_go_to_a_stream(stream):
    dead = Stream(stream.url, "dead")
    put(stream, ["a", "poison"])
    consume(stream, "--exec", FAIL_ON_POISON, "--dead-letter", "kinesis:dead", "--attempts", 1)
    assert [(record["partition_key"], record["data"]) for record in dead.records()] == [("k", "poison")]


def test_a_signal_lets_the_running_command_finish(stream, tmp_path):
    put(stream, ["a"])
    with stream.started(*CONSUME, "--exec", "cat; until test -e go; do sleep 0.05; done") as worker:
        assert worker.stdout.readline() == "a\n"
        worker.send_signal(signal.SIGINT)
        with pytest.raises(subprocess.TimeoutExpired):
            worker.wait(0.3)
        (tmp_path / "go").touch()
        assert worker.wait(60) == 0
    assert consume(stream).stdout == ""


def test_a_command_that_outlasts_the_stop_is_killed_and_its_batch_comes_again(stream):
    put(stream, ["a"])
    with stream.started(*CONSUME, "--exec", "cat; sleep 200", "--stop-timeout", "200ms") as worker:
        assert worker.stdout.readline() == "a\n"
        worker.send_signal(signal.SIGTERM)
        assert worker.wait(60) == 1
        assert worker.stdout.read() == ""  # It ends, so no child holds it open.
    assert consume(stream).stdout == "a\n"


def get(url):
    try:
        with urllib.request.urlopen(url, timeout=60) as reply:
            return reply.status, reply.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, ""


def monitor_of(process):
    return re.search(r"http://127\.0\.0\.1:\d+", wait_for_line(process.stderr, "Metrics are at")).group()


def test_a_failing_handler_and_a_spare_worker_are_both_alive(stream):
    put(stream, ["a"])
    line = (*CONSUME, "--exec", "false", "--metrics-port", 0)
    with stream.started(*line, stderr=PIPE) as failing:
        monitors = [monitor_of(failing)]
        harness.eventually(
            lambda: re.search(r"handler_failures_total\S* [1-9]", get(f"{monitors[0]}/metrics")[1])
        )
        with stream.started(*line, stderr=PIPE) as spare:
            monitors.append(monitor_of(spare))
            for monitor in monitors:
                harness.eventually(lambda url=monitor: get(f"{url}/readyz")[0] == 200)
                assert get(f"{monitor}/healthz")[0] == 200
            assert "in use" in consume(stream, "--metrics-port", monitors[0].split(":")[-1], status=1).stderr


def test_the_producer_serves_metrics_while_it_waits_for_input(stream):
    with stream.started("produce", "orders", "--metrics-port", 0, stderr=PIPE) as producer:
        monitor = monitor_of(producer)
        producer.stdin.write("a\nb\n")
        producer.stdin.flush()
        harness.eventually(
            lambda: re.search(r'stored_records_total\{stream="orders"\} 2\n', get(f"{monitor}/metrics")[1])
        )


def test_statsd_embedded_metrics_and_json_logs_hold_no_payload_or_secret(stream, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "secret-key")
    put(stream, ["secret-payload"] * 3)
    with socket.socket(type=socket.SOCK_DGRAM) as statsd:
        statsd.bind(("127.0.0.1", 0))
        statsd.settimeout(60)
        exporters = ("--statsd", f"127.0.0.1:{statsd.getsockname()[1]}", "--cloudwatch-emf")
        logs = ("--log-format", "json", "--log-level", "debug")
        result = consume(stream, "--to", "out", "--format", "json-value", *exporters, *logs)
        received = ""
        while not re.search(r"sink.failed_records\S*:3\|c\|#group:billing", received):
            received += statsd.recv(65536).decode() + "\n"
    lines = json_lines(result.stderr)
    assert any("CloudWatchMetrics" in line.get("_aws", {}) for line in lines)
    assert any(line.get("level") == "warning" and "could not be parsed" in line["message"] for line in lines)
    assert "secret" not in result.stderr + received
