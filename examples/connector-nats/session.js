// As much of the NATS protocol as one publish at a time needs. The official client opens its own sockets, which would
// pass by the address guard.
import { EventEmitter, once } from 'node:events';
import { delivered, failure, SendError } from 'zenith-bus/connector';

/** Emits `INFO`, `PONG`, and `MSG` with a message's headers and body. It answers the server's pings. */
function readFrames(socket) {
  const frames = new EventEmitter();
  let unread = Buffer.alloc(0);
  socket.on('data', (chunk) => {
    unread = Buffer.concat([unread, chunk]);
    for (let end = unread.indexOf('\r\n'); end >= 0; end = unread.indexOf('\r\n')) {
      const [verb, ...words] = unread.toString('utf8', 0, end).trim().split(' ');
      const hasContent = verb === 'MSG' || verb === 'HMSG';
      const next = end + 2 + (hasContent ? Number(words.at(-1)) + 2 : 0);
      if (!(next <= unread.length)) break;
      const bodyAt = end + 2 + (verb === 'HMSG' ? Number(words.at(-2)) : 0);
      const content = {
        headers: unread.toString('utf8', end + 2, bodyAt),
        body: unread.toString('utf8', bodyAt, next),
      };
      unread = unread.subarray(next);
      if (verb === 'PING') socket.write('PONG\r\n');
      else if (verb === '-ERR') socket.destroy(new SendError('nats_error', words.join(' ')));
      else if (hasContent) frames.emit('MSG', content);
      else if (verb === 'INFO' || verb === 'PONG') frames.emit(verb, words.join(' '));
    }
    if (unread.length > 65_536) socket.destroy(new SendError('nats_error', 'the answer is not of NATS'));
  });
  return frames;
}

export async function signIn(socket, token) {
  const frames = readFrames(socket);
  const maxBytes = JSON.parse((await once(frames, 'INFO'))[0]).max_payload;
  const inbox = `_INBOX.${crypto.randomUUID()}`;
  const options = { verbose: false, protocol: 1, headers: true, no_responders: true, auth_token: token };
  socket.write(`CONNECT ${JSON.stringify(options)}\r\nSUB ${inbox} 1\r\n`);

  async function check() {
    socket.write('PING\r\n');
    await once(frames, 'PONG');
    return delivered();
  }

  async function publish({ name, headers, body }, start) {
    const lines = Object.entries(headers).map(([header, value]) => `${header}: ${value}\r\n`);
    const head = Buffer.from(`NATS/1.0\r\n${lines.join('')}\r\n`);
    const content = Buffer.concat([head, Buffer.from(body)]);
    if (content.length > maxBytes)
      return failure('permanent', 'too_large', `Not sent: the server takes at most ${maxBytes} bytes`);
    start();
    socket.write(
      Buffer.concat([
        Buffer.from(`HPUB ${name} ${inbox} ${head.length} ${content.length}\r\n`),
        content,
        Buffer.from('\r\n'),
      ]),
    );
    return judge((await once(frames, 'MSG'))[0]);
  }

  await check();
  return { check, publish };
}

/** Only a stream's own answer says what became of the message. */
function judge({ headers, body }) {
  if (headers.startsWith('NATS/1.0 503')) return failure('refused', 'nats_no_stream', 'No stream takes this subject');
  const { error, stream } = JSON.parse(body);
  if (error) return failure('refused', `nats_${error.err_code}`, `The stream refused it: ${error.description}`);
  return stream ? delivered() : failure('unknown', 'unreadable_reply', 'Sent, but the answer was not from a stream');
}
