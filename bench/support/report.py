"""What every benchmark prints: figures from one run, each beside its target."""

import json
import statistics
from collections.abc import Callable, Mapping
from typing import Any

import harness

harness.isolate_from_aws()


def heading(text: str) -> None:
    print(f"\n{text}", flush=True)


def figure(
    label: str, value: float, unit: str = "", *, at_most: float | None = None, at_least: float | None = None
) -> None:
    verdict = ""
    if at_most is not None:
        verdict = f"target <= {at_most:g}: {'met' if value <= at_most else 'MISSED'}"
    if at_least is not None:
        verdict = f"target >= {at_least:g}: {'met' if value >= at_least else 'MISSED'}"
    print(f"  {label:<66} {value:>12,.{0 if value >= 100 else 2}f} {unit:<8} {verdict}".rstrip(), flush=True)


def result_of(*command: harness.Word, **options: Any) -> dict[str, Any]:
    """Runs a contender, whose last line of output is a JSON object."""
    result: dict[str, Any] = json.loads(harness.run(*command, **options).stdout.splitlines()[-1])
    return result


def medians(contenders: Mapping[str, Callable[[], float]], rounds: int = 5) -> dict[str, float]:
    """Runs the contenders in turn, so that a change in the machine's speed falls on all of them."""
    samples: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, measure in contenders.items():
            samples[name].append(measure())
    return {name: statistics.median(values) for name, values in samples.items()}
