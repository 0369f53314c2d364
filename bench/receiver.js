// The receiver, in a process of its own. It is asked for a number of arrivals, and answers with when each came.
import { createServer } from 'node:http';
import { now } from './measure.js';

let arrivals = [];
let expected = Number.POSITIVE_INFINITY;

const server = createServer({ keepAliveTimeout: 60_000 }, (request, response) => {
  if (request.url.startsWith('/hang')) return;
  request.resume().on('end', () => {
    if (request.url === '/list') return response.end(JSON.stringify([...Array(9000).keys()]));
    if (request.url === '/refuse') return response.writeHead(400).end();
    response.end();
    if (expected === Number.POSITIVE_INFINITY) return;
    if (arrivals.push([request.headers['x-zenith-event-id'], now()]) === expected) process.send(arrivals);
  });
});

process.on('message', (count) => {
  [arrivals, expected] = [[], count];
  process.send('counting');
});
process.on('disconnect', () => process.exit());
server.listen({ port: 0, host: '127.0.0.1', backlog: 2048 }, () =>
  process.send(`http://127.0.0.1:${server.address().port}`),
);
