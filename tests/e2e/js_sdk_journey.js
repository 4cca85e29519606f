// Usage: node js_sdk_journey.js URL
// Takes a stream through its life with AWS's JavaScript SDK, which speaks HTTP/2. Prints what it saw as JSON.
const { Kinesis, waitUntilStreamExists } = require('@aws-sdk/client-kinesis');

const kinesis = new Kinesis({ endpoint: process.argv[2] });
const StreamName = 'journey';
const ShardId = 'shardId-000000000000';
const sent = Array.from({ length: 300 }, (_, i) => Buffer.alloc(i * 40, i));
const isSent = (records) => records.length === sent.length && records.every((r, i) => sent[i].equals(r.Data));

async function listShards() {
  const ids = [];
  for (let request = { StreamName }; request; ) {
    const { Shards, NextToken } = await kinesis.listShards({ ...request, MaxResults: 1 });
    ids.push(...Shards.map((shard) => shard.ShardId));
    request = NextToken && { NextToken };
  }
  return ids;
}

async function poll(Timestamp) {
  const records = [];
  let { ShardIterator } = await kinesis.getShardIterator({
    StreamName, ShardId, ShardIteratorType: 'AT_TIMESTAMP', Timestamp,
  });
  while (ShardIterator) {
    const page = await kinesis.getRecords({ ShardIterator, Limit: 70 });
    records.push(...page.Records);
    ShardIterator = page.NextShardIterator;
  }
  return records;
}

async function main() {
  await kinesis.createStream({ StreamName, ShardCount: 1 });
  await waitUntilStreamExists({ client: kinesis, maxWaitTime: 60 }, { StreamName });
  const { StreamARN } = (await kinesis.describeStreamSummary({ StreamName })).StreamDescriptionSummary;
  const { ConsumerARN } = (await kinesis.registerStreamConsumer({ StreamARN, ConsumerName: 'c' })).Consumer;
  const start = new Date();
  const { EventStream } = await kinesis.subscribeToShard({ ConsumerARN, ShardId, StartingPosition: { Type: 'LATEST' } });

  await kinesis.putRecords({ StreamARN, Records: sent.map((Data, i) => ({ Data, PartitionKey: `clé-${i}` })) });
  await kinesis.splitShard({ StreamName, ShardToSplit: ShardId, NewStartingHashKey: '1000' });
  const events = [];
  for await (const event of EventStream) events.push(event.SubscribeToShardEvent);
  const polled = await poll(start);
  console.log(JSON.stringify({
    shards: await listShards(),
    polled: isSent(polled),
    key: polled[1].PartitionKey,
    timely: polled[0].ApproximateArrivalTimestamp >= start && polled[0].ApproximateArrivalTimestamp <= new Date(),
    subscribed: isSent(events.flatMap((event) => event.Records)),
    continuation: events.at(-1).ContinuationSequenceNumber ?? null,
    children: events.at(-1).ChildShards.map((child) => child.ShardId),
    missing: await kinesis.describeStreamSummary({ StreamName: 'none' }).catch((error) => error.name),
  }));
}

main();
