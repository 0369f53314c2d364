// Reads a request's body and query string.
import type { Route } from '../api/route.ts';
import { validate } from '../api/validate.ts';
import { BusError, invalidField, tooLarge } from '../base/errors.ts';
import { LARGE_BYTES } from '../base/event-loop.ts';
import { MIB } from '../base/memory.ts';
import { text } from '../base/text.ts';

export const MAX_BODY_BYTES = 2 ** 20;

/** A body whose size has been checked. It is read once the request budget has room for it. */
interface PendingBody {
  /** The body's size, or its upper limit if the size is not known. */
  bytes: number;
  read(): Promise<Uint8Array>;
}

export const NO_BODY: PendingBody = { bytes: 0, read: async () => new Uint8Array() };

/** Refuses a stated length over `maxBytes` at once. A body of unstated length is read only up to that limit. */
export async function openBody(request: Request, maxBytes: number): Promise<PendingBody> {
  const overLimit = (): BusError => {
    const limit = `${maxBytes / MIB} MiB`;
    return tooLarge(text(`The request body may be at most ${limit}.`, `请求体不能超过 ${limit}。`));
  };
  const statedLength = request.headers.get('content-length');
  if (Number(statedLength) > maxBytes) throw overLimit();
  if (!/^(identity)?$/i.test(request.headers.get('content-encoding') ?? '')) {
    const reason = text('Send the body without Content-Encoding.', '请求体不能使用 Content-Encoding 压缩。');
    throw new BusError(415, 'unsupported_encoding', reason);
  }
  if (statedLength !== null) {
    return { bytes: Number(statedLength) || 0, read: async () => new Uint8Array(await request.arrayBuffer()) };
  }

  // The reader is never cancelled: that would close the connection before the client could read a refusal.
  const reader = request.body?.getReader();
  const chunks: Uint8Array[] = [];
  let size = 0;
  async function endsWithin(bytes: number): Promise<boolean> {
    while (size <= bytes) {
      const chunk = (await reader?.read())?.value;
      if (!chunk) return true;
      size += chunk.length;
      chunks.push(chunk);
    }
    return false;
  }
  // Most bodies of unstated length are small, and should not wait for the room that a large one needs.
  const isSmall = await endsWithin(LARGE_BYTES);
  return {
    bytes: isSmall ? size : maxBytes,
    read: async () => ((await endsWithin(maxBytes)) ? Buffer.concat(chunks.splice(0)) : Promise.reject(overLimit())),
  };
}

export function decodeBody(bytes: Uint8Array): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch {
    throw invalidField(
      '',
      text('The body is not valid UTF-8. Send it as UTF-8.', '请求体不是有效的 UTF-8，请改用 UTF-8 编码。'),
      'invalid_encoding',
    );
  }
}

const UNKNOWN_PARAMETER = text('unknown query parameter; check its spelling', '未知的查询参数，请检查拼写');

const normalizeName = (name: string): string => name.replace(/[-_\s]/g, '').toLowerCase();

/**
 * An empty value is no filter. A parameter that the route does not know is refused, or `reason=unconfirmed` would list
 * every job. One that starts with `_`, such as a cache buster, is ignored. A public route ignores them all, since
 * vendors, identity providers and QR scanners add their own.
 */
export function readQuery({ query, access }: Route, given: Record<string, string>): Record<string, unknown> {
  const known = Object.keys(query?.shape ?? {});
  const unknown = Object.keys(given).find((name) => !known.includes(name) && !name.startsWith('_'));
  if (unknown !== undefined && access !== 'public') {
    const intended = known.find((name) => normalizeName(name) === normalizeName(unknown));
    throw invalidField(unknown, intended ? text(`must be spelt ${intended}`, `应写作 ${intended}`) : UNKNOWN_PARAMETER);
  }
  const filters = Object.entries(given).filter(([name, value]) => known.includes(name) && value.trim() !== '');
  return query ? validate(query, Object.fromEntries(filters)) : {};
}
