"""How each client is started, and what it needs before a job."""

import http.server
import os
import resource
import ssl
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Protocol

import harness
from contender import Job, Outcome
from stage import FLOOR, WEIR, Stage, Workload, checksum_of

BUILT = harness.ROOT / "build" / "peers"

# The serial collector spends the least CPU. A roomy heap makes it run rarely; a small one saves memory.
FAST_JVM = ["-XX:+UseSerialGC", "-Xms1500m", "-Xmn1g", "-XX:+AlwaysPreTouch"]
FRUGAL_JVM = ["-XX:+UseSerialGC", "-Xms16m"]
JAVA_CLASSES = {"KCL": "Kcl", "KPL": "Kpl", "Java SDK": "SdkLoop"}

IDENTITY = b"""<GetCallerIdentityResponse><GetCallerIdentityResult>
<Account>000000000000</Account></GetCallerIdentityResult></GetCallerIdentityResponse>"""


class Runner(Protocol):
    def run(self, job: Job, meanwhile: Callable[[], None] = ...) -> Outcome: ...


class Sts(http.server.BaseHTTPRequestHandler):
    """The KPL asks STS for its account before it writes."""

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response_only(200)
        self.send_header("Content-Length", str(len(IDENTITY)))
        self.end_headers()
        self.wfile.write(IDENTITY)


class Command:
    """`weir consume` and `weir produce`, each timed from its start to its exit."""

    def __init__(self, stage: Stage) -> None:
        self.stage = stage

    def run(self, job: Job, meanwhile: Callable[[], None] = lambda: None) -> Outcome:
        count = int(str(job["count"]))
        if job["do"] == "read":
            words = ["consume", job["stream"], "--group", job["group"], "--count", count]
        else:
            corpus = Path(str(job["corpus"])).read_bytes()
            lines = self.stage.directory / "lines"
            lines.write_bytes(corpus * (count // corpus.count(b"\n")))
            words = ["produce", job["stream"], lines]
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        output = harness.weir(*words, text=False, env=os.environ | self.stage.environment).stdout.splitlines()
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        spent = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        return Outcome(spent, len(output) if job["do"] == "read" else count, checksum_of(output), 0)


class Arena(Stage):
    """A stage with what the peers need."""

    def __init__(self) -> None:
        super().__init__()
        self._running: dict[str, Runner] = {"weir command": Command(self)}
        self.environment |= {"AWS_ENDPOINT_URL_STS": self._start_sts(), "GOGC": "800"}
        self._trust_store = self.directory / "trust.p12"
        import_certificate = ["keytool", "-importcert", "-noprompt", "-storepass", "benchmark"]
        harness.run(*import_certificate, "-file", self.certificate, "-keystore", self._trust_store)
        self._create_table("lifion", ["consumerGroup", "streamName"])

    def command(self, name: str, jvm: list[str] = FAST_JVM) -> list[harness.Word]:
        if name in JAVA_CLASSES:
            return [
                "java",
                *jvm,
                "-Dsun.misc.unsafe.memory.access=allow",
                f"-Djava.util.logging.config.file={os.devnull}",
                "--enable-native-access=ALL-UNNAMED",
                f"-Djavax.net.ssl.trustStore={self._trust_store}",
                "-Djavax.net.ssl.trustStorePassword=benchmark",
                f"-Djava.io.tmpdir={self.directory}",
                f"-Dorg.slf4j.simpleLogger.defaultLogLevel={os.environ.get('PEER_LOG', 'error')}",
                f"--class-path={BUILT}/java/target/classes:{BUILT}/java/target/dependency/*",
                JAVA_CLASSES[name],
            ]
        others: dict[str, list[harness.Word]] = {
            "weir": WEIR,
            "floor": FLOOR,
            "Go SDK": [BUILT / "go/sdk-loop"],
            "Rust SDK": [BUILT / "rust/target/release/sdk-loop"],
            "lifion": ["node", Path(__file__).with_name("lifion.js")],
        }
        return others[name]

    def running(self, name: str) -> Runner:
        """One process serves all workloads, so that it stays warm."""
        if name not in self._running:
            self._running[name] = self.start(self.command(name))
        return self._running[name]

    def job_for(self, name: str, workload: Workload, stream: str) -> Job:
        job = {**self.read_job(workload, stream), "worker": "first"}
        if name == "KCL":
            self._assign_leases(job)
        return job

    def _assign_leases(self, job: Job) -> None:
        """Leaves the table as the worker would after a restart, which spares it a minute of waiting."""
        table = str(job["group"])
        index = {
            "IndexName": "LeaseOwnerToLeaseKeyIndex",
            "KeySchema": key_schema(["leaseOwner", "leaseKey"]),
            "Projection": {"ProjectionType": "KEYS_ONLY"},
        }
        self._create_table(table, ["leaseKey"], ["leaseOwner"], GlobalSecondaryIndexes=[index])
        rows = [
            {
                "leaseKey": {"S": shard["ShardId"]},
                "leaseOwner": {"S": job["worker"]},
                "checkpoint": {"S": "TRIM_HORIZON"},
                "startingHashKey": {"S": shard["HashKeyRange"]["StartingHashKey"]},
                "endingHashKey": {"S": shard["HashKeyRange"]["EndingHashKey"]},
                **dict.fromkeys(["leaseCounter", "ownerSwitchesSinceCheckpoint"], {"N": "0"}),
            }
            for shard in self.kinesis.list_shards(StreamName=job["stream"])["Shards"]
        ]
        for first in range(0, len(rows), 25):
            puts = [{"PutRequest": {"Item": row}} for row in rows[first : first + 25]]
            self.dynamodb.batch_write_item(RequestItems={table: puts})

    def _create_table(self, name: str, keys: list[str], indexed: Sequence[str] = (), **more: object) -> None:
        self.dynamodb.create_table(
            TableName=name,
            KeySchema=key_schema(keys),
            AttributeDefinitions=[{"AttributeName": key, "AttributeType": "S"} for key in [*keys, *indexed]],
            BillingMode="PAY_PER_REQUEST",
            **more,
        )
        harness.eventually(
            lambda: self.dynamodb.describe_table(TableName=name)["Table"]["TableStatus"] == "ACTIVE"
        )

    def _start_sts(self) -> str:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.certificate, self.key)
        server = self.enter_context(http.server.HTTPServer(("127.0.0.1", 0), Sts))
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.callback(server.shutdown)
        return f"https://127.0.0.1:{server.server_port}"


def key_schema(keys: list[str]) -> list[dict[str, str]]:
    return [
        {"AttributeName": key, "KeyType": kind} for key, kind in zip(keys, ["HASH", "RANGE"], strict=False)
    ]
