"""Reading under the service's quotas: throughput, threads, memory and delay."""

import sys
from contextlib import AbstractContextManager
from typing import Any

import harness
import report

MODES = ("polling", "fan-out")
SHARD_QUOTA = 2 << 20


def measure(what: str, server: harness.Server, stream: str, mode: str) -> dict[str, Any]:
    return report.result_of(harness.BUILD / "reader_bench", what, server.url, stream, mode)


def backlog(shards: int, deep_shards: int, records: int, size: int) -> AbstractContextManager[harness.Server]:
    return harness.server(harness.BUILD / "reader_backlog_server", shards, deep_shards, records, size)


def drain() -> None:
    report.heading("Polling a backlog on 16 shards, with quotas")
    with backlog(16, 16, 36_000, 1000) as server:
        result = measure("drain", server, "backlog", "polling")
    report.figure(
        "share of the shard quota", 100 * result["bytes_per_second"] / 16 / SHARD_QUOTA, "%", at_least=95
    )
    report.figure("calls throttled", 100 * result["throttles"] / result["calls"], "%", at_most=1)


def threads() -> None:
    report.heading("Following 1,000 shards")
    for mode in MODES:
        with harness.weir_serve("--quotas", "--stream", "one:1", "--stream", "many:1000") as server:
            one, many = (measure("follow", server, stream, mode) for stream in ("one", "many"))
        report.figure(
            f"{mode}: threads, against those for one shard", many["threads"], at_most=one["threads"]
        )
        report.figure(f"{mode}: peak resident memory", many["megabytes"], "MB")


def memory() -> None:
    report.heading("A blocked handler, with 2 GB of backlog and replies of 10 MiB")
    for shards, deep_shards, allowance in ((32, 32, 48), (1000, 190, 96)):
        with backlog(shards, deep_shards, 20_000 // deep_shards, 100_000) as server:
            for mode in MODES:
                result = measure("blocked", server, "backlog", mode)
                label = f"{shards} shards, {mode}:"
                for phase in ("blocked", "flowing"):
                    excess = result[phase] - result["budget"]
                    report.figure(
                        f"{label} peak memory above the budget, {phase}", excess, "MB", at_most=allowance
                    )
                report.figure(f"{label} time until every shard has flowed", result["seconds"], "s")


def delay() -> None:
    report.heading("Fan-out: median delay from put to handler")
    with harness.weir_serve("--quotas", "--stream", "read:1", "--stream", "bare:1") as server:
        result = measure("delay", server, "read", "fan-out")
    report.figure("Reader", result["reader"] * 1e6, "us")
    report.figure("a bare subscription", result["bare"] * 1e6, "us")
    report.figure("Reader over the bare subscription", result["reader"] / result["bare"], "x", at_most=1.5)


if __name__ == "__main__":
    for part in (drain, threads, memory, delay):
        if len(sys.argv) == 1 or part.__name__ in sys.argv[1:]:
            part()
