// A receiver that verifies each delivery and acts once per event.
// SECRET=… PORT=8080 node receiver.mjs
import { appendFileSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { SignatureError, verifySignature } from 'zenith-bus/verify';

// Here, acting is appending a line. In a real receiver, make the change and record the event in one transaction.
const LEDGER = 'applied.log';
const applied = new Set(readFileSync(LEDGER, { encoding: 'utf8', flag: 'a+' }).split('\n'));

function applyOnce(event) {
  const key = JSON.stringify([event.tenantId, event.eventId]);
  if (applied.has(key)) return console.log(`duplicate ${event.eventId}`);
  appendFileSync(LEDGER, `${key}\n`, { flush: true });
  applied.add(key);
  console.log(`applied ${event.eventId}`);
}

const server = createServer(async (request, response) => {
  try {
    const event = verifySignature({
      body: await buffer(request),
      header: request.headers['x-zenith-signature'],
      secret: process.env.SECRET,
    });
    if (!event.test) applyOnce(event);
    response.writeHead(204).end();
  } catch (error) {
    // A 4xx tells the bus that nothing was done. A 500 tells it that we cannot say.
    response.writeHead(error instanceof SignatureError ? 401 : 500).end(error.message);
  }
});
server.listen(process.env.PORT ?? 8080, '127.0.0.1', () =>
  console.log(`listening on http://127.0.0.1:${server.address().port}`),
);
