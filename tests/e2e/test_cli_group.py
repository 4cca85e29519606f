"""Operating a group: `group` and `doctor`."""

import json
import signal
import time
import urllib.request

import harness
import pytest
from cli_support import QUICK_LEASES, Stream, on_terminal, orders


class Group:
    def __init__(self, stream, name, dynamodb):
        self.stream, self.name, self.flags = stream, name, ("--dynamodb-endpoint", dynamodb)
        self.worker = ("consume", stream.name, "--group", name, *self.flags, *QUICK_LEASES)

    def consume(self, *flags):
        return self.stream.weir(*self.worker, "--until", "now", *flags).stdout.split()

    def admin(self, verb, *flags, **options):
        return self.stream.weir("group", verb, self.name, *self.flags, *flags, **options)

    def shards(self):
        return json.loads(self.admin("describe", "--json").stdout)["shards"]


@pytest.fixture
def group(serve, dynalite, name):
    return Group(Stream(serve, shards=2), name, dynalite)


def test_describe_shows_owner_position_and_lag(group):
    assert group.name in group.admin("describe", status=1).stderr
    group.stream.produce(["a", "b"], "--key", "k")
    first = group.stream.records()[0]
    group.consume("--count", 1)
    shards = {shard["shard_id"]: shard for shard in group.shards()}
    behind = shards.pop(first["shard_id"])
    assert behind["position"].startswith(first["sequence_number"])
    assert behind["lag_ms"] > 0 and behind["owner"] is None
    assert [shard["lag_ms"] for shard in shards.values()] == [0]

    watch = ("group", "describe", group.name, *group.flags, "--watch", "--interval", "200ms")
    with (
        group.stream.started(*watch) as watcher,
        group.stream.started(*group.worker, "--worker-name", "alice"),
    ):
        assert any("alice" in line for line in watcher.stdout)
        watcher.send_signal(signal.SIGINT)
        assert watcher.wait(60) == 0


def test_reset_rebuilds_the_lineage_across_a_split_and_a_merge(group):
    stream = group.stream
    for first, reshard in ((0, ("split", "orders", 0)), (50, ("merge", "orders", 3, 1)), (100, ())):
        stream.produce(orders(50, first), "--key-field", "customer")
        if reshard:
            stream.weir("stream", *reshard)
        time.sleep(0.01)
    middle = min(
        record["arrival_time"] for record in stream.records() if json.loads(record["data"])["n"] >= 50
    )

    def by_customer(lines):
        return sorted(lines, key=lambda line: json.loads(line)["customer"])

    assert by_customer(group.consume()) == by_customer(orders(150))
    group.admin("reset", "--to", middle, "--yes")
    assert by_customer(group.consume()) == by_customer(orders(100, 50))
    assert "retention" in group.admin("reset", "--to", "30d", "--yes").stderr
    assert by_customer(group.consume()) == by_customer(orders(150))
    group.admin("reset", "--to", "oldest", "--yes")
    group.admin("reset", "--to", "latest", "--yes")
    stream.produce(["new"])
    assert group.consume() == ["new"]


def test_a_change_shows_its_plan_and_asks_first(group):
    group.stream.produce(["a"])
    assert group.consume() == ["a"]
    before = group.shards()
    unasked = group.admin("reset", "--to", "oldest", status=2)
    assert "shardId-000000000001" in unasked.stdout and "--yes" in unasked.stderr
    group.admin("delete", "--dry-run")
    line = ("group", "reset", group.name, *group.flags, "--endpoint", group.stream.url, "--to", "oldest")
    status, shown = on_terminal(*line, typed=b"\n")
    assert status == 1 and "[y/N]" in shown
    assert group.shards() == before
    assert on_terminal(*line, typed=b"y\n")[0] == 0
    assert group.consume() == ["a"]


