// Everything outside the bus that a format's fixture names: one HTTP server and one mail server, on loopback.
// The fixture's sealed URLs hold their ports, so these are fixed. Nothing sends before it has taken them.
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { SMTPServer } from 'smtp-server';
import { answerByName } from './populate.js';
import { startServer } from './server.js';
import { until } from './wait.js';

/** Above the ports of `freePort`, and below those that the system hands out. */
export const [HTTP_PORT, SMTP_PORT] = [31_022, 31_023];
export const OUTSIDE = `http://127.0.0.1:${HTTP_PORT}`;

const accepted = (body) => ({ body });
/** By the start of the path. */
const ANSWERS = {
  '/ok': 200,
  '/unknown': 500,
  '/refuse': 400,
  '/confirm': accepted({}),
  '/token': accepted({ access_token: 'access-token', token_type: 'Bearer', expires_in: 600 }),
  '/?': accepted({ Code: 'OK' }),
  '/engine-rest/': accepted([]),
  '/bot': accepted('ok'),
  '/api/chat.': accepted({ ok: true, channel: 'D1', ts: '1.000' }),
  '/open-apis/': accepted({ code: 0, tenant_access_token: 'app-token', expire: 7200, data: { message_id: 'om_1' } }),
  '/cgi-bin/': accepted({ errcode: 0, access_token: 'app-token', expires_in: 7200, response_code: 'sent-1' }),
  '/v1.0/oauth2/': accepted({ accessToken: 'app-token', expireIn: 7200 }),
  '/v1.0/': accepted({ success: true, result: { deliverResults: [{ success: true }] } }),
};

/** Waits for its ports while another run of the tests has them. `answerOthers` is for what `populate` sends. */
export async function startOutside(answerOthers = answerByName) {
  const answer = (request) =>
    Object.entries(ANSWERS).find(([start]) => request.url.startsWith(start))?.[1] ??
    (request.body ? answerOthers(request) : 200);
  const http = await until(() => startServer(answer, { port: HTTP_PORT }), 50_000, 200);
  const mails = [];
  const smtp = new SMTPServer({
    disabledCommands: ['STARTTLS'],
    allowInsecureAuth: true,
    disableReverseLookup: true,
    closeTimeout: 1,
    onAuth: ({ username }, _session, done) => done(null, { user: username }),
    async onData(stream, { envelope, user }, done) {
      await text(stream);
      mails.push({ user, to: envelope.rcptTo[0].address });
      done();
    },
  });
  smtp.on('error', () => {});
  await once(smtp.listen(SMTP_PORT, '127.0.0.1'), 'listening');
  const close = () => new Promise((resolve) => smtp.close(resolve)).then(http.close);
  return { http, requests: http.requests, mails, close };
}
