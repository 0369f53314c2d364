import { createServer, type IncomingMessage, type Server } from 'node:http';
import { text } from 'node:stream/consumers';
import { messageOf } from '../base/errors.ts';
import { verifySignature, type WorkflowEvent } from '../verify.ts';
import { printable } from './printable.ts';

export interface Arrival {
  event: WorkflowEvent;
  body: string;
  request: IncomingMessage;
}

/** A receiver that verifies each delivery. `answer` gives the status to reply with. */
export function verifyingReceiver(secret: string, answer: (arrival: Arrival) => number): Server {
  return createServer(async (request, response) => {
    if (request.method !== 'POST') return response.end();
    try {
      const body = await text(request);
      const event = verifySignature({ body, header: request.headers['x-zenith-signature'], secret });
      response.writeHead(answer({ event, body, request })).end();
    } catch (error) {
      console.log(`✗ refused: ${messageOf(error)}`);
      response.writeHead(401).end(messageOf(error));
    }
  });
}

export function describeArrival({ event }: Arrival): string {
  const about = event.instance?.title ?? `instance ${event.instanceId}`;
  return printable(`✓ signature verified  ${event.type.padEnd(18)} ${event.eventId}  ${about}`);
}
