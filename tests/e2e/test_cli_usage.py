"""Help, wrong usage, completion, the local server and the demo."""

import functools
import os
import re
import shlex
import signal
import subprocess

import harness
import pytest
from cli_support import on_terminal, wait_for_line
from harness import WEIR, weir


@functools.cache
def offered(*path):
    return weir("completion", "words", "--", *path).stdout.split()


def commands(*path):
    children = [] if path == ("completion",) else [word for word in offered(*path) if word[0] != "-"]
    return [path] + [command for child in children for command in commands(*path, child)]


def test_every_command_has_help_with_examples_of_real_options():
    found = commands()
    assert {("stream", "merge"), ("group", "reset"), ("doctor",)} <= set(found)
    for path in found:
        examples = weir(*path, "--help").stdout.split("Examples:")[1]
        for example in re.findall(r"weir ([^|)\n]*)", examples):
            words = tuple(shlex.split(example))
            options = offered(*(words[:2] if words[:2] in found else words[:1]))
            assert {word for word in words if word.startswith("--")} <= set(options), example


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "name a command"),
        ("consme s", "unknown command 'consme'; did you mean consume?"),
        ("consume s --grop g", "unknown option --grop; did you mean --group?"),
        ("tail s --form=oldest", "unknown option --form; did you mean --from?"),
        ("consume s", "--group is required"),
        ("consume s --group ''", "cannot be empty"),
        ("stream describe a b", "unexpected argument 'b'"),
        ("tail s --from 15", "an age needs its unit"),
        ("tail s --from 1798884000000", "seconds, not milliseconds"),
        ("tail s --from 2027-02-30", "ISO 8601"),
        ("tail s --until now", "at or before the start"),
        ("tail s --from 5m --until 10m", "at or before --from"),
        ("consume s --group g --from 2027-01-01 --until 2027-01-01T01:00+01:00", "at or before --from"),
        ("tail s --count 0", "whole number from 1"),
        ("tail s --max-buffer 3parsecs", "such as 65536"),
        ("tail s --format jsno", "did you mean json?"),
        ("tail s --format '{partiton_key}'", "did you mean partition_key?"),
        (r"tail s --delimiter '\q'", "unknown escape"),
        ("tail s --decompress zip", "use one of zstd, gzip, lz-utf8"),
        ("consume s --group g --to d --exec cat", "not both"),
        ("consume s --group g --store redis:x", "sqlite:PATH"),
        ("consume s --group g --batch-wait 5", "with its unit"),
        ("consume s --group g --to gs://bucket", "neither a directory nor"),
        ("produce s --key a --key-field b", "not both"),
        ("serve --tls-cert c.pem", "go together"),
    ],
)
def test_wrong_usage_exits_2_and_says_what_to_do(line, message):
    result = weir(*shlex.split(line), status=2)
    assert message in result.stderr
    assert result.stdout == ""


def test_bash_completes_commands_options_and_values():
    def complete(*words):
        script = f"""source <({WEIR} completion bash); COMP_WORDS=(weir "$@"); COMP_CWORD=$#
            _weir {WEIR} "${{@: -1}}"; echo "${{COMPREPLY[@]}}" """
        return harness.run("bash", "-c", script, "bash", *words).stdout.split()

    assert complete("gr") == ["group"]
    assert complete("group", "re") == ["reset"]
    assert complete("consume", "orders", "--dead") == ["--dead-letter"]
    assert complete("consume", "orders", "--on-error", "") == ["retry", "stop"]


def test_colour_shows_only_on_a_terminal_without_no_color():
    assert "\x1b[31merror" in on_terminal("tail")[1]
    assert "\x1b" not in on_terminal("tail", NO_COLOR="1")[1]
    assert "\x1b" not in weir("tail", status=2).stderr


def test_the_commands_that_serve_prints_work_with_no_aws_settings(tmp_path):
    bare = {"PATH": f"{WEIR.parent}:{os.defpath}", "HOME": str(tmp_path), "AWS_EC2_METADATA_DISABLED": "true"}
    with harness.server(WEIR, "serve", "--port", 0, stderr=subprocess.PIPE, env=bare) as server:
        script = wait_for_line(server.process.stderr, "export")
        assert server.url in script
        while "consume" not in script:
            script += server.process.stderr.readline()
        script = f"{script.rstrip()} --until now"
        assert harness.run("sh", "-ec", script, env=bare, cwd=tmp_path).stdout == "hello\nhello\n"

        refused = weir("consume", "orders", "--group", "billing", "--endpoint", server.url, status=1)
        assert "--store sqlite:PATH" in refused.stderr
        assert "in use" in weir("serve", "--port", server.url.split(":")[-1], status=1).stderr
        server.process.send_signal(signal.SIGTERM)
        assert server.process.wait(60) == 0


def test_demo_verifies_its_run_and_leaves_nothing(tmp_path):
    output = weir("demo", env=os.environ | {"TMPDIR": str(tmp_path)}).stdout
    assert "\x1b" not in output
    assert "└─ shardId-000000000005" in output
    verdict = output.split("Verified:")[1]
    assert all(
        text in verdict for text in (", 0 lost", " 0 repeated", " 0 out of order", " 0 delivered again")
    )
    assert list(tmp_path.iterdir()) == []


def test_a_start_that_cannot_work_names_its_cause(serve):
    consume = ("consume", "orders", "--group", "billing")
    assert "not found" in harness.weir(*consume, "--endpoint", serve, status=1).stderr
    assert "cannot connect" in harness.weir(*consume, "--endpoint", "http://127.0.0.1:1", status=1).stderr
    no_settings = {"AWS_EC2_METADATA_DISABLED": "true", "AWS_CONFIG_FILE": "/dev/null"}
    assert "no AWS region" in harness.weir(*consume, env=no_settings, status=1).stderr
