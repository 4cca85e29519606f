"""Drives a client under measurement: a long-lived process that takes one job after another.

A job is a line of NAME=VALUE words on its stdin. It answers with the lines `ready`, `done COUNT CHECKSUM` and
`idle`. After each of the first two it waits for a line, so that its CPU clocks can be read. The checksum is
the sum, over the payloads, of the length and the first, middle and last byte.

    do=read    Reads `count` records of `stream`, as a new `group`. Also: poll (ms), paced, fan_out, gzip.
    do=start   The same with no `ready`, to time a fresh process.
    do=write   Writes `count` records, cycling through the lines of `corpus`. Also: threads, aggregate, gzip.
    do=follow  Polls empty shards `settle` times, and then counts its polls for `seconds`.
    do=watch   Prints the shard of each batch, until it is killed.
"""

import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import harness

type Job = Mapping[str, harness.Word]


@dataclass(frozen=True)
class Outcome:
    cpu_seconds: float
    count: int
    checksum: int
    peak_megabytes: float


def family(pid: int) -> list[int]:
    parents = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            parents[int(stat.parent.name)] = int(stat.read_text().rpartition(")")[2].split()[1])
    members = [pid]
    for member in members:
        members += [child for child, parent in parents.items() if parent == member]
    return members


def cpu_seconds(pid: int) -> float:
    """User and system time of all threads, from the clock that clock_getcpuclockid(3) names on Linux."""
    return time.clock_gettime(~pid << 3 | 2)


def peak_megabytes(pid: int) -> float:
    _, found, rest = Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")
    return int(rest.split()[0]) * 1024 / 1e6 if found else 0


class Contender:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        self.process = process

    def send(self, job: Job) -> None:
        print(*(f"{name}={value}" for name, value in job.items()), file=self.process.stdin, flush=True)

    def expect(self, first_word: str) -> list[str]:
        assert self.process.stdout
        words = self.process.stdout.readline().split()
        if words[:1] != [first_word]:
            raise AssertionError(f"{self.process.args!r} said {words} in place of {first_word!r}")
        return words[1:]

    def run(self, job: Job, meanwhile: Callable[[], None] = lambda: None) -> Outcome:
        self.send(job)
        self.expect("ready")
        before = {pid: cpu_seconds(pid) for pid in family(self.process.pid)}
        self.send({})
        meanwhile()
        count, checksum = map(int, self.expect("done"))
        spent = sum(cpu_seconds(pid) - seconds for pid, seconds in before.items())
        peak = sum(peak_megabytes(pid) for pid in before)
        self.send({})
        self.expect("idle")
        return Outcome(spent, count, checksum, peak)

    def kill(self) -> None:
        for pid in family(self.process.pid):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)


@contextmanager
def started(command: Sequence[harness.Word], environment: Mapping[str, str]) -> Iterator[Contender]:
    with harness.started(*command, env={**os.environ, **environment}) as process:
        contender = Contender(process)
        try:
            yield contender
        finally:
            contender.kill()
