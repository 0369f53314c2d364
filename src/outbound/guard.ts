import type { LookupAddress } from 'node:dns';
import { lookup } from 'node:dns/promises';
import { isIP, type LookupFunction, type TcpNetConnectOpts } from 'node:net';
import ipaddr from 'ipaddr.js';
import { invalidField } from '../base/errors.ts';
import { type Text, text } from '../base/text.ts';
import { withDeadline } from '../base/time.ts';
import type { AllowRule } from './allow-list.ts';

export type Resolver = (hostname: string) => Promise<LookupAddress[]>;

const GLOBAL_IPV6 = ipaddr.IPv6.parseCIDR('2000::/3');
/** Azure's host agent: a public address by its number, a private one by its use. */
const AZURE_WIRE_SERVER = '168.63.129.16';
const SAVE_LOOKUP_MS = 3_000;
/** Node gives each of a name's addresses but the last 250 ms, which a distant receiver never meets. */
const ADDRESS_TIMEOUT_MS = 2_000;

export function isPublicAddress(address: string): boolean {
  const parsed = ipaddr.process(address);
  if (parsed.range() !== 'unicast') return false;
  return parsed instanceof ipaddr.IPv6 ? parsed.match(GLOBAL_IPV6) : parsed.toString() !== AZURE_WIRE_SERVER;
}

export class AddressRefused extends Error {
  readonly text: Text;

  constructor(hostname: string) {
    const message = text(
      `${hostname} is not a public address. To allow it, add it to ZENITH_OUTBOUND_ALLOWED_HOSTS (or serve --allow).`,
      `${hostname} 不是公网地址。如需放行，请将其加入 ZENITH_OUTBOUND_ALLOWED_HOSTS（或 serve --allow）。`,
    );
    super(message.en);
    this.text = message;
  }
}

/** Keeps users' URLs away from private networks. */
export class Guard {
  readonly #lookups = new Map<string, Promise<LookupAddress[]>>();

  constructor(
    private readonly allowed: readonly AllowRule[],
    private readonly resolver: Resolver = (hostname) => lookup(hostname, { all: true }),
  ) {}

  /** The addresses that may be dialled for this hostname. Dial these and nothing else: a name can change. */
  async resolve(hostname: string, port: number): Promise<LookupAddress[]> {
    const family = isIP(hostname);
    const found = family ? [{ address: hostname, family }] : await this.#lookUp(hostname);
    const permitted = found.filter(({ address }) => this.permits(hostname, port, address));
    if (permitted.length === 0) throw new AddressRefused(hostname);
    return permitted;
  }

  /** Options for `net.connect` or `tls.connect` that reach only checked addresses. Throws for a refused address. */
  connectOptions(hostname: string, port: number): TcpNetConnectOpts {
    // A literal address is dialled without a lookup.
    if (isIP(hostname) && !this.permits(hostname, port, hostname)) throw new AddressRefused(hostname);
    const lookup: LookupFunction = (_name, _options, callback) => {
      this.resolve(hostname, port).then(
        (addresses) => callback(null, addresses),
        (error) => callback(error, []),
      );
    };
    return { host: hostname, port, lookup, autoSelectFamily: true, autoSelectFamilyAttemptTimeout: ADDRESS_TIMEOUT_MS };
  }

  /** The system looks names up on a few shared threads, which one slow name must not fill. */
  #lookUp(hostname: string): Promise<LookupAddress[]> {
    const running =
      this.#lookups.get(hostname) ?? this.resolver(hostname).finally(() => this.#lookups.delete(hostname));
    this.#lookups.set(hostname, running);
    return running;
  }

  permits(hostname: string, port: number, address: string): boolean {
    return this.allowed.some((rule) => rule(hostname, port, address)) || isPublicAddress(address);
  }

  /** Whether the allow-list has this hostname, whatever it resolves to. */
  permitsByName(hostname: string, port: number): boolean {
    return this.allowed.some((rule) => rule(hostname, port));
  }

  /** The check on saving. It throws a 400 for `field`, or gives a warning when the name does not resolve yet. */
  async checkOnSave(field: string, hostname: string, port: number): Promise<Text[]> {
    try {
      await withDeadline(SAVE_LOOKUP_MS, () => this.resolve(hostname, port));
      return [];
    } catch (error) {
      if (error instanceof AddressRefused) throw invalidField(field, error.text, 'address_refused');
    }
    return [
      text(
        `${hostname} does not resolve yet. Sends will fail until it does.`,
        `${hostname} 暂时无法解析，解析成功前发送都会失败。`,
      ),
    ];
  }
}

/** For an address that the operator has set, which may well be a private one. */
export const NO_GUARD = new Guard([() => true]);
