// Validates and builds the address of a server that a connector names by hostname and port.

import { isIPv6 } from 'node:net';
import { z } from 'zod';
import { storedText } from '../api/fields.ts';
import { issueMessage } from '../api/validate.ts';

export function isHostname(hostname: string): boolean {
  return (isIPv6(hostname) || /^[\w.-]+$/.test(hostname)) && URL.canParse(`http://${bracketIpv6(hostname)}`);
}

export const hostnameField = storedText(253).refine(
  isHostname,
  issueMessage('must be a host name or an address, without a scheme or a port', '须为主机名或 IP 地址，不含协议和端口'),
);

export const portField = z.int().min(1).max(65_535);

/** The hostname is first parsed in an http: URL, because only that normalises forms such as `127.1`. */
export function buildServerUrl(scheme: string, hostname: string, port: number): URL {
  return new URL(`${scheme}://${new URL(`http://${bracketIpv6(hostname)}`).hostname}:${port}`);
}

function bracketIpv6(hostname: string): string {
  return isIPv6(hostname) ? `[${hostname}]` : hostname;
}
