"""weir reads what the real KPL writes."""

import threading
from contextlib import contextmanager
from urllib.parse import urlparse

from fleet import java
from harness import make_certificate, run, weir, weir_serve
from moto.server import create_backend_app
from werkzeug.serving import make_server


@contextmanager
def sts_port(certificate, key):
    """The KPL asks STS for its account, and speaks only TLS."""
    server = make_server("127.0.0.1", 0, create_backend_app("sts"), ssl_context=(str(certificate), str(key)))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        yield server.port
    finally:
        server.shutdown()


def test_the_kpls_aggregates_are_unpacked(tmp_path):
    written = [f"k{number % 50} {number}" for number in range(3000)]
    certificate, key = make_certificate(tmp_path)
    with (
        weir_serve("--stream", "orders:3", "--tls-cert", certificate, "--tls-key", key) as server,
        sts_port(certificate, key) as sts,
    ):
        writer = java(
            "kpl", "Writer", "orders", urlparse(server.url).port, sts, **{"java.io.tmpdir": tmp_path}
        )
        run(*writer, input="\n".join(written))
        reading = (
            "orders",
            "--from",
            "oldest",
            "--until",
            "now",
            "--endpoint",
            server.url,
            "--ca-bundle",
            certificate,
        )
        unpacked = weir("tail", *reading, "--format", r"{partition_key}|{data}\n").stdout.splitlines()
        stored = weir("tail", *reading, "--no-deaggregate", "--format", r"{shard_id}\n").stdout.splitlines()
    assert sorted(unpacked) == sorted(f"{record.split()[0]}|{record}" for record in written)
    assert len(set(stored)) == 3 and len(stored) < len(written) / 2
