"""The servers and the data that all contenders of one run share."""

import itertools
import random
import string
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import contender
import harness
from contender import Contender, Job, Outcome

WEIR: list[harness.Word] = [harness.BUILD / "weir_contender"]
FLOOR: list[harness.Word] = [*WEIR, "floor"]


@dataclass(frozen=True)
class Workload:
    count: int  # A multiple of `distinct`.
    size: int
    largest: int = 0  # If set, sizes spread from `size` to this, evenly on a log scale.
    shards: int = 4
    options: Job = field(default_factory=dict)

    @property
    def distinct(self) -> int:
        return 1000 if self.size < 10_000 else 100

    @cached_property
    def payloads(self) -> list[bytes]:
        """JSON with one string of words, which compresses about as well as prose."""
        rng = random.Random(1)
        words = ["".join(rng.choices(string.ascii_lowercase, k=rng.randint(2, 9))) for _ in range(200)]
        ratio = (self.largest or self.size) / self.size
        sizes = [round(self.size * ratio ** rng.random()) for _ in range(self.distinct)]
        texts = (" ".join(rng.choices(words, k=size // 3))[: size - len('{"text":""}')] for size in sizes)
        return [f'{{"text":"{text}"}}'.encode() for text in texts]

    def verify(self, count: int, checksum: int) -> None:
        expected = self.count, checksum_of(self.payloads) * self.count // self.distinct
        if (count, checksum) != expected:
            raise AssertionError(f"saw {(count, checksum)} as count and checksum, not {expected}")


def checksum_of(payloads: Sequence[bytes]) -> int:
    return sum(len(data) + data[0] + data[len(data) // 2] + data[-1] for data in payloads)


class Stage(ExitStack):
    """`weir serve` over TLS, with dynalite for leases. Leaving the block ends all that it started."""

    def __init__(self) -> None:
        super().__init__()
        harness.isolate_from_aws()
        self._serial = itertools.count()
        self.directory = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.certificate, self.key = harness.make_certificate(self.directory)
        server = self.enter_context(harness.weir_serve("--tls-cert", self.certificate, "--tls-key", self.key))
        dynalite = self.enter_context(harness.third_party("dynalite"))
        self.kinesis = harness.boto("kinesis", server.url, verify=str(self.certificate))
        self.dynamodb = harness.boto("dynamodb", dynalite.url)
        self.environment = {
            "AWS_ENDPOINT_URL_KINESIS": server.url,
            "AWS_ENDPOINT_URL_DYNAMODB": dynalite.url,
            "AWS_ENDPOINT_URL_CLOUDWATCH": "http://127.0.0.1:1",
            **dict.fromkeys(["AWS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"], str(self.certificate)),
        }
        # It fills and checks streams, so that no contender is warmed by doing so.
        self.stagehand = self.start(WEIR)

    def start(self, command: Sequence[harness.Word]) -> Contender:
        return self.enter_context(contender.started(command, self.environment))

    def new_name(self) -> str:
        return f"bench-{next(self._serial)}"

    @contextmanager
    def empty_stream(self, shards: int) -> Iterator[str]:
        name = self.new_name()
        self.kinesis.create_stream(StreamName=name, ShardCount=shards)
        yield name
        self.kinesis.delete_stream(StreamName=name, EnforceConsumerDeletion=True)

    @contextmanager
    def full_stream(self, workload: Workload) -> Iterator[str]:
        with self.empty_stream(workload.shards) as stream:
            self.stagehand.run(self.write_job(workload, stream))
            yield stream

    def write_job(self, workload: Workload, stream: str) -> Job:
        corpus = self.directory / "corpus"
        corpus.write_bytes(b"\n".join(workload.payloads) + b"\n")
        job: Job = {"do": "write", "stream": stream, "count": workload.count, "corpus": corpus, "threads": 1}
        return {**job, **workload.options}

    def read_job(self, workload: Workload, stream: str) -> Job:
        job: Job = {"do": "read", "stream": stream, "count": workload.count, "group": self.new_name()}
        return {**job, **workload.options}


def nanoseconds_per_record(outcome: Outcome) -> float:
    return outcome.cpu_seconds / outcome.count * 1e9
