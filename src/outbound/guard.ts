import type { LookupAddress } from 'node:dns';
import { lookup } from 'node:dns/promises';
import { isIP, type LookupFunction, type TcpNetConnectOpts } from 'node:net';
import ipaddr from 'ipaddr.js';
import { withDeadline } from '../base/deadline.ts';
import { invalidField } from '../base/errors.ts';
import { type Text, text } from '../base/text.ts';
import type { AllowRule } from './allow-list.ts';

export type Resolver = (host: string) => Promise<LookupAddress[]>;

const GLOBAL_IPV6 = ipaddr.IPv6.parseCIDR('2000::/3');
/** Azure's host agent: a public address by its number, a private one by its use. */
const AZURE_WIRE_SERVER = '168.63.129.16';
const SAVE_LOOKUP_MS = 3_000;
/** Node gives each of a name's addresses but the last 250 ms, which a distant receiver never meets. */
const ADDRESS_PATIENCE_MS = 2_000;

export function isPublicAddress(address: string): boolean {
  const parsed = ipaddr.process(address);
  if (parsed.range() !== 'unicast') return false;
  return parsed instanceof ipaddr.IPv6 ? parsed.match(GLOBAL_IPV6) : parsed.toString() !== AZURE_WIRE_SERVER;
}

export class AddressRefused extends Error {
  readonly text: Text;

  constructor(host: string) {
    const why = text(
      `${host} is not a public address. To allow it, add it to ZENITH_OUTBOUND_ALLOWED_HOSTS (or serve --allow).`,
      `${host} 不是公网地址。如需放行，请将其加入 ZENITH_OUTBOUND_ALLOWED_HOSTS（或 serve --allow）。`,
    );
    super(why.en);
    this.text = why;
  }
}

/** Keeps users' URLs away from private networks. */
export class Guard {
  readonly #lookups = new Map<string, Promise<LookupAddress[]>>();

  constructor(
    private readonly allowed: readonly AllowRule[],
    private readonly resolver: Resolver = (host) => lookup(host, { all: true }),
  ) {}

  /** The addresses that may be dialled for this host. Dial these and nothing else: a name can change. */
  async resolve(host: string, port: number): Promise<LookupAddress[]> {
    const family = isIP(host);
    const found = family ? [{ address: host, family }] : await this.#lookUp(host);
    const permitted = found.filter(({ address }) => this.permits(host, port, address));
    if (permitted.length === 0) throw new AddressRefused(host);
    return permitted;
  }

  /** Options for `net.connect` or `tls.connect` that reach only checked addresses. Throws for a refused address. */
  connectOptions(host: string, port: number): TcpNetConnectOpts {
    // A literal address is dialled without a lookup.
    if (isIP(host) && !this.permits(host, port, host)) throw new AddressRefused(host);
    const lookup: LookupFunction = (_name, _options, callback) => {
      this.resolve(host, port).then(
        (addresses) => callback(null, addresses),
        (error) => callback(error, []),
      );
    };
    return { host, port, lookup, autoSelectFamily: true, autoSelectFamilyAttemptTimeout: ADDRESS_PATIENCE_MS };
  }

  /** The system looks names up on a few shared threads, which one slow name must not fill. */
  #lookUp(host: string): Promise<LookupAddress[]> {
    const running = this.#lookups.get(host) ?? this.resolver(host).finally(() => this.#lookups.delete(host));
    this.#lookups.set(host, running);
    return running;
  }

  permits(host: string, port: number, address: string): boolean {
    return this.allowed.some((rule) => rule(host, port, address)) || isPublicAddress(address);
  }

  /** Whether the allow-list has this host, whatever it resolves to. */
  permitsByName(host: string, port: number): boolean {
    return this.allowed.some((rule) => rule(host, port));
  }

  /** The check on saving. It throws a 400 for `field`, or gives a warning when the name does not resolve yet. */
  async checkOnSave(field: string, host: string, port: number): Promise<Text[]> {
    try {
      await withDeadline(SAVE_LOOKUP_MS, () => this.resolve(host, port));
      return [];
    } catch (error) {
      if (error instanceof AddressRefused) throw invalidField(field, error.text, 'address_refused');
    }
    return [
      text(
        `${host} does not resolve yet. Sends will fail until it does.`,
        `${host} 暂时无法解析，解析成功前发送都会失败。`,
      ),
    ];
  }
}

/** For an address that the operator has set, which may well be a private one. */
export const NO_GUARD = new Guard([() => true]);
