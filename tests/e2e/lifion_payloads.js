// Usage: node lifion_payloads.js write|read OPTIONS_AS_JSON
// Writes the JSON array on stdin with lifion-kinesis, or polls the stream and prints each record.
const fs = require('fs');
const Kinesis = require('lifion-kinesis');

const client = new Kinesis({
  ...JSON.parse(process.argv[3]),
  createStreamIfNeeded: false,
  initialPositionInStream: 'TRIM_HORIZON',
  useEnhancedFanOut: false, // Its fan-out ignores the endpoint.
  logger: { error: console.error, warn: console.error },
});

async function write() {
  for (const data of JSON.parse(fs.readFileSync(0, 'utf8'))) await client.putRecord({ data, partitionKey: 'k' });
}

if (process.argv[2] === 'write') {
  write();
} else {
  client.on('data', ({ records }) => records.forEach((record) => console.log(JSON.stringify(record))));
  client.startConsumer();
}
