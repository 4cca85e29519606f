import os

import harness


def test_the_example_prints_each_record_once_over_two_runs(serve, dynalite, name):
    environment = os.environ | {"AWS_ENDPOINT_URL": serve, "AWS_ENDPOINT_URL_DYNAMODB": dynalite}

    def produce_and_consume(lines):
        harness.weir("produce", name, "--create", "--key", "k", "--endpoint", serve, input=lines)
        return harness.run(harness.BUILD / "consume_example", name, name, env=environment).stdout

    assert produce_and_consume("one\ntwo\n") == "one\ntwo\n"
    assert produce_and_consume("three\n") == "three\n"
