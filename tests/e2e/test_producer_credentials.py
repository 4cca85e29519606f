"""The producer writes on while its credentials expire and the token file behind them rotates."""

import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs
from urllib.request import Request, urlopen

import harness

CREDENTIALS = """<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials>
<AccessKeyId>key</AccessKeyId><SecretAccessKey>secret</SecretAccessKey><SessionToken>{}</SessionToken>
<Expiration>2200-01-01T00:00:00Z</Expiration>
</Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>"""


class Gate(BaseHTTPRequestHandler):
    """As STS, it turns a web token into a session token. As Kinesis, it passes on only the current one."""

    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if "X-Amz-Target" not in self.headers:
            self.reply(200, CREDENTIALS.format(parse_qs(body.decode())["WebIdentityToken"][0]).encode())
        elif self.headers["X-Amz-Security-Token"] != self.server.token:
            self.server.refused.add(self.headers["X-Amz-Security-Token"])
            self.reply(400, b'{"__type":"ExpiredTokenException","message":"The token has expired"}')
        else:
            with urlopen(Request(self.server.kinesis, body, dict(self.headers))) as answer:
                content = answer.read()
            self.server.stored += len(json.loads(content).get("Records", []))
            self.reply(200, content)

    def reply(self, status, content):
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


def test_nothing_is_lost_through_three_expiries(serve, name, tmp_path):
    harness.weir("stream", "create", name, "--endpoint", serve)
    token_file = tmp_path / "token"
    with ThreadingHTTPServer(("127.0.0.1", 0), Gate) as gate:
        gate.kinesis, gate.token, gate.refused, gate.stored = serve, "token-0", set(), 0
        token_file.write_text(gate.token)
        threading.Thread(target=gate.serve_forever, daemon=True).start()
        environment = {key: value for key, value in os.environ.items() if "ACCESS_KEY" not in key} | {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{gate.server_port}",
            "AWS_WEB_IDENTITY_TOKEN_FILE": str(token_file),
            "AWS_ROLE_ARN": "arn:aws:iam::123456789012:role/writer",
        }
        with harness.started(harness.WEIR, "produce", name, "--key", "k", env=environment) as producer:
            for line in range(4):
                if line > 0:
                    gate.token = f"token-{line}"
                    token_file.write_text(gate.token)
                print(line, file=producer.stdin, flush=True)
                harness.eventually(lambda line=line: gate.stored == line + 1)
            producer.stdin.close()
            assert producer.wait(100) == 0
        gate.shutdown()

    assert gate.refused == {"token-0", "token-1", "token-2"}
    assert (
        harness.weir("tail", name, "--endpoint", serve, "--from", "oldest", "--count", 4).stdout
        == "0\n1\n2\n3\n"
    )
