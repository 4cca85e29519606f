"""The command's cost beside the library's: whole processes, over TLS, on 1,000-byte JSON records."""

import json
import os
import random
import string
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import harness
import report

RECORDS = 300_000
RECORD_BYTES = 1000
BASELINE = harness.BUILD / "cli_baseline"


def payload(chance: random.Random) -> str:
    """Twenty members, so that the json format has some eighty quotes to escape."""
    members = {
        f"field_{n}": "".join(chance.choices(string.ascii_letters, k=chance.randint(4, 50)))
        for n in range(19)
    }
    size = len(json.dumps(members | {"note": ""}))
    return json.dumps(members | {"note": "x" * (RECORD_BYTES - size)})


def cpu_per_record(output: Path, *command: harness.Word) -> float:
    with output.open("wb") as file, harness.started(*command, stdout=file) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise AssertionError(f"{command} failed")
    return (usage.ru_utime + usage.ru_stime) / RECORDS * 1e9


def library(job: str, last: str = "") -> float:
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "stdout")
        cost = cpu_per_record(output, BASELINE, job, "orders", RECORDS, last or Path(scratch, "leases.db"))
        assert int(output.read_text()) == RECORDS * RECORD_BYTES
        return cost


def command(job: str, form: str) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "out")
        out.mkdir()
        line: list[harness.Word] = [harness.WEIR, job, "orders", "-q", "--from", "oldest", "--count", RECORDS]
        if job == "consume":
            line += ["--group", "bench", "--store", f"sqlite:{scratch}/leases.db", "--to", out]
        cost = cpu_per_record(out / "stdout", *line, "--format", form)
        assert sum(path.read_bytes().count(b"\n") for path in out.iterdir()) == RECORDS
        return cost


def into_new_stream(write: Callable[[], float]) -> float:
    harness.weir("stream", "delete", "orders")
    harness.weir("stream", "create", "orders", "--shards", 4)
    return write()


def compare(baseline: str, contenders: dict[str, Callable[[], float]]) -> None:
    costs = report.medians(contenders)
    report.figure(baseline, floor := costs.pop(baseline), "ns")
    for name, cost in costs.items():
        report.figure(f"{name} ({cost:,.0f} ns)", cost / floor, "x", at_most=2)


def main() -> None:
    chance = random.Random(1)
    payloads = [payload(chance) for _ in range(1000)]
    with tempfile.TemporaryDirectory() as scratch:
        lines = Path(scratch, "orders.jsonl")
        lines.write_text("".join(f"{line}\n" for line in payloads) * (RECORDS // len(payloads)))
        certificate, key = harness.make_certificate(Path(scratch))
        with harness.weir_serve(
            "--stream", "orders:4", "--tls-cert", certificate, "--tls-key", key
        ) as server:
            os.environ.update(AWS_ENDPOINT_URL=server.url, AWS_CA_BUNDLE=str(certificate))
            report.heading("The command's CPU per record, over the library's. Its output goes to files.")
            produce = partial(
                cpu_per_record, Path(os.devnull), harness.WEIR, "produce", "orders", lines, "-q"
            )
            writers = {"Producer": partial(library, "put", payloads[0]), "weir produce": produce}
            compare("Producer", {name: partial(into_new_stream, write) for name, write in writers.items()})
            for baseline, job, label in (("Reader", "tail", "tail"), ("Consumer", "consume", "consume --to")):
                readers: dict[str, Callable[[], float]] = {
                    baseline: partial(library, "read" if job == "tail" else job)
                }
                readers |= {
                    f"weir {label} --format {form}": partial(command, job, form) for form in ("raw", "json")
                }
                compare(baseline, readers)


main()
