"""Real `weir consume` processes under kills, freezes, joins, exits and reshards.

WEIR_CHAOS=full runs 30 million records through each store in each reading mode.
WEIR_CHAOS_SEED picks the events.
"""

import bisect
import contextlib
import fcntl
import os
import random
import signal
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor

import harness
import pytest

FULL = os.environ.get("WEIR_CHAOS") == "full"
RECORDS, DECKS = (30_000_000, 5) if FULL else (128_000, 1)
LEASE_SECONDS = 2
EVENT_SECONDS = 1.5
KEYS = 64
PIPE_BYTES = 1 << 20

# Each key's records come in runs of fixed-width lines, which are made and compared a run at a time.
RUN = 250
TEMPLATE = b"".join(b'{"k":"K","n":"R%03d"}\n' % index for index in range(RUN))


def run_text(key, run):
    return TEMPLATE.replace(b"K", b"%02d" % key).replace(b"R", b"%04d" % run)


WIDTH = len(run_text(0, 0)) // RUN
RUNS_PER_KEY = RECORDS // KEYS // RUN


class Worker:
    def __init__(self, process, log):
        self.process, self.log = process, log
        self.unjudged = bytearray()
        self.disturbed = False
        self.leaving = False
        self.thaw = None
        os.set_blocking(process.stdout.fileno(), False)
        with contextlib.suppress(OSError):
            fcntl.fcntl(process.stdout, fcntl.F_SETPIPE_SZ, PIPE_BYTES)

    def read(self):
        with contextlib.suppress(BlockingIOError):
            self.unjudged += os.read(self.process.stdout.fileno(), PIPE_BYTES)

    def has_lapsed(self):
        """An overloaded machine can make a lease lapse with no help from the test."""
        return "lapsed" in self.log.read_text()


