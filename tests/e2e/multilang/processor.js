// A processor on AWS's Node library. Usage: node processor.js DIRECTORY
// It logs each call to DIRECTORY/SHARD as a line of JSON.
const fs = require('fs');
const path = require('path');
const kcl = require('aws-kcl');

let shard;
const log = (call, details) =>
  fs.appendFileSync(
    path.join(process.argv[2], shard),
    JSON.stringify({ call, pid: process.pid, time: Date.now() / 1000, ...details }) + '\n',
  );

const checkpoint = (checkpointer, sequenceNumber, done) =>
  checkpointer.checkpoint(sequenceNumber, (error) => {
    log('checkpoint', { error });
    done();
  });

const lastCall = (call) => (given, done) => {
  log(call);
  checkpoint(given.checkpointer, null, done);
};

kcl({
  initialize(given, done) {
    shard = given.shardId;
    log('initialize', { at: [given.sequenceNumber, given.subSequenceNumber] });
    done();
  },
  processRecords({ records, checkpointer }, done) {
    for (const { data, partitionKey, approximateArrivalTimestamp } of records) {
      const text = Buffer.from(data, 'base64').toString('latin1');
      log('record', { data: text, key: partitionKey, arrival: approximateArrivalTimestamp });
    }
    checkpoint(checkpointer, records.at(-1).sequenceNumber, done);
  },
  shardEnded: lastCall('shardEnded'),
  shutdownRequested: lastCall('shutdownRequested'),
  leaseLost(given, done) {
    log('leaseLost');
    done();
  },
}).run();
