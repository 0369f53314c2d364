import type { Failure } from '../api/route.ts';
import { codeOf, messageOf } from '../base/errors.ts';
import { parseOrUndefined } from '../json/parse.ts';
import { checkToken, readSecret } from './secret-variables.ts';
import { localUrl } from './server.ts';

export class ApiError extends Error {
  constructor(readonly failure: Failure) {
    super(failure.message);
  }
}

export interface ClientFlags {
  url?: string;
  key?: string;
}

/** Sends a request to a running service, and throws unless the response is a success. */
type SendRequest = (method: string, path: string, body?: unknown, signal?: AbortSignal) => Promise<Response>;

/** Calls a running service. A string or bytes are sent as they are. */
export type CallApi = <Data>(method: string, path: string, body?: unknown) => Promise<Data>;

export function apiClient(flags: ClientFlags): CallApi {
  const send = connect(flags);
  return async <Data>(method: string, path: string, body?: unknown) => {
    const reply = parseOrUndefined(await (await send(method, path, body)).text()) as
      | { code?: number; data: Data }
      | undefined;
    if (reply?.code !== 0) throw new Error('The answer was not that of zenith-bus. Check ZENITH_URL.');
    return reply.data;
  };
}

export function connect(flags: ClientFlags, env: NodeJS.ProcessEnv = process.env): SendRequest {
  const local = localUrl(env.ZENITH_LISTEN || '127.0.0.1', env.ZENITH_PORT || 7400);
  const base = (flags.url ?? (env.ZENITH_URL || local)).trim().replace(/\/+$/, '');
  const key = flags.key?.trim() ?? readSecret('ZENITH_API_KEY', env);
  if (!/^https?:\/\//i.test(base)) throw new Error(`ZENITH_URL must start with http:// or https://, not "${base}".`);
  if (!key) throw new Error('Set ZENITH_API_KEY to an API key. `serve` prints one at its first start.');
  checkToken(key, 'The API key');

  return async (method, path, body, signal) => {
    const isFile = body instanceof Uint8Array;
    const response = await fetch(base + path, {
      method,
      signal,
      headers: {
        Authorization: `Bearer ${key}`,
        'Content-Type': isFile ? 'application/octet-stream' : 'application/json',
      },
      body: typeof body === 'string' || isFile ? (body as string | Uint8Array<ArrayBuffer>) : JSON.stringify(body),
    }).catch((error: Error) => {
      const reason = codeOf(error.cause) ?? messageOf(error.cause ?? error);
      throw new Error(`Cannot reach zenith-bus at ${base} (${reason}). Is it running? ZENITH_URL sets the address.`, {
        cause: error,
      });
    });
    if (response.ok) return response;
    const failure = (await response.json().catch(() => undefined)) as Failure | undefined;
    throw failure?.error
      ? new ApiError(failure)
      : new Error(`${base} answered HTTP ${response.status}, but not as zenith-bus does.`);
  };
}
