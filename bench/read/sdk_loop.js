// A bare GetRecords loop on the AWS SDK for JavaScript.
const { Kinesis } = require('@aws-sdk/client-kinesis');
const { NodeHttpHandler } = require('@smithy/node-http-handler');
const { mark, serve } = require('../support/jobs');

// HTTP/1.1 is cheaper than this client's default of HTTP/2.
const client = new Kinesis({ endpoint: process.env.AWS_ENDPOINT_URL_KINESIS, requestHandler: new NodeHttpHandler() });

async function readShard(StreamName, ShardId, tally) {
  let { ShardIterator } = await client.getShardIterator({ StreamName, ShardId, ShardIteratorType: 'TRIM_HORIZON' });
  for (;;) {
    const page = await client.getRecords({ ShardIterator, Limit: 10000 });
    for (const { Data: data } of page.Records) {
      tally.count += 1;
      tally.checksum += data.length + data[0] + data[data.length >> 1] + data[data.length - 1];
    }
    if (page.Records.length === 0 || page.MillisBehindLatest === 0) return;
    ShardIterator = page.NextShardIterator;
  }
}

serve(async (job) => {
  const { Shards } = await client.listShards({ StreamName: job.stream });
  await mark('ready');
  const tally = { count: 0, checksum: 0 };
  await Promise.all(Shards.map((shard) => readShard(job.stream, shard.ShardId, tally)));
  await mark(`done ${tally.count} ${tally.checksum}`);
});
