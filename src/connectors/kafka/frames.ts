// Kafka's framing on one socket: a request, then its answer, each after its length.

import type { Socket } from 'node:net';
import { MIB } from '../../base/memory.ts';
import { SendError } from '../../outbound/outcome.ts';

const LENGTH_BYTES = 4;
/** The largest answer describes one topic, and this holds some 20,000 partitions. */
const MAX_ANSWER_BYTES = MIB;

/** Writes a whole request at once, and gives the answer without its length. It never settles if the socket ends. */
export type RoundTrip = (request: Buffer) => Promise<Buffer>;

export function framesOn(socket: Socket): RoundTrip {
  let received = Buffer.alloc(0);
  let onAnswer: ((answer: Buffer) => void) | undefined;

  socket.on('data', (chunk: Buffer) => {
    received = Buffer.concat([received, chunk]);
    if (received.length < LENGTH_BYTES) return;
    const end = LENGTH_BYTES + received.readUInt32BE();
    if (!onAnswer || end > MAX_ANSWER_BYTES || received.length > end) {
      socket.destroy(notKafka());
    } else if (received.length === end) {
      onAnswer(received.subarray(LENGTH_BYTES));
      [received, onAnswer] = [Buffer.alloc(0), undefined];
    }
  });

  return (request) =>
    new Promise((resolve) => {
      onAnswer = resolve;
      socket.write(request);
    });
}

export function notKafka(): SendError {
  return new SendError('unreadable_reply', "the answer is not Kafka's. Check the port, and whether it needs tls");
}
