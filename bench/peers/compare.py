"""Measures weir beside its peers. Arguments are patterns that choose measures by name, such as 'read-*'."""

import argparse
import json
import statistics
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import partial
from operator import call

import chart
import measures
import report
from peers import BUILT, Arena
from stage import Workload

type Figures = dict[str, float]

RESULTS = BUILT / "results.json"

# How many times weir's figure each peer's should be. None shows the ratio with no target.
type Targets = Mapping[str, float | None]
SDKS: Targets = dict.fromkeys(["Java SDK", "Go SDK", "Rust SDK"], 2)
READERS: Targets = {"KCL": 5, **SDKS}
WRITERS: Targets = {"KPL": 5, **SDKS}


def show(title: str, unit: str, figures: Figures, targets: Targets, floor: float | None = None) -> None:
    report.heading(title)
    for name, value in figures.items():
        report.figure(name, value, unit)
    if "floor" in figures:
        report.figure("weir / floor", figures["weir"] / figures["floor"], "x", at_most=floor)
    for name in figures.keys() & targets.keys():
        report.figure(f"{name} / weir", figures[name] / figures["weir"], "x", at_least=targets[name])


def traced(sample: measures.Sample, name: str) -> float:
    began = time.monotonic()
    value = sample(name)
    print(f"    {name}: {value:,.0f}, in {time.monotonic() - began:.1f} s", file=sys.stderr)
    return value


@dataclass(frozen=True)
class Measure:
    title: str
    unit: str
    setting: Callable[[Arena], AbstractContextManager[measures.Sample]]
    targets: Targets
    floor: float | None = None  # The most that weir may take, in floors.
    also: Sequence[str] = ()
    warm_up: bool = True

    def __call__(self, arena: Arena, options: argparse.Namespace) -> Figures:
        names = ["weir", *(["floor"] if self.floor else []), *self.also, *self.targets]
        with self.setting(arena) as sample:
            chosen = [name for name in names if name == "weir" or name in (options.only or names)]
            clients = {name: partial(traced if options.verbose else call, sample, name) for name in chosen}
            if self.warm_up and options.warm_up:
                report.medians(clients, options.warm_up)
            figures = report.medians(clients, options.rounds)
        show(self.title, self.unit, figures, self.targets, self.floor)
        return figures


def reading(
    title: str, workload: Workload, targets: Targets, floor: float | None = 1.5, *also: str
) -> Measure:
    setting = partial(measures.reading_cpu, workload)
    return Measure(f"Reading {title}: CPU per record", "ns", setting, targets, floor, also)


def writing(
    title: str, workload: Workload, targets: Targets, floor: float | None = None, *also: str
) -> Measure:
    setting = partial(measures.writing_cpu, workload)
    return Measure(f"Writing {title}: CPU per record", "ns", setting, targets, floor, also)


def memory(
    title: str, setting: Callable[[Arena], AbstractContextManager[measures.Sample]], **targets: float
) -> Measure:
    return Measure(f"Peak memory, {title}", "MB", setting, targets, warm_up=False)


def growth(arena: Arena, options: argparse.Namespace) -> Figures:
    shapes = {
        "base": Workload(100_000, 1000, shards=10),
        "records": Workload(1_000_000, 1000, shards=10),
        "shards": Workload(1_000_000, 1000, shards=100),
    }
    with ExitStack() as stack:
        settings = {
            name: stack.enter_context(measures.reading_cpu(shape, arena)) for name, shape in shapes.items()
        }
        figures = report.medians(
            {name: partial(sample, "weir") for name, sample in settings.items()}, options.rounds
        )
    report.heading("Growth of weir's CPU per record")
    for name, shape in shapes.items():
        report.figure(f"{shape.count:,} records, {shape.shards} shards", figures[name], "ns")
    report.figure("Ten times the records", figures["records"] / figures["base"], "x", at_most=1.2)
    report.figure("Ten times the shards", figures["shards"] / figures["records"], "x", at_most=1.2)
    return figures


def membership(arena: Arena, options: argparse.Namespace) -> Figures:
    """The rounds mostly wait, so they run side by side. Their delays spread them over the timers' phases."""
    delays = [index * 3.3 for index in range(options.rounds)]
    joins, crashes = {}, {}
    for name in ["weir", "KCL"]:
        with ThreadPoolExecutor(len(delays)) as pool:
            samples = list(pool.map(partial(measures.join_and_crash, arena, name), delays))
        joins[name], crashes[name] = map(statistics.median, zip(*samples, strict=True))
    show("From the start of a second worker to its first record", "s", joins, {"KCL": 10})
    show("From a crash until all shards are read again", "s", crashes, {"KCL": 3})
    return {f"{name} join": joins[name] for name in joins} | {
        f"{name} crash": crashes[name] for name in crashes
    }


