"""CPU per record of a Consumer, beside its transport alone and the JavaScript SDK's bare GetRecords loop."""

from functools import partial
from pathlib import Path

import harness
import report
from contender import Contender
from stage import FLOOR, WEIR, Stage, Workload, nanoseconds_per_record

WORKLOAD = Workload(count=200_000, size=1000)
SDK: list[harness.Word] = ["node", Path(__file__).with_name("sdk_loop.js")]


def read(stage: Stage, reader: Contender, stream: str) -> float:
    outcome = reader.run(stage.read_job(WORKLOAD, stream))
    WORKLOAD.verify(outcome.count, outcome.checksum)
    return nanoseconds_per_record(outcome)


def main() -> None:
    report.heading(
        f"Reading {WORKLOAD.count:,} records of 1,000 bytes from {WORKLOAD.shards} shards, over TLS"
    )
    commands = {"weir": WEIR, "floor": FLOOR, "sdk": SDK}
    with Stage() as stage, stage.full_stream(WORKLOAD) as stream:
        readers = {
            name: partial(read, stage, stage.start(command), stream) for name, command in commands.items()
        }
        report.medians(readers, rounds=1)  # To warm up.
        cost = report.medians(readers)
    report.figure("Consumer, CPU per record", cost["weir"], "ns")
    report.figure("Floor: the same replies received and discarded", cost["floor"], "ns")
    report.figure("JavaScript SDK, bare GetRecords loop", cost["sdk"], "ns")
    report.figure("Consumer / floor", cost["weir"] / cost["floor"], "x", at_most=2)
    report.figure("JavaScript SDK / Consumer", cost["sdk"] / cost["weir"], "x", at_least=8)


if __name__ == "__main__":
    main()
