"""How fast a group moves its shards, with default options, and what a large one costs."""

import hashlib
import itertools
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack

import harness
import report

SHARDS = 64
ROUNDS = 3
WRITE_UNIT_PRICE = 5  # In read units.
KCL_RENEWAL_SECONDS = 3.3


class Worker:
    """A `weir consume` process, and when each shard first flowed through it."""

    def __init__(self, stack: ExitStack, arguments: list[str], deliveries: Counter[str]) -> None:
        self.began = time.monotonic()
        self.process = stack.enter_context(
            harness.started(
                harness.WEIR,
                "consume",
                *arguments,
                "--format",
                r"{shard_id} {data}\n",
                stderr=subprocess.DEVNULL,
            )
        )
        self.flowed: dict[str, float] = {}
        self.deliveries = deliveries
        threading.Thread(target=self.read, daemon=True).start()

    def read(self) -> None:
        for line in self.process.stdout or []:
            self.flowed.setdefault(line.split()[0], time.monotonic())
            self.deliveries[line] += 1

    def seconds_to_flow(self, shards: int, since: float, only: Callable[[str], bool] = bool) -> float:
        def times() -> list[float]:
            return [at for shard, at in self.flowed.copy().items() if only(shard)]

        harness.eventually(lambda: len(times()) >= shards)
        return max(times()) - since


def keys_for_every_half_shard() -> list[str]:
    keys: dict[int, str] = {}
    for key in map(str, itertools.count()):
        keys.setdefault(int(hashlib.md5(key.encode()).hexdigest(), 16) * 2 * SHARDS >> 128, key)
        if len(keys) == 2 * SHARDS:
            break
    return list(keys.values())


def keep_writing(stack: ExitStack, url: str) -> None:
    """Gives each shard twenty records a second, so that a shard flows as soon as it is read."""
    command = [str(harness.WEIR), "produce", "orders", "--endpoint", url, "--key-field", "k", "--quiet"]
    producer = stack.enter_context(harness.started(*command))
    keys = keys_for_every_half_shard()
    done = threading.Event()

    def write() -> None:
        for serial in itertools.takewhile(lambda _: not done.wait(0.1), itertools.count()):
            print("\n".join(f'{{"k":"{key}","n":{serial}}}' for key in keys), file=producer.stdin, flush=True)

    writer = threading.Thread(target=write)
    writer.start()
    stack.callback(writer.join)
    stack.callback(done.set)


def one_round(dynamodb: str, group: str) -> dict[str, float]:
    with ExitStack() as stack:
        url = stack.enter_context(harness.weir_serve("--stream", f"orders:{SHARDS}")).url
        keep_writing(stack, url)
        arguments = ["orders", "--group", group, "--endpoint", url, "--dynamodb-endpoint", dynamodb]
        deliveries: Counter[str] = Counter()
        first = Worker(stack, arguments, deliveries)
        first.seconds_to_flow(SHARDS, first.began)

        second = Worker(stack, arguments, deliveries)
        figures = {"join": second.seconds_to_flow(SHARDS // 2, second.began)}
        time.sleep(1)
        stopped = time.monotonic()
        first.process.terminate()
        figures["stop"] = second.seconds_to_flow(SHARDS, stopped)

        third = Worker(stack, arguments, deliveries)
        third.seconds_to_flow(SHARDS // 2, third.began)
        time.sleep(1)
        figures["duplicates"] = sum(count - 1 for count in deliveries.copy().values())
        killed = time.monotonic()
        second.process.kill()
        figures["kill"] = third.seconds_to_flow(SHARDS, killed)

        known = set(third.flowed)
        split = time.monotonic()
        harness.weir("stream", "split", "orders", min(known), "--endpoint", url)
        figures["child"] = third.seconds_to_flow(2, split, lambda shard: shard not in known)
        return figures


def main() -> None:
    report.heading(
        f"Groups: {SHARDS} polled shards, `weir consume` on dynalite, default options; worst of {ROUNDS}"
    )
    with harness.third_party("dynalite") as dynamodb:
        rounds = [one_round(dynamodb.url, f"group-{number}") for number in range(ROUNDS)]
    worst = {name: max(figures[name] for figures in rounds) for name in rounds[0]}
    report.figure(
        "from starting a second worker until half the shards flow there", worst["join"], "s", at_most=4
    )
    report.figure("from SIGTERM until the worker's shards flow again", worst["stop"], "s", at_most=2)
    report.figure("duplicates from those joins and stops", worst["duplicates"], at_most=0)
    report.figure("from kill -9 until the worker's shards flow again", worst["kill"], "s", at_most=8)
    report.figure("from a split until both children flow", worst["child"], "s", at_most=2)

    report.heading(
        "Groups: 1,000 idle shards on 10 workers, counted from the real code's calls on a virtual clock"
    )
    large = report.result_of(harness.BUILD / "bench_large_group")
    bill = large["read_units"] + WRITE_UNIT_PRICE * large["write_units"]
    kcl_bill = WRITE_UNIT_PRICE * 1000 / KCL_RENEWAL_SECONDS
    report.figure(f"read units, with rows of {large['row_bytes']} bytes", large["read_units"], "/s")
    report.figure("write units", large["write_units"], "/s")
    report.figure("bill, as a share of what KCL's renewals alone cost", bill / kcl_bill, at_most=0.2)
    report.figure("slowest recovery of eight crashes", large["slowest_recovery"], "s", at_most=15)


if __name__ == "__main__":
    main()
