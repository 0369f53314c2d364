import ipaddr from 'ipaddr.js';

/** One entry of ZENITH_OUTBOUND_ALLOWED_HOSTS. `hostname` is in the form that `hostnameOf` gives. Without an address, only the name counts. */
export type AllowRule = (hostname: string, port: number, address?: string) => boolean;

/** A URL's hostname without IPv6 brackets or a final dot. The URL parser has already undone `127.1` and the like. */
export function hostnameOf(url: URL): string {
  return url.hostname.replace(/^\[|\]$|\.$/g, '');
}

export function portOf(url: URL): number {
  return Number(url.port || (url.protocol === 'https:' ? 443 : 80));
}

/** Reads a hostname, hostname:port, `*.suffix` or CIDR range. Undefined for anything else. */
export function parseAllowRule(entry: string): AllowRule | undefined {
  if (entry.includes('/')) {
    if (!ipaddr.isValidCIDR(entry)) return undefined;
    const range = ipaddr.parseCIDR(entry);
    return (_hostname, _port, address) => {
      const parsed = address === undefined ? undefined : ipaddr.process(address);
      return parsed?.kind() === range[0].kind() && parsed.match(range);
    };
  }

  const written = ipaddr.IPv6.isValid(entry) ? `[${entry}]` : entry;
  const [, wildcard, name, port] = /^(\*\.)?(\[.+\]|[^:*@?#\s]+)(?::(\d+))?$/.exec(written) ?? [];
  const url = name && URL.parse(`http://${name}:${port ?? ''}`);
  if (!url) return undefined;
  const allowed = hostnameOf(url);
  return (hostname, actualPort, address) =>
    (port === undefined || Number(port) === actualPort) &&
    (wildcard
      ? hostname.endsWith(`.${allowed}`)
      : hostname === allowed || (address !== undefined && ipaddr.process(address).toString() === allowed));
}
