import { isIP, type LookupFunction } from 'node:net';
import { Agent, Pool } from 'undici';
import { paced } from '../base/event-loop.ts';
import { maskUrl, scrub, urlSecrets } from '../secrets/mask.ts';
import { hostOf, portOf } from './allow-list.ts';
import { type Answer, type ExchangeRequest, exchange } from './exchange.ts';
import { AddressRefused, type Guard } from './guard.ts';
import { type Outcome, outcomeOfError, outcomeOfStatus } from './outcome.ts';

const EXCERPT_BYTES = 4096;
/** Read past the excerpt's end, so that a secret which straddles it is still found and hidden. */
const READ_BYTES = 3 * EXCERPT_BYTES;
const EXCERPT_GRACE_MS = 1_000;
const VERDICT_BYTES = 2 ** 20;
/**
 * A socket that the receiver closes just as we reuse it looks like "sent, no answer", and parks a job.
 * So unless the receiver announces how long it waits, an idle socket is dropped before any usual server would.
 */
const IDLE_SOCKET_MS = 750;

/** Node gives each of a name's addresses but the last 250 ms, which a distant receiver never meets. */
const ADDRESS_PATIENCE_MS = 2_000;

/** Where requests go, and what all of them carry. */
export interface HttpTarget {
  url: URL;
  headers: Record<string, string>;
  /** Values to keep out of the record, should the receiver echo them. */
  secrets?: readonly string[];
}

export type Send = (request: HttpRequest) => Promise<Outcome>;

export interface HttpRequest extends Pick<ExchangeRequest, 'method' | 'body' | 'timeoutMs' | 'mayStart'> {
  /** Beside the target's, and under other names. */
  headers?: Record<string, string>;
  /**
   * For services whose verdict is in the body. It may overrule what the status alone would mean.
   * `body` is undefined when it could not be read whole.
   */
  judge?(status: number, body: string | undefined): Partial<Outcome> | undefined;
}

/** The only way out over HTTP. Every connection goes to an address that the guard has just checked. */
export class HttpClient {
  readonly #agent: Agent;

  constructor(readonly guard: Guard) {
    this.#agent = new Agent({
      factory: (origin) =>
        new Pool(origin, {
          keepAliveTimeout: IDLE_SOCKET_MS,
          keepAliveMaxTimeout: 30_000,
          // Each exchange has one deadline of its own.
          headersTimeout: 0,
          bodyTimeout: 0,
          connect: {
            lookup: this.#lookupFor(new URL(origin)),
            autoSelectFamily: true,
            autoSelectFamilyAttemptTimeout: ADDRESS_PATIENCE_MS,
          },
        }),
    });
  }

  send({ url, headers, secrets, ...request }: HttpTarget & HttpRequest): Promise<Outcome> {
    return this.open({ url, headers, secrets })(request);
  }

  /** Does once what all requests to a target share. A name is still looked up and checked for each connection. */
  open({ url, headers: given, secrets: givenSecrets = [] }: HttpTarget): Send {
    const [origin, path, host, requestUrl] = [url.origin, url.pathname + url.search, hostOf(url), maskUrl(url.href)];
    const sharedHeaders = Object.entries(withUserAgent(given)).flat();
    const secrets = [...givenSecrets, ...urlSecrets(url)];
    // A literal address is dialled without a lookup, so it is checked here.
    if (isIP(host) && !this.guard.permits(host, portOf(url), host)) {
      return async () => ({ ...outcomeOfError(new AddressRefused(host), false), requestUrl });
    }

    return async ({ method, headers: own, body, timeoutMs, mayStart, judge }) => {
      const headers = sharedHeaders.slice();
      for (const name in own) headers.push(name, own[name] as string);
      const maxBodyBytes = judge ? VERDICT_BYTES : READ_BYTES;
      const bodyGraceMs = judge ? undefined : EXCERPT_GRACE_MS;
      const request = { origin, path, method, headers, body, timeoutMs, maxBodyBytes, bodyGraceMs, mayStart };
      const result = await exchange(this.#agent, request);

      const outcome =
        'error' in result
          ? outcomeOfError(result.error, result.started)
          : judge
            ? await paced(origin, result.answer.body.length, () => outcomeOf(result.answer, judge))
            : outcomeOf(result.answer, judge);
      outcome.requestUrl = requestUrl;
      outcome.errorMessage &&= scrub(outcome.errorMessage, secrets);
      outcome.responseBody &&= excerptOf(scrub(outcome.responseBody, secrets));
      return outcome;
    };
  }

  close(): Promise<void> {
    return this.#agent.destroy();
  }

  #lookupFor(origin: URL): LookupFunction {
    return (_hostname, _options, callback) => {
      this.guard.resolve(hostOf(origin), portOf(origin)).then(
        (addresses) => callback(null, addresses),
        (error) => callback(error, []),
      );
    };
  }
}

function outcomeOf(answer: Answer, judge: HttpRequest['judge']): Outcome {
  const outcome = outcomeOfStatus(answer.status, answer.headers['retry-after']?.toString());
  if (judge) Object.assign(outcome, judge(answer.status, answer.complete ? decode(answer, VERDICT_BYTES) : undefined));
  outcome.responseStatus = answer.status;
  outcome.responseBody = decode(answer, READ_BYTES);
  return outcome;
}

function excerptOf(body: string): string {
  if (body.length * 3 <= EXCERPT_BYTES) return body;
  return body.slice(0, new TextEncoder().encodeInto(body, new Uint8Array(EXCERPT_BYTES)).read);
}

function withUserAgent(headers: Record<string, string>): Record<string, string> {
  const hasOwn = Object.keys(headers).some((name) => name.toLowerCase() === 'user-agent');
  return hasOwn ? headers : { 'User-Agent': 'zenith-bus', ...headers };
}

function decode(answer: Answer, maxBytes: number): string {
  if (answer.body.length === 0) return '';
  const charset = /charset="?([\w-]+)/i.exec(answer.headers['content-type']?.toString() ?? '')?.[1];
  const bytes = answer.body.subarray(0, maxBytes);
  try {
    // As a stream, so that a character cut by the limit is left out and not garbled.
    return new TextDecoder(charset).decode(bytes, { stream: !answer.complete || answer.body.length > maxBytes });
  } catch {
    return bytes.toString(); // The declared charset does not exist.
  }
}
