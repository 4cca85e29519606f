"""DynamoDB Streams through the command."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import harness

ARN = "arn:aws:dynamodb:us-east-1:123456789012:table/t/stream/2027-01-01T00:00:00.000"
SHARDS = [f"shardId-{number:020}-00000000" for number in range(25)]


def keys_of(output):
    return [json.loads(line)["dynamodb"]["Keys"]["id"]["S"] for line in output.splitlines()]


def test_changes_on_moto_are_tailed_and_consumed_from_a_checkpoint(moto, name, tmp_path):
    dynamodb = harness.boto("dynamodb", moto)
    dynamodb.create_table(
        TableName=name,
        KeySchema=[{"AttributeName": "id", "KeyType": "HASH"}],
        AttributeDefinitions=[{"AttributeName": "id", "AttributeType": "S"}],
        BillingMode="PAY_PER_REQUEST",
        StreamSpecification={"StreamEnabled": True, "StreamViewType": "NEW_IMAGE"},
    )
    for key in "abc":
        dynamodb.put_item(TableName=name, Item={"id": {"S": key}})
    stream = [f"dynamodb:{name}", "--endpoint", moto]
    assert keys_of(harness.weir("tail", *stream, "--from", "oldest", "--count", 3).stdout) == ["a", "b", "c"]

    consume = ["consume", *stream, "--group", "g", "--store", f"sqlite:{tmp_path / 'leases.db'}", "--count"]
    assert keys_of(harness.weir(*consume, 2).stdout) == ["a", "b"]
    assert keys_of(harness.weir(*consume, 1).stdout) == ["c"]


class PagedStream(BaseHTTPRequestHandler):
    """25 shards in pages of 10, each with one change. Only the last five are open."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status, reply = getattr(self, self.headers["X-Amz-Target"].split(".")[1])(request)
        body = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(body)

    def DescribeStream(self, request):
        first = (
            SHARDS.index(request["ExclusiveStartShardId"]) + 1 if "ExclusiveStartShardId" in request else 0
        )
        if first == 10 and not self.server.throttled:
            self.server.throttled = True
            return 400, {"__type": "LimitExceededException", "message": "Rate exceeded"}
        page = SHARDS[first : first + 10]
        closed = {"StartingSequenceNumber": "1", "EndingSequenceNumber": "9" * 21}
        shards = [{"ShardId": id, "SequenceNumberRange": closed if first < 20 else {}} for id in page]
        description = {"StreamArn": ARN, "TableName": "t", "StreamStatus": "ENABLED", "Shards": shards}
        return 200, {
            "StreamDescription": description | {"LastEvaluatedShardId": page[-1] if first < 20 else None}
        }

    def GetShardIterator(self, request):
        return 200, {"ShardIterator": request["ShardId"]}

    def GetRecords(self, request):
        shard = request["ShardIterator"]
        change = {"dynamodb": {"SequenceNumber": "1" * 21, "Keys": {"id": {"S": shard}}}}
        records = [change] if shard in SHARDS else []
        return 200, {"Records": records, "NextShardIterator": None if shard in SHARDS[:20] else "tip"}

    def log_message(self, *_):
        pass


def test_every_shard_is_found_when_a_page_of_the_listing_is_throttled():
    with ThreadingHTTPServer(("127.0.0.1", 0), PagedStream) as server:
        server.throttled = False
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        output = harness.weir(
            "tail", ARN, "--endpoint", url, "--from", "oldest", "--count", 25, timeout=90
        ).stdout
        server.shutdown()
    assert server.throttled
    assert sorted(keys_of(output)) == SHARDS
