// Makes the connections of the HTTP client: through the guard, perhaps through the proxy, and then TLS.

import { once } from 'node:events';
import { connect, isIP, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect as connectTls, type SecureContext } from 'node:tls';
import { withDeadline } from '../base/time.ts';
import { hostnameOf, portOf } from './allow-list.ts';
import type { Guard } from './guard.ts';
import { skipInterimAnswers } from './interim-answers.ts';
import { SendError } from './outcome.ts';
import type { EgressProxy } from './proxy.ts';

const KEEP_ALIVE_MS = 60_000;
/** How long to wait for the server to refuse our certificate, beyond the time that the handshake took. */
const CERTIFICATE_CHECK_WAIT_MS = 20;
const WAIT_STEPS = 5;
const HANDSHAKE_ENDED = 'the server closed the connection at the TLS handshake, as some do to refuse a certificate';

export interface Network {
  guard: Guard;
  proxy?: EgressProxy;
  /** A connector's own authority or certificate. */
  tls?: SecureContext;
}

/** Gives the function that opens a connection to one origin. */
export function dialler({ guard, proxy, tls }: Network, origin: URL, timeoutMs: number): () => Promise<Socket> {
  const [hostname, port] = [hostnameOf(origin), portOf(origin)];
  let session: Buffer | undefined;

  async function dial(signal: AbortSignal): Promise<Socket> {
    if (proxy?.carries(hostname, port)) return proxy.tunnel(guard, hostname, port, signal);
    const socket = connect({ ...guard.connectOptions(hostname, port), signal });
    await once(socket, 'connect');
    return socket;
  }

  async function secure(plain: Socket): Promise<Socket> {
    const startedAt = performance.now();
    const servername = isIP(hostname) ? undefined : hostname;
    const options = { host: hostname, servername, session, secureContext: tls, ALPNProtocols: ['http/1.1'] };
    const socket = connectTls({ ...options, socket: plain });
    socket.on('session', (next) => {
      session = next;
    });
    const ended = new Promise<never>((_resolve, reject) => {
      socket.on('error', reject).once('close', () => reject(new SendError('handshake_ended', HANDSHAKE_ENDED)));
    });
    await Promise.race([ended, once(socket, 'secureConnect')]);
    // Under TLS 1.3 the server checks our certificate after our handshake has ended, and may refuse it by just
    // hanging up. Had the request been written by then, its outcome would be unknown.
    if (tls && socket.getProtocol() === 'TLSv1.3') {
      const waitMs = Math.min(CERTIFICATE_CHECK_WAIT_MS + performance.now() - startedAt, timeoutMs / 4);
      // In steps, since after a stall a single timer would fire before the socket is read.
      for (let step = 0; step < WAIT_STEPS; step += 1) await Promise.race([ended, sleep(waitMs / WAIT_STEPS)]);
    }
    return socket;
  }

  return () =>
    withDeadline(timeoutMs, async (signal) => {
      const plain = (await dial(signal)).setNoDelay().setKeepAlive(true, KEEP_ALIVE_MS);
      signal.addEventListener('abort', () => plain.destroy());
      return skipInterimAnswers(origin.protocol === 'https:' ? await secure(plain) : plain);
    });
}
