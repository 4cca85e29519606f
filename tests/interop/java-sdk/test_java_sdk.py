"""The local server as AWS's async Java client sees it: HTTP/2 and CBOR."""

from pathlib import Path

import harness
import pytest

TARGET = Path(__file__).parent / "target"


def trust(certificate, directory):
    store = directory / "trusted.p12"
    harness.run(
        "keytool",
        "-importcert",
        "-noprompt",
        "-file",
        certificate,
        "-keystore",
        store,
        "-storepass",
        "testing",
    )
    return [f"-Djavax.net.ssl.trustStore={store}", "-Djavax.net.ssl.trustStorePassword=testing"]


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_java_sdk_creates_puts_pages_polls_reshards_and_subscribes_to_the_end(scheme, tmp_path):
    certificate, key = harness.make_certificate(tmp_path)
    with harness.weir_serve("--tls-cert", certificate, "--tls-key", key) as server:
        plain = server.url.replace("https", "http")
        fault = {"operation": "SubscribeToShard", "shard": "shardId-000000000001", "after_events": 1}
        harness.control(plain, "faults", kind="error", error_type="KMSDisabledException", **fault)
        seen = harness.run(
            *("java", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"),
            *(trust(certificate, tmp_path) if scheme == "https" else []),
            *("-cp", f"{TARGET}/classes:{TARGET}/dependency/*", "Journey", plain.replace("http", scheme)),
        ).stdout
    assert seen.splitlines() == [
        "shards 3",
        "polled true",
        "timely true",
        "key true",
        "subscribed true",
        "end null 2",
        "missing ResourceNotFoundException",
        "event KmsDisabledException",
        "not CBOR [SubscribeToShardRequest]",  # The SDK keeps JSON for event streams.
    ]
