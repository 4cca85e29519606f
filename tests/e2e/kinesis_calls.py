"""Steps on a stream through boto3, shared by the tests of the local server and the contract suite."""

import time
from contextlib import contextmanager

import harness
import pytest
from botocore.config import Config
from botocore.exceptions import ClientError

FIRST = "shardId-000000000000"
MIDDLE = str(2**127)
# Each request goes out once and as written, so that the server's own answer shows.
BARE = Config(retries={"total_max_attempts": 1}, parameter_validation=False)


@contextmanager
def refused(code, match=None):
    with pytest.raises(ClientError, match=match) as caught:
        yield
    assert caught.value.response["Error"]["Code"] == code


class Stream:
    def __init__(self, client, name, pause=0, **settings):
        self.client, self.name, self.pause = client, name, pause
        client.create_stream(StreamName=name, **settings)
        self.arn = self.settle()["StreamARN"]

    def __getattr__(self, operation):
        """Any operation that takes a StreamName."""
        return lambda **members: getattr(self.client, operation)(StreamName=self.name, **members)

    def summary(self):
        time.sleep(self.pause)
        return self.describe_stream_summary()["StreamDescriptionSummary"]

    def settle(self):
        harness.eventually(lambda: self.summary()["StreamStatus"] == "ACTIVE", 200)
        return self.summary()

    def put(self, *payloads, key="k"):
        return self.put_records(Records=[{"Data": data, "PartitionKey": key} for data in payloads])["Records"]

    def iterator(self, kind="TRIM_HORIZON", shard=FIRST, **position):
        return self.get_shard_iterator(ShardId=shard, ShardIteratorType=kind, **position)["ShardIterator"]

    def pages(self, iterator, limit=10_000):
        """Up to the tip or the end of the shard."""
        for _ in range(200):
            time.sleep(self.pause)
            page = self.client.get_records(ShardIterator=iterator, Limit=limit)
            yield page
            iterator = page.get("NextShardIterator")
            if not iterator or not (page["Records"] or page["MillisBehindLatest"]):
                return
        raise AssertionError("the shard has neither a tip nor an end")

    def read(self, iterator=None, limit=10_000):
        return [r["Data"] for page in self.pages(iterator or self.iterator(), limit) for r in page["Records"]]

    def shard_ids(self, size=1000, **members):
        pages = [self.list_shards(MaxResults=size, **members)]
        while token := pages[-1].get("NextToken"):
            pages.append(self.client.list_shards(NextToken=token, MaxResults=size))
        assert all(len(page["Shards"]) <= size for page in pages)
        return [int(shard["ShardId"][-12:]) for page in pages for shard in page["Shards"]]

    def split(self, shard=FIRST, at=MIDDLE):
        self.split_shard(ShardToSplit=shard, NewStartingHashKey=at)
        self.settle()

    def register(self, name="c"):
        arn = self.client.register_stream_consumer(StreamARN=self.arn, ConsumerName=name)["Consumer"][
            "ConsumerARN"
        ]

        def status():
            time.sleep(self.pause)
            return self.client.describe_stream_consumer(ConsumerARN=arn)["ConsumerDescription"][
                "ConsumerStatus"
            ]

        harness.eventually(lambda: status() == "ACTIVE")
        return arn

    def subscribe(self, consumer, kind="TRIM_HORIZON", **position):
        reply = self.client.subscribe_to_shard(
            ConsumerARN=consumer, ShardId=FIRST, StartingPosition={"Type": kind, **position}
        )
        return (event["SubscribeToShardEvent"] for event in reply["EventStream"])


def payloads(*events):
    return [record["Data"] for event in events for record in event["Records"]]
