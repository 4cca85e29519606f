"""The things that are measured. Each function takes one sample of one client."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import partial

import contender
import harness
from contender import Contender, Job, Outcome
from peers import FRUGAL_JVM, Arena, Runner
from stage import Workload, nanoseconds_per_record

type Sample = Callable[[str], float]

# The shortest wait between polls that KCL allows. weir keeps its default unless a job is `paced`.
EAGER: Job = {"poll": 200}
TICK_SECONDS = 0.1


def read(arena: Arena, runner: Runner, name: str, workload: Workload, stream: str) -> Outcome:
    outcome = runner.run({**EAGER, **arena.job_for(name, workload, stream)})
    workload.verify(outcome.count, outcome.checksum)
    # Each round of fan-out registers a consumer, and a stream takes only 20.
    arn = arena.kinesis.describe_stream_summary(StreamName=stream)["StreamDescriptionSummary"]["StreamARN"]
    for consumer in arena.kinesis.list_stream_consumers(StreamARN=arn)["Consumers"]:
        arena.kinesis.deregister_stream_consumer(ConsumerARN=consumer["ConsumerARN"])
    return outcome


def write(arena: Arena, runner: Runner, workload: Workload) -> Outcome:
    with arena.empty_stream(workload.shards) as stream:
        outcome = runner.run(arena.write_job(workload, stream))
        stored = arena.stagehand.run({**arena.read_job(workload, stream), "fan_out": 1})
    workload.verify(stored.count, stored.checksum)
    workload.verify(outcome.count, stored.checksum)
    return outcome


def fresh(arena: Arena, name: str) -> AbstractContextManager[Contender]:
    return contender.started(arena.command(name, FRUGAL_JVM), arena.environment)


def feed(arena: Arena, stream: str, payloads: list[bytes], per_tick: int, stop: threading.Event) -> None:
    for first in range(0, len(payloads), per_tick):
        if stop.wait(TICK_SECONDS):
            return
        entries = enumerate(payloads[first : first + per_tick], first)
        records = [{"PartitionKey": str(index), "Data": data} for index, data in entries]
        arena.kinesis.put_records(StreamName=stream, Records=records)


@contextmanager
def reading_cpu(workload: Workload, arena: Arena) -> Iterator[Sample]:
    with arena.full_stream(workload) as stream:
        yield lambda name: nanoseconds_per_record(read(arena, arena.running(name), name, workload, stream))


@contextmanager
def writing_cpu(workload: Workload, arena: Arena) -> Iterator[Sample]:
    yield lambda name: nanoseconds_per_record(write(arena, arena.running(name), workload))


@contextmanager
def trickle_cpu(workload: Workload, arena: Arena) -> Iterator[Sample]:
    """Records arrive at 500 a second while every shard is polled five times a second."""
    payloads = workload.payloads * (workload.count // workload.distinct)

    def sample(name: str) -> float:
        with arena.empty_stream(workload.shards) as stream:
            job = {**arena.job_for(name, workload, stream), **EAGER, "paced": 1}
            outcome = arena.running(name).run(
                job, partial(feed, arena, stream, payloads, 50, threading.Event())
            )
        workload.verify(outcome.count, outcome.checksum)
        return nanoseconds_per_record(outcome)

    yield sample


def follow(arena: Arena, runner: Runner, name: str, shards: int, stream: str) -> Outcome:
    job = arena.job_for(name, Workload(count=1, size=0), stream)
    pace: Job = {"poll": 1000, "paced": 1, "shards": shards, "settle": shards, "seconds": 4}
    return runner.run({**job, **pace, "do": "follow"})


@contextmanager
def quiet_cpu(shards: int, arena: Arena) -> Iterator[Sample]:
    """All CPU, leases included, for each poll of an empty shard."""
    with arena.empty_stream(shards) as stream:
        yield lambda name: nanoseconds_per_record(follow(arena, arena.running(name), name, shards, stream))


@contextmanager
def reading_memory(workload: Workload, arena: Arena) -> Iterator[Sample]:
    def sample(name: str) -> float:
        with fresh(arena, name) as reader:
            return read(arena, reader, name, workload, stream).peak_megabytes

    with arena.full_stream(workload) as stream:
        yield sample


@contextmanager
def idle_memory(shards: int, arena: Arena) -> Iterator[Sample]:
    def sample(name: str) -> float:
        with fresh(arena, name) as reader:
            return follow(arena, reader, name, shards, stream).peak_megabytes

    with arena.empty_stream(shards) as stream:
        yield sample


@contextmanager
def writing_memory(workload: Workload, arena: Arena) -> Iterator[Sample]:
    def sample(name: str) -> float:
        with fresh(arena, name) as writer:
            return write(arena, writer, workload).peak_megabytes

    yield sample


@contextmanager
def start_up(workload: Workload, arena: Arena) -> Iterator[Sample]:
    """From the start of the process to its first record, with its table in place."""

    def sample(name: str) -> float:
        job = {**arena.job_for(name, workload, stream), "do": "start", "count": 1}
        if name == "weir":
            arena.stagehand.run({**job, "do": "read", "count": 0})
        began = time.monotonic()
        with fresh(arena, name) as reader:
            reader.send(job)
            reader.expect("done")
            return (time.monotonic() - began) * 1000

    with arena.full_stream(workload) as stream:
        yield sample


class Watcher:
    """A worker, and when it last had records from each shard."""

    def __init__(self, worker: Contender, job: Job) -> None:
        self.seen: dict[str, float] = {}
        worker.send({**job, "do": "watch"})
        threading.Thread(target=self._listen, args=[worker], daemon=True).start()

    def _listen(self, worker: Contender) -> None:
        for shard in worker.process.stdout or []:
            self.seen[shard] = time.monotonic()

    def seconds_until_reading(self, shards: int, since: float) -> float:
        harness.eventually(lambda: sum(at > since for at in list(self.seen.values())) >= shards, seconds=400)
        return time.monotonic() - since


def join_and_crash(arena: Arena, name: str, delay: float) -> tuple[float, float]:
    """Seconds until a second worker has records, and until the first has all shards again after it is killed.

    The one that is killed is not KCL's leader, whose loss would take two minutes more.
    """
    workload = Workload(count=1000, size=100, shards=4)
    stop = threading.Event()
    time.sleep(delay)
    with (
        arena.empty_stream(workload.shards) as stream,
        ThreadPoolExecutor() as pool,
        fresh(arena, name) as first,
    ):
        pool.submit(feed, arena, stream, workload.payloads * 200, 20, stop)
        try:
            job = {
                key: value for key, value in arena.job_for(name, workload, stream).items() if key != "count"
            }
            survivor = Watcher(first, job)
            survivor.seconds_until_reading(workload.shards, 0)
            time.sleep(delay)
            began = time.monotonic()
            with fresh(arena, name) as second:
                joined = Watcher(second, {**job, "worker": "second"}).seconds_until_reading(1, began)
                time.sleep(5 + delay)
            return joined, survivor.seconds_until_reading(workload.shards, time.monotonic())
        finally:
            stop.set()
