// Usage: node write_with_js_sdk.js URL STREAM SHARDS COUNT
// Creates a stream and writes "0", "1", ... with AWS's SDK, three runs of 100 in four packed by aws-kinesis-agg.
// Prints, for each shard, the numbers in the order of the sequence numbers that the server gave them.
const kinesis = require('@aws-sdk/client-kinesis');
const { NodeHttpHandler } = require('@smithy/node-http-handler');
const { RecordAggregator } = require('aws-kinesis-agg');

const [endpoint, StreamName, shards, count] = process.argv.slice(2);
const client = new kinesis.Kinesis({ endpoint, requestHandler: new NodeHttpHandler() });

function* entries() {
  for (let first = 0; first < count; first += 100) {
    const numbers = Array.from({ length: Math.min(100, count - first) }, (_, i) => first + i);
    const records = numbers.map((n) => ({ partitionKey: `key-${n % 997}`, data: Buffer.from(String(n)) }));
    if (first % 400 !== 0) {
      const aggregator = new RecordAggregator();
      records.forEach((record) => aggregator.addUserRecord(record));
      yield { numbers, ...aggregator.build() };
    } else {
      yield* records.map((record, i) => ({ numbers: [numbers[i]], ...record }));
    }
  }
}

async function main() {
  await client.createStream({ StreamName, ShardCount: Number(shards) });
  await kinesis.waitUntilStreamExists({ client, minDelay: 0.1, maxDelay: 0.5, maxWaitTime: 60 }, { StreamName });
  const all = [...entries()];
  for (let first = 0; first < all.length; first += 500) {
    const some = all.slice(first, first + 500);
    const Records = some.map((entry) => ({ Data: entry.data, PartitionKey: entry.partitionKey }));
    const reply = await client.putRecords({ StreamName, Records });
    if (reply.FailedRecordCount) throw new Error('the server refused some records');
    reply.Records.forEach((stored, i) =>
      Object.assign(some[i], { shard: stored.ShardId, sequence: BigInt(stored.SequenceNumber) }),
    );
  }
  const byShard = {};
  for (const entry of all.sort((a, b) => Number(a.sequence - b.sequence))) {
    (byShard[entry.shard] ??= []).push(...entry.numbers);
  }
  console.log(JSON.stringify(byShard));
}

main();
