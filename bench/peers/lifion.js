// lifion-kinesis, by polling. Its fan-out mode ignores the endpoint and calls AWS, so it must stay off.
const Kinesis = require('lifion-kinesis');
const { mark, serve } = require('../support/jobs');

// It hands over JSON payloads parsed, which is by far its cheapest path. Each is {"text":"..."}.
const OPENING = '{"text":"'.length;
const FRAMING = '{"text":""}'.length;
const BRACES = '{'.charCodeAt(0) + '}'.charCodeAt(0);

serve(async (job) => {
  const consumer = new Kinesis({
    streamName: job.stream,
    consumerGroup: job.group,
    createStreamIfNeeded: false,
    useEnhancedFanOut: false,
    initialPositionInStream: 'TRIM_HORIZON',
    shouldDeaggregate: 'aggregate' in job,
    endpoint: process.env.AWS_ENDPOINT_URL_KINESIS,
    dynamoDb: { endpoint: process.env.AWS_ENDPOINT_URL_DYNAMODB, tableName: 'lifion' },
    s3: { endpoint: process.env.AWS_ENDPOINT_URL },
    ...(job.poll && { pollDelay: Number(job.poll), noRecordsPollDelay: Number(job.poll) }),
  });
  let count = 0;
  let checksum = 0;
  const complete = new Promise((resolve) => {
    consumer.on('data', ({ records }) => {
      for (const { data } of records) {
        const size = data.text.length + FRAMING;
        checksum += size + BRACES + data.text.charCodeAt((size >> 1) - OPENING);
      }
      count += records.length;
      if (count >= Number(job.count)) resolve();
    });
  });
  if (job.do === 'read') await mark('ready');
  const started = consumer.startConsumer();
  await complete;
  await mark(`done ${count} ${checksum}`);
  await started;
  consumer.stopConsumer();
  // A poll that was under way goes on after the stop, and fails once the stream is deleted.
  consumer.on('error', () => {});
});
