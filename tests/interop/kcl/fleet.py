"""KCL and weir workers on one stream, and a writer whose records show any loss, repeat or disorder."""

import itertools
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from harness import WEIR, boto, eventually, started

HERE = Path(__file__).parent
FAILOVER_MS = 4000
PATIENCE = 180  # On a new table, KCL takes about 90 s to read its first record.
KEYS = 40


def java(module, main, *arguments, **properties):
    target = HERE / module / "target"
    return [
        *("java", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Xmx256m"),
        *("-cp", f"{target}/classes:{target}/dependency/*"),
        "-Dorg.slf4j.simpleLogger.defaultLogLevel=error",
        *(f"-D{key}={value}" for key, value in properties.items()),
        main,
        *arguments,
    ]


def shard_id(number):
    return f"shardId-{number:012}"


def in_key_order(records):
    """Records are "KEY NUMBER". Only the first copy of each counts."""
    last = {}
    for key, number in map(str.split, dict.fromkeys(records)):
        if int(number) < last.get(key, 0):
            return False
        last[key] = int(number)
    return True


class Worker:
    """A process that prints each record on a line."""

    def __init__(self, process, everyones):
        self.process = process
        self.records = []
        self.reader = threading.Thread(target=self.read, args=[everyones], daemon=True)
        self.reader.start()

    def read(self, everyones):
        for line in self.process.stdout:
            self.records.append(line.strip())
            everyones.append(line.strip())

    def wait_for_more(self, count=20):
        goal = len(self.records) + count
        eventually(lambda: len(self.records) >= goal or self.process.poll() is not None, PATIENCE)
        assert self.process.poll() is None

    def stop(self):
        if self.process.args[0] == "java":
            self.process.stdin.close()
        else:
            self.process.terminate()
        assert self.process.wait(PATIENCE) == 0
        self.reader.join()


class Fleet(ExitStack):
    """The stream, the group and its table all have one name."""

    def __init__(self, kinesis_url, dynamodb_url, name, version):
        super().__init__()
        self.urls = {"kinesis": kinesis_url, "dynamodb": dynamodb_url}
        self.endpoints = ("--endpoint", kinesis_url, "--dynamodb-endpoint", dynamodb_url)
        self.kinesis, self.dynamodb = boto("kinesis", kinesis_url), boto("dynamodb", dynamodb_url)
        self.name, self.version = name, version
        self.worker_numbers = itertools.count()
        self.written, self.read = [], []

    def create_stream(self, shards):
        self.kinesis.create_stream(StreamName=self.name, ShardCount=shards)

    def split(self, number):
        hashes = self.kinesis.list_shards(StreamName=self.name)["Shards"][number]["HashKeyRange"]
        middle = (int(hashes["StartingHashKey"]) + int(hashes["EndingHashKey"])) // 2
        self.kinesis.split_shard(
            StreamName=self.name, ShardToSplit=shard_id(number), NewStartingHashKey=str(middle)
        )

    def start_kcl(self, **properties):
        names = {"stream": self.name, "application": self.name, "worker": f"kcl-{next(self.worker_numbers)}"}
        command = java(self.version, "Worker", **self.urls, **names, failover=FAILOVER_MS, **properties)
        return Worker(self.enter_context(started(*command)), self.read)

    def start_weir(self):
        options = ("--group", self.name, "--kcl-failover", f"{FAILOVER_MS}ms", *self.endpoints)
        return Worker(self.enter_context(started(WEIR, "consume", self.name, *options)), self.read)

    @contextmanager
    def producer(self):
        """Gives a function that writes the next records, in aggregates, through one `weir produce`."""
        command = (WEIR, "produce", self.name, "--aggregate", "--format", "json", *self.endpoints)
        with started(*command, stdout=subprocess.DEVNULL) as process:

            def write(count, keys=KEYS):
                for _ in range(count):
                    key = f"k{len(self.written) % keys}"
                    self.written.append(f"{key} {len(self.written)}")
                    process.stdin.write(f'{{"partition_key":"{key}","data":"{self.written[-1]}"}}\n')
                process.stdin.flush()

            yield write
            process.stdin.close()
            assert process.wait(PATIENCE) == 0

    @contextmanager
    def write_load(self):
        done = threading.Event()

        def keep_writing(write):
            while not done.wait(0.5):
                write(KEYS)

        with self.producer() as write:
            thread = threading.Thread(target=keep_writing, args=[write])
            thread.start()
            try:
                yield
            finally:
                done.set()
                thread.join()

    def wait_until_all_is_read(self):
        eventually(lambda: set(self.read) >= set(self.written), PATIENCE)

    def rows(self):
        """The leases by shard number, with plain values."""
        items = self.dynamodb.scan(TableName=self.name, ConsistentRead=True)["Items"]
        rows = [{name: next(iter(value.values())) for name, value in item.items()} for item in items]
        return {int(row["leaseKey"][-12:]): row for row in rows if "shardId-" in row["leaseKey"]}

    def wait_until_finished(self, number):
        eventually(lambda: self.rows()[number]["checkpoint"] == "SHARD_END", PATIENCE)

    def settled_owners(self):
        """Waits until no unfinished shard has changed hands for three rounds of KCL's lease taker."""
        owners, since = None, 0.0

        def settled():
            nonlocal owners, since
            time.sleep(0.5)
            rows = {n: row for n, row in self.rows().items() if row["checkpoint"] != "SHARD_END"}
            now = {number: row.get("leaseOwner") for number, row in rows.items()}
            if now != owners or None in now.values():
                owners, since = now, time.monotonic()
            return time.monotonic() - since > 3 * 2 * FAILOVER_MS / 1000

        eventually(settled, PATIENCE)
        return list(owners.values())
