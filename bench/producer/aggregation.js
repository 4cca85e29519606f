// Usage: node aggregation.js RECORD_BYTES RECORDS
// The work of aggregation.cpp, done by aws-kinesis-agg. It is given buffers, which spares it base64 on the way in.
const { RecordAggregator, deaggregate } = require('aws-kinesis-agg');

const [size, count] = process.argv.slice(2).map(Number);
const PASSES = 5;

function secondsPerPass(pass) {
  pass();
  const start = process.cpuUsage();
  for (let i = 1; i < PASSES; i += 1) pass();
  const { user, system } = process.cpuUsage(start);
  return (user + system) / 1e6 / (PASSES - 1);
}

function check(error) {
  if (error) throw error;
}

const records = Array.from({ length: count }, (_, i) => ({
  partitionKey: `key-${i % 1000}`,
  data: Buffer.alloc(size, 97 + (i % 26)),
}));

const aggregates = [];
let warmingUp = true;
const aggregate = secondsPerPass(() => {
  new RecordAggregator().aggregateRecords(records, true, (error, packed) => {
    check(error);
    if (warmingUp) aggregates.push(packed);
  });
  warmingUp = false;
});

let bytes;
const unpack = secondsPerPass(() => {
  bytes = 0;
  const touch = (error, record) => {
    bytes += Buffer.byteLength(record.data, 'base64');
  };
  aggregates.forEach((packed) => deaggregate(packed, true, touch, check));
});

console.log(JSON.stringify({ aggregate, unpack, bytes }));
