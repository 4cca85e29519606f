// An HTTP proxy that sends every CONNECT to one port on 127.0.0.1. It prints its URL.
const http = require('node:http');
const net = require('node:net');

const proxy = http.createServer().on('connect', (request, client) => {
  const server = net.connect(Number(process.argv[2]), '127.0.0.1', () => {
    client.write('HTTP/1.1 200 OK\r\n\r\n');
    client.pipe(server).pipe(client);
  });
  client.on('error', () => server.destroy());
  server.on('error', () => client.destroy());
});
proxy.listen(0, '127.0.0.1', () => console.log(`http://127.0.0.1:${proxy.address().port}`));
