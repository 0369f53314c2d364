// Answers that are legal but unusual.
import { once } from 'node:events';
import { createServer } from 'node:net';
import { setImmediate as nextLoopPass } from 'node:timers/promises';
import { brotliCompressSync, deflateSync, gzipSync } from 'node:zlib';
import { expect, it, onTestFinished } from 'vitest';
import { subscribed, useBus } from '../support/bus.js';
import { taskEvent } from '../support/client.js';
import { describeStore } from '../support/needs.js';

const successWhen = 'response.body.code == 0';
const BODY = '{"code":0,"message":"已入账"}';

describeStore('answers', () => {
  const bus = useBus();
  async function recordOf(answer, fields) {
    const { api } = await subscribed(bus, answer, fields);
    await api.publish();
    return (await api.untilRecords())[0];
  }
  const encoded = (encoding, body) => () => ({ headers: { 'Content-Encoding': encoding }, body });

  it.each([
    ['gzip', gzipSync],
    ['deflate', deflateSync],
    ['br', brotliCompressSync],
  ])('are read through %s', async (encoding, compress) => {
    expect(await recordOf(encoded(encoding, compress(BODY)), { successWhen })).toMatchObject({
      status: 'success',
      responseBody: BODY,
    });
  });

  it('keep to the limits of size once they are decompressed', async () => {
    const large = encoded('gzip', gzipSync(BODY + ' '.repeat(50 * 2 ** 20)));
    expect(await recordOf(large)).toMatchObject({
      status: 'success',
      responseBody: expect.stringMatching(/^\{.{4000,4095}$/),
    });
    for (const unreadable of [large, encoded('gzip', gzipSync(BODY).subarray(0, -4))]) {
      expect(await recordOf(unreadable, { successWhen })).toMatchObject({ deadReason: 'unconfirmed' });
    }
  });

  it.each([1, 7, 10_000])('may follow an unasked 100 Continue, in pieces of %i bytes', async (size) => {
    const final = 'HTTP/1.1 100 Continue\r\n\r\n';
    const interim = `${final}HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\nHTTP/1.0 100\r\n\r\n`;
    // The body looks like an interim answer, and is not one.
    const answer = `${interim}HTTP/1.1 200 OK\r\nContent-Length: ${final.length}\r\n\r\n${final}`;
    const server = createServer({ noDelay: true }, (socket) => {
      onTestFinished(() => void socket.destroy());
      socket.on('data', async (bytes) => {
        for (let at = 0; at < answer.length && bytes.includes('eventId'); at += size) {
          socket.write(answer.slice(at, at + size));
          await nextLoopPass();
        }
      });
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void server.close());
    const api = await bus.tenant();
    await api.subscribe(`http://127.0.0.1:${server.address().port}/`, { ordering: 'instance' });
    await api.publish([taskEvent({ instanceId: 1 }), taskEvent({ instanceId: 1 })]);
    const success = { status: 'success', responseBody: final };
    expect(await api.untilRecords({}, 2)).toMatchObject([success, success]);
  });
});
