// Tunnels through an egress proxy. Plain HTTP is tunnelled too, so that the proxy's answer is never taken for the receiver's.
import { once } from 'node:events';
import { request as httpRequest, type IncomingMessage } from 'node:http';
import { request as httpsRequest } from 'node:https';
import { isIP, isIPv6, type Socket } from 'node:net';
import { unescape as percentDecode } from 'node:querystring';
import { messageOf } from '../base/errors.ts';
import { type AllowRule, hostnameOf, parseAllowRule, portOf } from './allow-list.ts';
import { AddressRefused, type Guard } from './guard.ts';
import { isSuccess, SendError } from './outcome.ts';

/** As other programs read NO_PROXY: a name stands for its subdomains too, and `*` for everything. */
export function parseNoProxyRule(entry: string): AllowRule | undefined {
  if (entry === '*') return () => true;
  const bare = entry.replace(/^\./, '');
  const [itself, below] = [parseAllowRule(bare), parseAllowRule(`*.${bare}`)];
  return itself && ((...target) => itself(...target) || below?.(...target) === true);
}

export class EgressProxy {
  readonly #url: URL;

  constructor(
    url: string,
    private readonly exceptions: readonly AllowRule[],
  ) {
    this.#url = new URL(url);
  }

  carries(hostname: string, port: number): boolean {
    return !this.exceptions.some((rule) => rule(hostname, port, isIP(hostname) ? hostname : undefined));
  }

  /** To an address that the guard has checked, or by name if the name is on the allow-list. */
  async tunnel(guard: Guard, hostname: string, port: number, signal: AbortSignal): Promise<Socket> {
    let failure: unknown;
    for (const target of guard.permitsByName(hostname, port)
      ? [hostname]
      : await checkedAddresses(guard, hostname, port)) {
      try {
        return await this.#connect(`${isIPv6(target) ? `[${target}]` : target}:${port}`, signal);
      } catch (error) {
        failure = error;
      }
    }
    throw failure;
  }

  async #connect(authority: string, signal: AbortSignal): Promise<Socket> {
    const { protocol, username, password } = this.#url;
    const hostname = hostnameOf(this.#url);
    const login = Buffer.from(`${percentDecode(username)}:${percentDecode(password)}`).toString('base64');
    const request = (protocol === 'https:' ? httpsRequest : httpRequest)({
      host: hostname,
      port: portOf(this.#url),
      // Node would otherwise check the proxy's certificate against the Host header.
      servername: isIP(hostname) ? '' : hostname,
      method: 'CONNECT',
      path: authority,
      headers: { Host: authority, ...(username && { 'Proxy-Authorization': `Basic ${login}` }) },
      agent: false,
      signal,
    }).end();
    const [{ statusCode = 0, statusMessage }, socket] = (await once(request, 'connect').catch((error) => {
      throw new SendError('proxy_unreachable', `the proxy did not answer: ${messageOf(error)}`);
    })) as [IncomingMessage, Socket];
    if (isSuccess(statusCode)) return socket;
    socket.destroy();
    throw new SendError(`proxy_${statusCode}`, `the proxy answered ${statusCode} ${statusMessage}`);
  }
}

async function checkedAddresses(guard: Guard, hostname: string, port: number): Promise<string[]> {
  try {
    return (await guard.resolve(hostname, port)).map(({ address }) => address);
  } catch (error) {
    if (error instanceof AddressRefused) throw error;
    const remedy = 'If only the proxy can resolve it, add it to ZENITH_OUTBOUND_ALLOWED_HOSTS';
    throw new SendError('name_not_resolved', `${hostname} does not resolve here. ${remedy}`);
  }
}
