// A server may send `100 Continue` unasked (RFC 9110, 15.2), and undici ends the connection when it sees one.
import type { Socket } from 'node:net';

const MAX_HEAD_BYTES = 16 * 1024;
const STATUS_END = 'HTTP/1.1 100'.length;
const INTERIM = /^HTTP\/1\.\d 1(?!01)\d\d/;
const NOTHING = Buffer.alloc(0);

/** Takes 1xx answers out of what undici reads. Requests are not pipelined, so an answer begins after each write. */
export function skipInterimAnswers(socket: Socket): Socket {
  const [read, write] = [socket.read.bind(socket), socket.write.bind(socket)];
  /** What has come of an answer that may yet be an interim one. Undefined once the final one has begun. */
  let head: Buffer | undefined;

  socket.write = ((...written: Parameters<typeof write>) => {
    head ??= NOTHING;
    return write(...written);
  }) as typeof write;

  socket.read = (size) => {
    for (;;) {
      const chunk: Buffer | null = read(size);
      if (!head || !chunk) return chunk;
      const rest = withoutInterim(head.length > 0 ? Buffer.concat([head, chunk]) : chunk);
      const isUndecided = rest.length < STATUS_END || (isInterim(rest) && rest.length < MAX_HEAD_BYTES);
      head = isUndecided ? rest : undefined;
      if (!isUndecided) return rest;
    }
  };
  return socket;
}

function isInterim(bytes: Buffer): boolean {
  return INTERIM.test(bytes.toString('latin1', 0, STATUS_END));
}

function withoutInterim(bytes: Buffer): Buffer {
  let rest = bytes;
  while (isInterim(rest) && rest.includes('\r\n\r\n')) rest = rest.subarray(rest.indexOf('\r\n\r\n') + 4);
  return rest;
}
