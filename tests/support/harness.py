"""Starts weir, third-party servers and outside clients for the end-to-end tests and the benchmarks."""

import json
import os
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

SUPPORT = Path(__file__).resolve().parent
ROOT = SUPPORT.parent.parent
BUILD = ROOT / os.environ.get("WEIR_BUILD", "build")
WEIR = BUILD / "weir"

Word = str | int | Path


def isolate_from_aws() -> None:
    """Replaces the user's AWS settings, so that a client that forgets its endpoint stays on this machine."""
    for name in list(os.environ):
        if name.startswith("AWS_") or name.lower() in ("http_proxy", "https_proxy"):
            del os.environ[name]
    os.environ.update(
        AWS_ACCESS_KEY_ID="test",
        AWS_SECRET_ACCESS_KEY="test",
        AWS_REGION="us-east-1",
        AWS_DEFAULT_REGION="us-east-1",
        AWS_EC2_METADATA_DISABLED="true",
        AWS_ENDPOINT_URL="http://127.0.0.1:1",
        AWS_CONFIG_FILE=os.devnull,
        AWS_SHARED_CREDENTIALS_FILE=os.devnull,
        AWS_SDK_JS_SUPPRESS_MAINTENANCE_MODE_MESSAGE="1",
        NODE_NO_WARNINGS="1",
    )


def run(*command: Word, status: int | None = 0, **options: Any) -> subprocess.CompletedProcess[Any]:
    """Runs a command to its end, capturing text unless `text=False`, and checks its exit status."""
    options = {"text": True, "timeout": 200, **options}
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    result = subprocess.run([str(word) for word in command], capture_output=True, **options)
    if status is not None and result.returncode != status:
        raise AssertionError(f"{command} exited with {result.returncode}, not {status}:\n{result.stderr}")
    return result


def weir(*arguments: Word, **options: Any) -> subprocess.CompletedProcess[Any]:
    return run(WEIR, *arguments, **options)


@contextmanager
def started(*command: Word, **options: Any) -> Iterator[subprocess.Popen[Any]]:
    """A running process with text pipes on stdin and stdout. It is killed when the block ends."""
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, **options}
    with subprocess.Popen([str(word) for word in command], **options) as process:
        try:
            yield process
        finally:
            process.kill()


@dataclass
class Server:
    url: str
    process: subprocess.Popen[str]


@contextmanager
def server(*command: Word, **options: Any) -> Iterator[Server]:
    """Starts a server whose first line of output is its URL."""
    with started(*command, **options) as process:
        url = process.stdout.readline().strip() if process.stdout else ""
        if not url.startswith("http"):
            raise AssertionError(f"{command} printed {url!r} in place of its URL")
        yield Server(url, process)


@contextmanager
def third_party(name: str, **environment: str) -> Iterator[Server]:
    """Starts kinesalite, kinesis-local, dynalite or moto."""
    with server(sys.executable, SUPPORT / "third_party.py", name, env=os.environ | environment) as running:
        yield running


@contextmanager
def weir_serve(*arguments: Word) -> Iterator[Server]:
    with server(WEIR, "serve", "--port", 0, *arguments, stderr=subprocess.DEVNULL) as running:
        yield running


def control(url: str, path: str, **members: Any) -> Any:
    """Calls the control endpoint of `weir serve`: a POST of the members, or a GET if there are none."""
    body = json.dumps(members).encode() if members else None
    with urllib.request.urlopen(f"{url}/_weir/{path}", body) as reply:
        return json.load(reply)


def make_certificate(directory: Path) -> tuple[Path, Path]:
    """Returns a certificate for 127.0.0.1, which is also its own CA bundle, and its key."""
    run(SUPPORT / "make-certificate", directory)
    return directory / "certificate.pem", directory / "key.pem"


def boto(service: str, url: str, **options: Any) -> Any:
    import boto3  # Slow to load, and many users of this module do not need it.

    return boto3.client(service, endpoint_url=url, **options)


def eventually[T](probe: Callable[[], T], seconds: float = 60) -> T:
    """Polls until the probe gives something true. The limit allows for a very busy machine."""
    end = time.monotonic() + seconds
    while not (value := probe()):
        if time.monotonic() > end:
            raise AssertionError(f"still {value!r} after {seconds} s")
        time.sleep(0.05)
    return value
