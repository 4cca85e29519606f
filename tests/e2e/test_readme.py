"""Runs the README's commands as they are written, with no AWS settings."""

import os
import re

import harness


def test_the_first_commands_work_together(tmp_path):
    blocks = re.findall(r"```sh\n(.*?)```", (harness.ROOT / "README.md").read_text(), re.DOTALL)
    [[serve, *commands]] = [block.splitlines() for block in blocks if "weir serve" in block]
    (tmp_path / "build").symlink_to(harness.BUILD)
    environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "AWS_EC2_METADATA_DISABLED": "true"}

    # Only the port differs, as the default one may be taken.
    with harness.server(
        *serve.removesuffix("&").split(), "--port", 0, cwd=tmp_path, env=environment
    ) as server:
        script = "\n".join(commands).replace("http://127.0.0.1:4567", server.url)
        assert server.url in script
        assert harness.run("sh", "-ec", script, cwd=tmp_path, env=environment).stdout == "first\nsecond\n" * 2
