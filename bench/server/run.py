"""`weir serve` beside kinesalite: put and get rates, growth of the stream, and start-up.

One client drives both with the same bytes: 1 KiB records, one shard, 500 to a put, pages of up to 10,000,
and one request in flight. It builds and parses no records while timing, so the rates are the servers'.
"""

import base64
import json
import os
import re
import socket
import statistics
import subprocess
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from urllib.parse import urlsplit

import harness
import report

RECORDS = 50_000
PER_PUT = 500
ROUNDS = 3
RECORD = {"Data": base64.b64encode(os.urandom(1024)).decode()}
Start = Callable[[], AbstractContextManager[harness.Server]]


def encode(operation: str, **members: object) -> bytes:
    body = json.dumps(members, separators=(",", ":"))
    head = [
        "POST / HTTP/1.1",
        "Host: 127.0.0.1",
        "Content-Type: application/x-amz-json-1.1",
        f"X-Amz-Target: Kinesis_20131202.{operation}",
        "X-Amz-Date: 20270101T000000Z",
        "Authorization: AWS4-HMAC-SHA256 Credential=test, SignedHeaders=host, Signature=0",
        f"Content-Length: {len(body)}",
    ]
    return "\r\n".join([*head, "", body]).encode()


class Client:
    def __init__(self, url: str) -> None:
        self.socket = socket.create_connection(("127.0.0.1", urlsplit(url).port or 0))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.buffer = bytearray(1 << 16)

    def send(self, request: bytes) -> memoryview:
        """Returns the body of the reply, which lasts until the next one."""
        self.socket.sendall(request)
        have = self.socket.recv_into(self.buffer, 1 << 16)
        head = bytes(self.buffer[: self.buffer.index(b"\r\n\r\n") + 4]).lower()
        length = re.search(rb"content-length: (\d+)", head)
        if not head.startswith(b"http/1.1 200") or not length:
            raise AssertionError(bytes(self.buffer[:have]))
        end = len(head) + int(length[1])
        if end > len(self.buffer):
            self.buffer = self.buffer + bytearray(2 * end)
        view = memoryview(self.buffer)
        if have < end:
            self.socket.recv_into(view[have:end], 0, socket.MSG_WAITALL)
        return view[len(head) : end]

    def create_stream(self) -> None:
        self.send(encode("CreateStream", StreamName="s", ShardCount=1))
        harness.eventually(lambda: b"ACTIVE" in bytes(self.send(encode("DescribeStream", StreamName="s"))))

    def put(self) -> tuple[float, str]:
        """Returns the rate, and the sequence number of the first record."""
        records = [RECORD | {"PartitionKey": f"key-{i}"} for i in range(PER_PUT)]
        request = encode("PutRecords", StreamName="s", Records=records)
        start = time.perf_counter()
        replies = [bytes(self.send(request)) for _ in range(RECORDS // PER_PUT)]
        seconds = time.perf_counter() - start
        assert all(json.loads(reply)["FailedRecordCount"] == 0 for reply in replies)
        return RECORDS / seconds, json.loads(replies[0])["Records"][0]["SequenceNumber"]

    def get(self, first: str) -> float:
        position = {"ShardIteratorType": "AT_SEQUENCE_NUMBER", "StartingSequenceNumber": first}
        reply = self.send(
            encode("GetShardIterator", StreamName="s", ShardId="shardId-000000000000", **position)
        )
        iterator, count, seconds = json.loads(bytes(reply))["ShardIterator"], 0, 0.0
        while count < RECORDS:
            start = time.perf_counter()
            body = self.send(encode("GetRecords", ShardIterator=iterator))
            seconds += time.perf_counter() - start
            page = json.loads(bytes(body))
            assert page["Records"] and all(record["Data"] == RECORD["Data"] for record in page["Records"])
            iterator, count = page["NextShardIterator"], count + len(page["Records"])
        assert count == RECORDS
        return RECORDS / seconds


def rates(start: Start, steps: int) -> dict[str, float]:
    """Put and get rates on a new stream, and again at its tip once it is `steps` times as long."""
    with start() as server:
        client = Client(server.url)
        client.create_stream()
        result: dict[str, float] = {}
        for step in range(steps):
            put, first = client.put()
            if step == 0:
                client.get(first)  # Warms buffers and the JIT, whose cost would hide a slowdown with growth.
            if step in (0, steps - 1):
                suffix = " grown" if step else ""
                result |= {f"put{suffix}": put, f"get{suffix}": client.get(first)}
        return result


def milliseconds_to_ready(*command: harness.Word) -> float:
    """From the start of the process to its first answer."""
    start = time.perf_counter()
    with harness.server(*command, stderr=subprocess.DEVNULL) as server:
        Client(server.url).send(encode("ListStreams"))
        return (time.perf_counter() - start) * 1000


def main() -> None:
    report.heading(f"Local server: {RECORDS:,} records of 1 KiB, medians of {ROUNDS}")
    runs = [
        (rates(harness.weir_serve, 11), rates(lambda: harness.third_party("kinesalite"), 1))
        for _ in range(ROUNDS)
    ]
    ours, theirs = (
        {key: statistics.median(run[key] for run in side) for key in side[0]}
        for side in zip(*runs, strict=True)
    )
    for call in ("put", "get"):
        report.figure(f"{call}, weir serve", ours[call], "rec/s")
        report.figure(f"{call}, kinesalite", theirs[call], "rec/s")
        report.figure(f"{call}, weir serve over kinesalite", ours[call] / theirs[call], "x", at_least=20)
        report.figure(
            f"{call} after tenfold growth, over the first",
            ours[f"{call} grown"] / ours[call],
            "x",
            at_least=0.8,
        )

    ready = report.medians(
        {
            "weir serve": lambda: milliseconds_to_ready(harness.WEIR, "serve", "--port", 0),
            "kinesalite": lambda: milliseconds_to_ready(
                "node", harness.SUPPORT / "node_server.js", "kinesalite"
            ),
        }
    )
    for name, value in ready.items():
        report.figure(f"start to first answer, {name}", value, "ms")
    report.figure(
        "start-up, weir serve over kinesalite", ready["weir serve"] / ready["kinesalite"], "x", at_most=0.5
    )


if __name__ == "__main__":
    main()
