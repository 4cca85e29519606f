// Usage: node mock_server.js http1|http2|proxy LOG SCRIPT [CERTIFICATE KEY]
// Serves on 127.0.0.1 until stdin closes. It appends each request to LOG as JSON, then runs SCRIPT on it, which
// sees `request` (as logged), `response`, `count` (1 for the first request), `reply`, `fault` and `state`.
const fs = require('fs');
const http = require('http');
const http2 = require('http2');
const https = require('https');
const net = require('net');

const [mode, log, script, certificate, key] = process.argv.slice(2);
const tls = certificate && { cert: fs.readFileSync(certificate), key: fs.readFileSync(key) };
const run = mode !== 'proxy' && new Function('request', 'response', 'count', 'reply', 'fault', 'state', script);
const state = {};
let count = 0;

function record(incoming, body = '') {
  const { method, url, headers, httpVersion, socket } = incoming;
  const request = { method, url, headers, body, version: httpVersion, port: socket.remotePort };
  fs.appendFileSync(log, `${JSON.stringify(request)}\n`);
  return request;
}

function serve(incoming, response) {
  const parts = [];
  incoming.on('data', (part) => parts.push(part)).on('error', () => {});
  incoming.on('end', () => {
    const reply = (body, status = 200) => {
      response.statusCode = status;
      response.end(typeof body === 'string' ? body : JSON.stringify(body));
    };
    const fault = (type, status = 400) => reply({ __type: `${type}Exception`, message: 'as scripted' }, status);
    run(record(incoming, Buffer.concat(parts).toString()), response, ++count, reply, fault, state);
  });
}

// In this mode SCRIPT is the login that the proxy asks for. It reaches nothing but loopback.
function proxy() {
  const admits = (incoming) => record(incoming).headers['proxy-authorization'] === `Basic ${btoa(script)}`;
  const server = http.createServer((incoming, response) => {
    if (!admits(incoming)) return response.writeHead(407).end();
    const { port, pathname } = new URL(incoming.url);
    const options = { host: '127.0.0.1', port, path: pathname, method: incoming.method, headers: incoming.headers };
    incoming.pipe(http.request(options, (answer) => answer.pipe(response.writeHead(answer.statusCode, answer.headers))));
  });
  return server.on('connect', (incoming, client) => {
    client.on('error', () => {});
    if (!admits(incoming)) return client.end('HTTP/1.1 407 Login needed\r\nContent-Length: 0\r\n\r\n');
    const origin = net.connect(incoming.url.split(':').pop(), '127.0.0.1', () => {
      client.write('HTTP/1.1 200 OK\r\n\r\n');
      client.pipe(origin).pipe(client);
    });
    origin.on('error', () => client.destroy());
  });
}

const settings = { maxConcurrentStreams: 3 };
const servers = {
  proxy,
  http1: () => (tls ? https.createServer(tls, serve) : http.createServer(serve)),
  http2: () =>
    tls ? http2.createSecureServer({ ...tls, settings, allowHTTP1: true }, serve) : http2.createServer({ settings }, serve),
};
const server = servers[mode]();
server.keepAliveTimeout = 0;
server.listen(0, '127.0.0.1', () => console.log(`${tls ? 'https' : 'http'}://127.0.0.1:${server.address().port}`));
process.stdin.on('end', () => process.exit(0)).resume();
