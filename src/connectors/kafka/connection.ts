// Kafka's wire protocol on one socket. The client library only encodes and decodes requests: its own connection would
// bypass the address guard, and would write requests that had waited in its queue.

import type { Socket } from 'node:net';
import type * as Kafka from '@platformatic/kafka';
import { MIB } from '../../base/memory.ts';
import { SendError } from '../../outbound/outcome.ts';

export type KafkaLibrary = typeof Kafka;

export const CLIENT_ID = 'zenith-bus';
/** Each request and each response is preceded by its length. */
const LENGTH_BYTES = 4;
/** The largest response describes one topic, and this size holds about 20,000 partitions. */
const MAX_RESPONSE_BYTES = MIB;

/** Writes a request at once, and returns the response without its length. It never settles if the socket closes. */
type RoundTrip = (request: Buffer) => Promise<Buffer>;

function createRoundTrip(socket: Socket): RoundTrip {
  let received = Buffer.alloc(0);
  let onResponse: ((response: Buffer) => void) | undefined;

  socket.on('data', (chunk: Buffer) => {
    received = Buffer.concat([received, chunk]);
    if (received.length < LENGTH_BYTES) return;
    const end = LENGTH_BYTES + received.readUInt32BE();
    if (!onResponse || end > MAX_RESPONSE_BYTES || received.length > end) {
      socket.destroy(notKafkaError());
    } else if (received.length === end) {
      onResponse(received.subarray(LENGTH_BYTES));
      [received, onResponse] = [Buffer.alloc(0), undefined];
    }
  });

  return (request) =>
    new Promise((resolve) => {
      onResponse = resolve;
      socket.write(request);
    });
}

export function notKafkaError(): SendError {
  return new SendError('unreadable_reply', "the answer is not Kafka's. Check the port, and whether it needs tls");
}

/**
 * The library's reader trusts lengths and counts. A negative length moves it back, and it would then decode the same
 * bytes until memory ran out. This reader only moves forward, and never past the end.
 */
function createForwardReader(kafka: KafkaLibrary, response: Buffer): Kafka.Reader {
  let position = 0;
  return Object.defineProperty(kafka.Reader.from(response), 'position', {
    get: () => position,
    set(next: number) {
      if (!(next >= position && next <= response.length)) throw notKafkaError();
      position = next;
    },
  });
}

/** The library's requests use only a connection's `send`. Here `send` calls `beforeWrite` and then writes at once. */
export function createConnectionFactory(
  kafka: KafkaLibrary,
  socket: Socket,
): (beforeWrite: () => void) => Kafka.Connection {
  const roundTrip = createRoundTrip(socket);
  let lastId = 0;

  return (beforeWrite) => {
    const send: Kafka.Connection['send'] = (
      key,
      version,
      encode,
      decode,
      requestHasTags,
      responseHasTags,
      callback,
    ) => {
      async function ask(): Promise<Awaited<ReturnType<typeof decode>>> {
        lastId = (lastId + 1) % 2 ** 31;
        const writer = kafka.Writer.create().appendInt16(key).appendInt16(version).appendInt32(lastId);
        writer.appendString(CLIENT_ID, false);
        if (requestHasTags) writer.appendTaggedFields();
        const request = writer.appendFrom(encode()).prependLength().buffer;
        beforeWrite();

        const reader = createForwardReader(kafka, await roundTrip(request));
        if (reader.readInt32() !== lastId) throw notKafkaError();
        if (responseHasTags) reader.readTaggedFields();
        return await decode(lastId, key, version, reader);
      }
      // The library's callback for SCRAM throws on a malformed response.
      ask()
        .then((response) => callback(null, response), callback)
        .catch((error) => socket.destroy(error));
    };
    return { send } as Kafka.Connection;
  };
}