KB = Workload(100_000, 1000)
SMALL = Workload(200_000, 100, shards=1)
LARGE = Workload(2000, 50_000)
MIXED = Workload(15_000, 50, largest=50_000)
AGGREGATED = Workload(1_000_000, 100, options={"aggregate": 1})
BUSY = Workload(300_000, 1000, shards=64)
KCL: Targets = {"KCL": 5}
KPL: Targets = {"KPL": 5}

MEASURES: dict[str, Callable[[Arena, argparse.Namespace], Figures]] = {
    "read-1kb": reading("1 KB", KB, {**READERS, "lifion": 10}, 1.5, "weir command"),
    "read-100b": reading("100 B", SMALL, {**READERS, "lifion": 10}),
    "read-50kb": reading("50 KB", LARGE, {**READERS, "lifion": 10}),
    "read-mixed": reading("50 B to 50 KB", MIXED, READERS),
    "read-aggregated": reading("100 B in aggregates", AGGREGATED, KCL, 1.8),
    # The floor does not decompress, so it could not give the checksum.
    "read-gzip": reading("1 KB in gzip", Workload(100_000, 1000, options={"gzip": 1}), KCL, floor=None),
    "read-fan-out": reading("1 KB by fan-out", Workload(100_000, 1000, options={"fan_out": 1}), KCL),
    "read-1-shard": reading("1 KB from 1 shard", Workload(100_000, 1000, shards=1), KCL),
    "read-64-shards": reading("1 KB from 64 shards", BUSY, KCL),
    "read-1000-shards": reading("1 KB from 1,000 shards", Workload(1_000_000, 1000, shards=1000), KCL),
    "read-trickle": Measure(
        "Reading a trickle of 1 KB from 64 shards: CPU per record",
        "ns",
        partial(measures.trickle_cpu, Workload(1000, 1000, shards=64)),
        KCL,
    ),
    "quiet-shards": Measure(
        "Following 1,000 quiet shards once a second: CPU per poll",
        "ns",
        partial(measures.quiet_cpu, 1000),
        KCL,
    ),
    "write-1kb": writing("1 KB", Workload(50_000, 1000), WRITERS, 1.5, "weir command"),
    "write-100b": writing("100 B", Workload(50_000, 100), WRITERS),
    "write-50kb": writing("50 KB", LARGE, WRITERS),
    "write-aggregated": writing("100 B in aggregates", Workload(100_000, 100, options={"aggregate": 1}), KPL),
    "write-4-threads": writing("1 KB from 4 threads", Workload(50_000, 1000, options={"threads": 4}), KPL),
    "memory-reading": memory("reading 64 busy shards", partial(measures.reading_memory, BUSY), KCL=5),
    "memory-reading-idle": memory("following 64 idle shards", partial(measures.idle_memory, 64), KCL=10),
    "memory-writing": memory(
        "writing to 64 shards", partial(measures.writing_memory, Workload(100_000, 1000, shards=64)), KPL=5
    ),
    "memory-writing-idle": memory(
        "after 1,000 small records", partial(measures.writing_memory, Workload(1000, 100, shards=64)), KPL=10
    ),
    "start-up": Measure(
        "From process start to the first record",
        "ms",
        partial(measures.start_up, Workload(1000, 1000, shards=4)),
        {"KCL": 20, "lifion": 2},
        warm_up=False,
    ),
    "growth": growth,
    "membership": membership,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"Measures: {', '.join(MEASURES)}.")
    parser.add_argument("patterns", nargs="*", default=["*"])
    parser.add_argument("--only", action="append", help="a peer to run, in place of all; may be repeated")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--warm-up", type=int, default=5, help="rounds that do not count")
    parser.add_argument("--verbose", action="store_true", help="print every sample")
    options = parser.parse_args()
    chosen = [name for name in MEASURES if any(fnmatch(name, pattern) for pattern in options.patterns)]
    if not chosen:
        parser.error(f"no measure matches; they are {', '.join(MEASURES)}")

    results: dict[str, Figures] = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    with Arena() as arena:
        for name in chosen:
            results[name] = MEASURES[name](arena, options)
            RESULTS.write_text(json.dumps(results, indent=1))
    panels = {"Reading": results.get("read-1kb", {}), "Writing": results.get("write-1kb", {})}
    (BUILT / "performance.svg").write_text(chart.bars(panels))
    print(f"\nThe figures and a chart are in {BUILT}")


if __name__ == "__main__":
    main()
