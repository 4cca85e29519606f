"""What the tests of the command share."""

import json
import os
import pty
import subprocess
from contextlib import contextmanager

import harness

# A dead worker is replaced sooner than by default.
QUICK_LEASES = ("--lease-period", "2s", "--scan-interval", "100ms", "--poll-interval", "100ms")


class Stream:
    """A new stream, and the command aimed at its server."""

    def __init__(self, url, name="orders", shards=1):
        self.name = name
        self.url = url
        self.weir("stream", "create", name, "--shards", shards)

    def weir(self, *arguments, **options):
        return harness.weir(*arguments, "--endpoint", self.url, **options)

    @contextmanager
    def started(self, *arguments, **options):
        with harness.started(harness.WEIR, *arguments, "--endpoint", self.url, **options) as process:
            yield process

    def produce(self, lines, *flags):
        self.weir("produce", self.name, *flags, input="".join(f"{line}\n" for line in lines))

    def tail(self, *flags, **options):
        return self.weir("tail", self.name, "--from", "oldest", "--until", "now", *flags, **options).stdout

    def records(self, *flags):
        return json_lines(self.tail("--format", "json", *flags))


def json_lines(text):
    return [json.loads(line) for line in text.split("\n") if line]


def orders(count, first=0):
    return [
        json.dumps({"customer": f"c{n % 23}", "n": n}, separators=(",", ":"))
        for n in range(first, first + count)
    ]


def wait_for_line(pipe, text):
    seen = []
    while line := pipe.readline():
        if text in line:
            return line
        seen.append(line)
    raise AssertionError(f"no line with {text!r} in {seen}")


def on_terminal(*arguments, typed=b"", **environment):
    """Runs weir with a terminal for all three streams. Returns its exit status and what the terminal got."""
    ours, theirs = pty.openpty()
    env = (
        {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
        | {"TERM": "xterm"}
        | environment
    )
    with harness.started(
        harness.WEIR, *arguments, stdin=theirs, stdout=theirs, stderr=subprocess.STDOUT, env=env
    ) as process:
        os.close(theirs)
        os.write(ours, typed)
        shown = b""
        try:
            while chunk := os.read(ours, 65536):
                shown += chunk
        except OSError:  # How a terminal says that its other side has closed.
            pass
        os.close(ours)
        return process.wait(60), shown.decode().replace("\r\n", "\n")
