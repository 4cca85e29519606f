"""A producer and a consumer go on while their credentials expire and the token file behind them rotates."""

import os
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.error import HTTPError
from urllib.parse import parse_qs
from urllib.request import Request, urlopen

import harness
import pytest

ROLE = "arn:aws:iam::123456789012:role/"
CREDENTIALS = """<{action}Response><{action}Result><Credentials>
<AccessKeyId>key</AccessKeyId><SecretAccessKey>secret</SecretAccessKey><SessionToken>{session}</SessionToken>
<Expiration>2200-01-01T00:00:00Z</Expiration>
</Credentials></{action}Result></{action}Response>"""
STS_EXPIRED = (
    "<ErrorResponse><Error><Code>ExpiredToken</Code><Message>Expired</Message></Error></ErrorResponse>"
)


class Gate(BaseHTTPRequestHandler):
    """As STS, it issues session tokens "ROLE:WEB_TOKEN". It passes other calls on if theirs is current."""

    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        session = self.headers.get("X-Amz-Security-Token", "")
        service = self.headers.get("X-Amz-Target", "").partition("_")[0]
        if not service:
            self.assume_role({key: values[0] for key, values in parse_qs(body.decode()).items()}, session)
        elif not session.endswith(self.server.token):
            self.server.refused[service].add(session)
            self.reply(400, b'{"__type":"ExpiredTokenException","message":"The token has expired"}')
        else:
            self.forward(self.server.backends[service], body)
            self.server.accepted[service].add(session)

    def assume_role(self, form, session):
        token = form.get("WebIdentityToken", session.partition(":")[2])
        if token != self.server.token:
            self.reply(400, STS_EXPIRED.encode())
        else:
            issued = f"{form['RoleArn'].removeprefix(ROLE)}:{token}"
            self.reply(200, CREDENTIALS.format(action=form["Action"], session=issued).encode())

    def forward(self, url, body):
        try:
            answer = urlopen(Request(url, body, dict(self.headers)))
        except HTTPError as refusal:
            answer = refusal
        with answer:
            self.reply(answer.status, answer.read())

    def reply(self, status, content):
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture
def gate(serve, dynalite):
    with ThreadingHTTPServer(("127.0.0.1", 0), Gate) as server:
        server.backends = {"Kinesis": serve, "DynamoDB": dynalite}
        server.accepted, server.refused = defaultdict(set), defaultdict(set)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_nothing_is_lost_through_three_expiries_with_a_role_for_each_service(serve, gate, name, tmp_path):
    harness.weir("stream", "create", name, "--endpoint", serve)
    token_file, output = tmp_path / "token", tmp_path / "output"
    tokens = [f"token-{number}" for number in range(4)]

    def rotate(token):
        (tmp_path / "next").write_text(token)
        (tmp_path / "next").replace(token_file)
        gate.token = token

    def has_arrived(token):
        return token in output.read_text() and f"table:{token}" in gate.accepted["DynamoDB"]

    rotate(tokens[0])
    environment = {key: value for key, value in os.environ.items() if "ACCESS_KEY" not in key} | {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{gate.server_port}",
        "AWS_WEB_IDENTITY_TOKEN_FILE": str(token_file),
        "AWS_ROLE_ARN": f"{ROLE}stream",
    }
    # The long lease keeps a busy machine from causing a lapse, and with it a repeat.
    consume = ["consume", name, "--group", name, "--store-role-arn", f"{ROLE}table", "--lease-period", "60s"]
    with (
        output.open("w") as stdout,
        harness.started(harness.WEIR, *consume, "--scan-interval", "200ms", env=environment, stdout=stdout),
        harness.started(harness.WEIR, "produce", name, "--key", "k", env=environment) as producer,
    ):
        for token in tokens:
            rotate(token)
            print(token, file=producer.stdin, flush=True)
            harness.eventually(lambda token=token: has_arrived(token))
        producer.stdin.close()
        assert producer.wait(100) == 0

    assert output.read_text().split() == tokens
    for service, role in (("Kinesis", "stream"), ("DynamoDB", "table")):
        assert gate.accepted[service] == {f"{role}:{token}" for token in tokens}
        assert gate.refused[service] == {f"{role}:{token}" for token in tokens[:-1]}
