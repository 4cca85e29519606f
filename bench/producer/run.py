"""The producer against shard quotas and the transport floor, and aggregation against aws-kinesis-agg."""

import statistics
from functools import partial
from pathlib import Path

import harness
import report
from contender import Contender
from stage import FLOOR, WEIR, Stage, Workload, nanoseconds_per_record


def quotas() -> None:
    report.heading("Ordered writes of 100 B over 10,000 keys: 4 shards with quotas, 20 ms of delay")
    for mode, quota in (("aggregated", "bytes"), ("plain", "records")):
        result = report.result_of(harness.BUILD / "quota_bench", mode)
        report.figure(f"{mode}: share of the quota of {quota}", 100 * result[quota], "%", at_least=95)
        report.figure(f"{mode}: throttled for each 100 stored", 100 * result["throttled"])


def aggregation(size: int, count: int) -> None:
    report.heading(f"Aggregates of 1 MiB from {size:,} B records, with digests: CPU per record")
    commands: dict[str, list[harness.Word]] = {
        "weir": [harness.BUILD / "aggregation_bench"],
        "aws-kinesis-agg": ["node", Path(__file__).with_name("aggregation.js")],
    }
    rounds = [
        {name: report.result_of(*command, size, count) for name, command in commands.items()}
        for _ in range(3)
    ]
    if any(result["bytes"] != size * count for results in rounds for result in results.values()):
        raise AssertionError(f"some records did not come back: {rounds}")
    for step in ("aggregate", "unpack"):
        cost = {
            name: statistics.median(results[name][step] for results in rounds) / count * 1e9
            for name in commands
        }
        for name, nanoseconds in cost.items():
            report.figure(f"{step}: {name}", nanoseconds, "ns")
        report.figure(
            f"{step}: aws-kinesis-agg / weir", cost["aws-kinesis-agg"] / cost["weir"], "x", at_least=5
        )


def against_the_floor() -> None:
    report.heading("Writing 1,000 B records to 8 shards over TLS: CPU per record")
    plain = Workload(count=200_000, size=1000)
    aggregated = Workload(count=plain.count, size=plain.size, options={"aggregate": 1})
    with Stage() as stage:

        def write(writer: Contender, workload: Workload) -> float:
            with stage.empty_stream(workload.shards) as stream:
                outcome = writer.run(stage.write_job(workload, stream))
                stored = stage.stagehand.run(stage.read_job(workload, stream))
            workload.verify(stored.count, stored.checksum)
            return nanoseconds_per_record(outcome)

        weir, floor = stage.start(WEIR), stage.start(FLOOR)
        cost = report.medians(
            {
                "floor": partial(write, floor, plain),
                "plain": partial(write, weir, plain),
                "aggregated": partial(write, weir, aggregated),
            }
        )
    report.figure("Floor: ready-made requests signed and sent", cost["floor"], "ns")
    report.figure("Producer", cost["plain"], "ns")
    report.figure("Producer, aggregating", cost["aggregated"], "ns")
    report.figure("Producer / floor", cost["plain"] / cost["floor"], "x", at_most=1.5)


if __name__ == "__main__":
    quotas()
    aggregation(100, 500_000)
    aggregation(1000, 100_000)
    against_the_floor()
