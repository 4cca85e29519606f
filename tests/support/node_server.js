// Usage: node node_server.js kinesalite|dynalite|kinesis-local
// Starts a third-party server on 127.0.0.1, prints its URL, and exits when stdin closes.
const net = require('net');
const path = require('path');

const announce = (server) => console.log(`http://127.0.0.1:${server.address().port}`);
const start = (server) => server.listen(0, '127.0.0.1', () => announce(server));

function startKinesisLocal() {
  // It has no option for its address and cannot report a free port, so its listeners are redirected.
  const plainPort = 4568;
  const listen = net.Server.prototype.listen;
  net.Server.prototype.listen = function (first, ...rest) {
    if (Number(first.port ?? first) === plainPort) this.once('listening', () => announce(this));
    return listen.call(this, 0, '127.0.0.1', ...rest.filter((argument) => typeof argument === 'function'));
  };
  const main = require.resolve('kinesis-local/main.js');
  Object.assign(process.env, {
    KINESIS_MOCK_PLAIN_PORT: plainPort,
    KINESIS_MOCK_CERT_PATH: path.join(path.dirname(main), 'server.json'),
    SHARD_LIMIT: 1000,
    LOG_LEVEL: 'ERROR',
  });
  require(main);
}

const servers = {
  kinesalite: () =>
    start(require('kinesalite')({ shardLimit: 1000, createStreamMs: 50, updateStreamMs: 50, deleteStreamMs: 50 })),
  dynalite: () => start(require('dynalite')({ createTableMs: 100, deleteTableMs: 100, updateTableMs: 100 })),
  'kinesis-local': startKinesisLocal,
};

// dynalite rethrows the error of a client that is killed in mid-request.
process.on('uncaughtException', (error) => {
  if (error.code !== 'ECONNRESET') throw error;
});

servers[process.argv[2]]();
process.stdin.on('end', () => process.exit(0)).resume();
