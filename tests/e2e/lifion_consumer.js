// Usage: node lifion_consumer.js KINESIS_URL DYNAMODB_URL NAME
// Polls stream NAME with lifion-kinesis as group NAME, with its state in table NAME-lifion, and prints each record.
const Kinesis = require('lifion-kinesis');

const [endpoint, dynamodb, name] = process.argv.slice(2);
const client = new Kinesis({
  endpoint,
  streamName: name,
  consumerGroup: name,
  createStreamIfNeeded: false,
  initialPositionInStream: 'TRIM_HORIZON',
  useEnhancedFanOut: false, // Its fan-out ignores the endpoint.
  dynamoDb: { endpoint: dynamodb, tableName: `${name}-lifion` },
  s3: { endpoint },
});
client.on('data', ({ records }) => records.forEach(({ data }) => console.log(data.n)));
client.startConsumer();
