// Usage: node stalled_subscriber.js URL CONSUMER_ARN
// Subscribes over bare HTTP/2 and reads nothing, asks on the same connection how many records the server has
// sent, and then reads to the end. Prints that count before and after.
const { once } = require('events');
const { json } = require('stream/consumers');

const session = require('http2').connect(process.argv[2]);
const sentRecords = async () => (await json(session.request({ ':path': '/_weir/counts' }))).SubscribeToShard.records;

async function main() {
  await once(session, 'connect');
  session.setLocalWindowSize(1 << 24);
  const events = session.request({ ':method': 'POST', 'x-amz-target': 'Kinesis_20131202.SubscribeToShard' });
  events.end(JSON.stringify({
    ConsumerARN: process.argv[3], ShardId: 'shardId-000000000000', StartingPosition: { Type: 'TRIM_HORIZON' },
  }));
  await once(events, 'response');
  for (let i = 0; i < 50; i++) await sentRecords();
  const stalled = await sentRecords();
  await once(events.resume(), 'end');
  console.log(JSON.stringify([stalled, await sentRecords()]));
  session.close();
}

main();