def test_changes_are_refused_while_a_worker_lives_or_on_another_groups_table(group):
    group.stream.produce(["a"])
    with group.stream.started(*group.worker, "--worker-name", "alice") as worker:
        assert worker.stdout.readline() == "a\n"
        for change in (("reset", "--to", "oldest"), ("delete",)):
            assert "alice" in group.admin(*change, "--yes", status=1).stderr
        worker.send_signal(signal.SIGTERM)
        assert worker.wait(60) == 0
    foreign = ("group", "delete", "other", "--store", f"dynamodb:{group.name}", *group.flags, "--yes")
    assert group.name in group.stream.weir(*foreign, status=1).stderr
    assert group.consume() == []


def test_delete_also_removes_the_fan_out_consumer(group):
    def consumers():
        return json.loads(group.stream.weir("stream", "describe", "orders", "--json").stdout)["consumers"]

    group.stream.produce(["a"])
    assert group.consume("--fan-out", "--count", 1) == ["a"]
    assert consumers() == 1
    group.admin("delete", "--yes")
    assert consumers() == 0
    harness.eventually(lambda: group.admin("describe", status=None).returncode == 1)


def doctor(stream, *flags, **options):
    report = json.loads(stream.weir("doctor", stream.name, "--json", *flags, **options).stdout)
    return {check["check"]: check["result"] for check in report["checks"]}, report["policy"]


def test_doctor_changes_nothing(group, kinesalite, name):
    assert doctor(group.stream)[0]["kinesis:PutRecords"] == "ok"
    assert group.stream.tail() == ""
    without_dry_runs = Stream(kinesalite, name)
    assert doctor(without_dry_runs)[0]["kinesis:PutRecords"] == "unknown"
    assert without_dry_runs.tail() == ""

    assert doctor(group.stream, "--group", name, *group.flags)[0]["dynamodb:DescribeTable"] == "unknown"
    group.consume()
    before = group.shards()
    assert set(doctor(group.stream, "--group", name, *group.flags)[0].values()) == {"ok"}
    assert group.shards() == before


def test_doctor_names_a_missing_stream_and_an_unreachable_endpoint(serve):
    for url, cause in ((serve, "not found"), ("http://127.0.0.1:1", "127.0.0.1:1")):
        output = harness.weir("doctor", "orders", "--endpoint", url, status=1).stdout
        [failure] = [line for line in output.splitlines() if line.startswith("failed")]
        assert cause in failure
        assert json.loads(output[output.index('{"Version"') :])["Statement"][0]["Resource"].endswith(
            ":stream/orders"
        )


def test_doctor_finds_missing_permissions_and_its_policy_is_enough(monkeypatch):
    with harness.third_party("moto") as moto:
        stream = Stream(moto.url)
        stream.produce(["a"])
        group = Group(stream, "billing", moto.url)
        stream.weir(*group.worker, "--count", 1)
        stream.produce(["b"])
        policy = doctor(stream, "--group", "billing")[1]

        iam, keys = harness.boto("iam", moto.url), {}
        denial = {"Effect": "Deny", "Action": ["kinesis:GetRecords", "dynamodb:UpdateItem"], "Resource": "*"}
        # moto checks actions, but not resources.
        allowed = [statement | {"Resource": "*"} for statement in policy["Statement"]]
        for user, statements in (("enough", allowed), ("lacking", [*allowed, denial])):
            iam.create_user(UserName=user)
            iam.put_user_policy(
                UserName=user, PolicyName="p", PolicyDocument=json.dumps(policy | {"Statement": statements})
            )
            keys[user] = iam.create_access_key(UserName=user)["AccessKey"]
        urllib.request.urlopen(
            urllib.request.Request(f"{moto.url}/moto-api/reset-auth", b"0", {"Content-Type": "text/plain"})
        )

        def become(user):
            monkeypatch.setenv("AWS_ACCESS_KEY_ID", keys[user]["AccessKeyId"])
            monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", keys[user]["SecretAccessKey"])

        become("lacking")
        results = doctor(stream, "--group", "billing", status=1)[0]
        assert [check for check, result in results.items() if result != "ok"] == denial["Action"]
        become("enough")
        assert doctor(stream, status=1)[0]["kinesis:PutRecords"] == "failed"
        assert stream.weir(*group.worker, "--count", 1).stdout == "b\n"
