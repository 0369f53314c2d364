// The ceiling: what this machine can sign and send when nothing is stored.
import { deliveriesOf, inFlight, post, servePublish } from './common.js';

const waiting = [];
let next = 0;
let sending = 0;

async function send() {
  sending += 1;
  while (next < waiting.length) await post(waiting[next++]);
  sending -= 1;
}

servePublish((events) => {
  for (const event of events) waiting.push(...deliveriesOf(event));
  while (sending < inFlight && next < waiting.length) void send();
});