class Judge:
    """Requires each key's records in order, and a crash or a lapse behind every repeat."""

    def __init__(self):
        self.next = [0] * KEYS
        self.stretches = defaultdict(list)
        self.repeats = 0
        self.unexplained = []
        self.overdue = {}

    def seen(self):
        return sum(self.next)

    def review(self, workers):
        for worker in workers:
            worker.read()
        while sum(self.advance(worker) for worker in workers):
            pass
        # What must come first was written earlier, so by the next round it has been read from its own pipe.
        waiting = {
            worker: bytes(worker.unjudged[:WIDTH]) for worker in workers if len(worker.unjudged) >= WIDTH
        }
        assert not waiting.items() & self.overdue.items(), "a record came before an earlier one of its key"
        self.overdue = waiting

    def advance(self, worker):
        text, at = worker.unjudged, 0
        while len(text) - at >= WIDTH:
            key, run, index = (
                int(text[at + 6 : at + 8]),
                int(text[at + 15 : at + 19]),
                int(text[at + 19 : at + 22]),
            )
            first = run * RUN + index
            if first > self.next[key]:
                break
            count = matching_lines(text, at, run_text(key, run)[index * WIDTH :])
            self.record(worker, key, first, first + count)
            at += count * WIDTH
        del text[:at]
        return at

    def record(self, worker, key, first, end):
        self.repeats += min(end, self.next[key]) - first
        self.next[key] = max(self.next[key], end)
        stretches = self.stretches[key, first // RUN]
        for earlier, earlier_first, earlier_end in stretches:
            if first < earlier_end and earlier_first < end and not (earlier.disturbed or worker.disturbed):
                self.unexplained.append((earlier, worker, key, first))
        stretches.append((worker, first, end))


def matching_lines(text, at, expected):
    lines = len(expected) // WIDTH
    if not text.startswith(expected, at):
        lines = bisect.bisect(
            range(1, lines), False, key=lambda count: not text.startswith(expected[: count * WIDTH], at)
        )
    assert lines > 0, f"a damaged record: {text[at : at + WIDTH]}"
    return lines


class Fleet:
    def __init__(self, stack, directory, url, arguments):
        self.stack, self.directory, self.arguments = stack, directory, arguments
        self.kinesis = harness.boto("kinesis", url)
        self.random = random.Random(int(os.environ.get("WEIR_CHAOS_SEED", 1)))
        self.workers = []
        self.judge = Judge()

    def join(self):
        log = self.directory / f"worker-{len(self.workers)}.log"
        with log.open("w") as stderr:
            started = harness.started(harness.WEIR, "consume", *self.arguments, stderr=stderr, text=False)
            self.workers.append(Worker(self.stack.enter_context(started), log))

    def victim(self):
        """One that holds a lease, while another is there to take over."""

        def candidates():
            running = [worker for worker in self.workers if not worker.leaving and worker.thaw is None]
            if len(running) < 2:
                self.join()
            logs = {worker: worker.log.read_text() for worker in running}
            ends = ("gave up the lease", "lost the lease", "finished the shard")
            return [
                worker
                for worker, log in logs.items()
                if log.count("took the lease") > sum(map(log.count, ends))
            ]

        return self.random.choice(self.wait_for(candidates))

    def kill(self):
        worker = self.victim()
        worker.disturbed = worker.leaving = True
        worker.process.kill()

    def freeze(self):
        worker = self.victim()
        worker.disturbed = True
        worker.thaw = time.monotonic() + 2 * LEASE_SECONDS
        worker.process.send_signal(signal.SIGSTOP)

    def stop(self):
        worker = self.victim()
        worker.leaving = True
        worker.process.terminate()

    def open_shards(self):
        shards = self.kinesis.list_shards(StreamName="chaos", ShardFilter={"Type": "AT_LATEST"})["Shards"]
        return sorted(shards, key=lambda shard: int(shard["HashKeyRange"]["StartingHashKey"]))

    def split(self):
        shard = self.random.choice(self.open_shards())
        middle = sum(map(int, shard["HashKeyRange"].values())) // 2
        self.kinesis.split_shard(
            StreamName="chaos", ShardToSplit=shard["ShardId"], NewStartingHashKey=str(middle)
        )

    def merge(self):
        ids = [shard["ShardId"] for shard in self.open_shards()]
        index = self.random.randrange(len(ids) - 1)
        self.kinesis.merge_shards(
            StreamName="chaos", ShardToMerge=ids[index], AdjacentShardToMerge=ids[index + 1]
        )

    def wait_for(self, probe):
        deadline = time.monotonic() + 120
        while not (value := probe()):
            assert time.monotonic() < deadline, f"stuck after {self.judge.seen()} records"
            time.sleep(0.02)
            self.judge.review(self.workers)
            for worker in self.workers:
                assert worker.leaving or worker.process.poll() is None, worker.log.read_text()
                if worker.thaw is not None and time.monotonic() > worker.thaw:
                    worker.thaw = None
                    worker.process.send_signal(signal.SIGCONT)
        return value

    def run_for(self, seconds):
        end = time.monotonic() + seconds
        self.wait_for(lambda: time.monotonic() > end)

    def stop_all(self):
        self.wait_for(lambda: all(worker.thaw is None for worker in self.workers))
        for worker in self.workers:
            if not worker.leaving:
                worker.leaving = True
                worker.process.terminate()
        self.wait_for(lambda: all(worker.process.poll() is not None for worker in self.workers))
        self.run_for(0.1)


def produce_evenly(process, runs, seconds):
    begin = time.monotonic()
    pieces = [(key, run) for run in runs for key in range(KEYS)]
    for done, piece in enumerate(pieces):
        if (wait := begin + seconds * done / len(pieces) - time.monotonic()) > 0:
            time.sleep(wait)
        process.stdin.write(run_text(*piece))
    process.stdin.flush()


PAIRS = [("dynalite", "polling"), ("sqlite", "fan-out"), ("dynalite", "fan-out"), ("sqlite", "polling")]


@pytest.mark.parametrize(("store", "mode"), PAIRS if FULL else PAIRS[:2])
def test_nothing_is_lost_or_reordered_and_only_a_crash_or_lapse_repeats(store, mode, request, name, tmp_path):
    with contextlib.ExitStack() as stack:
        url = stack.enter_context(harness.weir_serve("--stream", "chaos:6")).url
        arguments = ["chaos", "--group", name, "--endpoint", url, "--log-level", "info"]
        arguments += ["--lease-period", f"{LEASE_SECONDS}s", "--scan-interval", "300ms"]
        arguments += ["--fan-out"] if mode == "fan-out" else []
        if store == "sqlite":
            arguments += ["--store", f"sqlite:{tmp_path / 'leases.db'}"]
        else:
            arguments += ["--dynamodb-endpoint", request.getfixturevalue("dynalite")]
        fleet = Fleet(stack, tmp_path, url, arguments)
        pool = stack.enter_context(ThreadPoolExecutor(1))
        producer = stack.enter_context(
            harness.started(
                harness.WEIR,
                "produce",
                "chaos",
                "--endpoint",
                url,
                "--aggregate",
                "--key-field",
                "k",
                text=False,
            )
        )

        deck = [fleet.join, fleet.kill, fleet.split, fleet.stop, fleet.join, fleet.freeze, fleet.merge]
        events = [event for _ in range(DECKS) for event in fleet.random.sample(deck, len(deck))]
        fleet.join()
        fleet.join()
        for step, event in enumerate(events):
            runs = range(RUNS_PER_KEY * step // len(events), RUNS_PER_KEY * (step + 1) // len(events))
            writing = pool.submit(produce_evenly, producer, runs, EVENT_SECONDS)
            fleet.run_for(fleet.random.uniform(0, EVENT_SECONDS))
            event()
            fleet.wait_for(writing.done)
            writing.result()
        producer.stdin.close()
        fleet.wait_for(lambda: producer.poll() is not None and fleet.judge.seen() == RECORDS)
        fleet.stop_all()

    judge = fleet.judge
    assert producer.returncode == 0
    assert [
        repeat for repeat in judge.unexplained if not (repeat[0].has_lapsed() or repeat[1].has_lapsed())
    ] == []
    for worker in fleet.workers:
        # One that is stopped just as it wakes finds its leases gone, and must say so.
        owned_up = worker.has_lapsed() and "the last checkpoint was not stored" in worker.log.read_text()
        assert worker.process.returncode <= 0 or owned_up, worker.log.read_text()
    counts = dict(Counter(event.__name__ for event in events))
    print(f"{store}, {mode}: {judge.seen():,} records, {judge.repeats:,} repeats, {counts}")
