"""Fixtures of the Python tests. Shared servers outlive a test, so name resources with `name`."""

import uuid

import harness
import pytest

harness.isolate_from_aws()


def shared_server(program):
    @pytest.fixture(scope="session")
    def url():
        with harness.third_party(program) as server:
            yield server.url

    return url


kinesalite = shared_server("kinesalite")
kinesis_local = shared_server("kinesis-local")
dynalite = shared_server("dynalite")
moto = shared_server("moto")


@pytest.fixture
def serve():
    """The URL of a new, empty `weir serve`."""
    with harness.weir_serve() as server:
        yield server.url


@pytest.fixture
def name():
    """A name for a stream, table or bucket that no other test uses."""
    return f"t{uuid.uuid4().hex[:12]}"
