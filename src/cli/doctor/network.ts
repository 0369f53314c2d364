// The doctor's checks that dial out. They reach only addresses that the settings name.
import { once } from 'node:events';
import { get as httpGet, type IncomingMessage } from 'node:http';
import { get as httpsGet } from 'node:https';
import { json } from 'node:stream/consumers';
import { TLSSocket } from 'node:tls';
import { codeOf, messageOf } from '../../base/errors.ts';
import { hostnameOf, portOf } from '../../outbound/allow-list.ts';
import { NO_GUARD } from '../../outbound/guard.ts';
import { EgressProxy } from '../../outbound/proxy.ts';
import type { Settings } from '../../settings.ts';
import type { Configuration } from '../environment.ts';
import { knowsPublicUrl } from '../service.ts';
import { type Finding, fault, ok, skipped, warning } from './finding.ts';
import { checkExpiry } from './work.ts';

const TIMEOUT_MS = 10_000;

/** Removes a URL's login and query, which may be secret. */
function stripSecrets(url: string): string {
  const { origin, pathname } = new URL(url);
  return origin + pathname.replace(/\/+$/, '');
}

/** Throws unless the health route answers as a bus does. Returns when the server's certificate expires. */
async function probe(base: string, route: string, expected: string): Promise<Date | undefined> {
  const get = base.startsWith('https:') ? httpsGet : httpGet;
  const request = get(base + route, { agent: false, signal: AbortSignal.timeout(TIMEOUT_MS) });
  const [response] = (await once(request, 'response')) as [IncomingMessage];
  const { socket, statusCode } = response;
  const expiresAt = socket instanceof TLSSocket ? new Date(socket.getPeerCertificate().valid_to) : undefined;
  const reply = (await json(response).catch(() => undefined)) as { data?: { status?: string } } | undefined;
  if (reply?.data?.status !== expected)
    throw new Error(`HTTP ${statusCode}, not the answer of a bus that is ${expected}`);
  return expiresAt;
}

export async function checkReady(url: string): Promise<Finding> {
  const service = `The service at ${stripSecrets(url)} holds the embedded store`;
  return probe(stripSecrets(url), '/readyz', 'ready').then(
    () => ok(`${service}, and is ready.`),
    (error) =>
      fault(`${service}, and is not ready: ${messageOf(error)}.`, 'Read its log, and check the free disk space.'),
  );
}

export async function checkPublicUrl({ listen, settings }: Configuration, isStopped: boolean): Promise<Finding> {
  if (!settings.publicUrl) {
    const effect = knowsPublicUrl(listen, settings.role) ? 'links use the listen address' : 'links cannot be made';
    return warning(`None is set, so ${effect}.`, 'Set ZENITH_PUBLIC_URL to the address at which people reach the bus.');
  }
  if (isStopped) return skipped('The service is stopped.');
  const url = stripSecrets(settings.publicUrl);
  try {
    const expiresAt = await probe(url, '/healthz', 'alive');
    const expiring = expiresAt && checkExpiry(`The certificate of ${url}`, expiresAt, 'Renew it in the reverse proxy.');
    return expiring ?? ok(`${url} answers.`);
  } catch (error) {
    // A machine that needs a proxy may be unable to reach an address that people can.
    return (settings.proxyUrl ? warning : fault)(
      `${url}/healthz cannot be read from this machine: ${messageOf(error)}.`,
      "Check ZENITH_PUBLIC_URL, and the reverse proxy's route and certificate.",
    );
  }
}

export async function checkProxy({ proxyUrl }: Settings): Promise<Finding> {
  if (!proxyUrl) return ok('None is set.');
  const url = new URL(proxyUrl);
  try {
    // A tunnel to the proxy itself tests the login without contacting any other server.
    const signal = AbortSignal.timeout(TIMEOUT_MS);
    (await new EgressProxy(proxyUrl, []).tunnel(NO_GUARD, hostnameOf(url), portOf(url), signal)).destroy();
    return ok(`${url.origin} opens tunnels.`);
  } catch (error) {
    const message = `${url.origin}: ${messageOf(error)}.`;
    if (codeOf(error) === 'proxy_403')
      return ok(`${url.origin} answers. Its rules refuse a test, so the login is untried.`);
    return /^proxy_40[17]$/.test(codeOf(error) ?? '')
      ? fault(message, 'Correct the user and password in ZENITH_PROXY_URL.')
      : codeOf(error) === 'proxy_unreachable'
        ? fault(message, 'Check ZENITH_PROXY_URL, and that the proxy runs.')
        : warning(message, 'Check that it is a proxy which allows CONNECT, and test a subscription.');
  }
}
