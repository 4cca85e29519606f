// Usage: node aws_kinesis_agg.js pack|unpack
// Runs aws-kinesis-agg on the JSON array of {partitionKey, explicitHashKey, data as base64} on stdin.
const fs = require('fs');
const { RecordAggregator, deaggregate } = require('aws-kinesis-agg');

const input = JSON.parse(fs.readFileSync(0, 'utf8'));
const output = [];

function check(error) {
  if (error) throw error;
}

if (process.argv[2] === 'pack') {
  const records = input.map((record) => ({ ...record, data: Buffer.from(record.data, 'base64') }));
  new RecordAggregator().aggregateRecords(records, true, (error, { partitionKey, data }) => {
    check(error);
    output.push({ partitionKey, data: data.toString('base64') });
  });
} else {
  input.forEach((stored) => deaggregate(stored, true, (error, record) => output.push(record), check));
}
console.log(JSON.stringify(output));
