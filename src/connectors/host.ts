// A server that a connector names by host and port, not by URL.
import { isIPv6 } from 'node:net';
import { storedText } from '../api/fields.ts';
import { issueMessage } from '../api/validate.ts';

export function isHost(host: string): boolean {
  return (isIPv6(host) || /^[\w.-]+$/.test(host)) && URL.canParse(`http://${bracketed(host)}`);
}

export const hostName = storedText(253).refine(
  isHost,
  issueMessage('must be a host name or an address, without a scheme or a port', '须为主机名或 IP 地址，不含协议和端口'),
);

/** The host is parsed as a web host first, which undoes disguises such as `127.1`. */
export function serverUrl(scheme: string, host: string, port: number): URL {
  return new URL(`${scheme}://${new URL(`http://${bracketed(host)}`).hostname}:${port}`);
}

function bracketed(host: string): string {
  return isIPv6(host) ? `[${host}]` : host;
}
