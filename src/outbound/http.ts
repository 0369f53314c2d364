import type { SecureContext } from 'node:tls';
import { Agent, fetch, Pool } from 'undici';
import { runInSlice } from '../base/event-loop.ts';
import type { Text } from '../base/text.ts';
import { oneLine } from '../base/text.ts';
import { parseOrUndefined } from '../json/parse.ts';
import { isRecord } from '../json/raw.ts';
import { maskUrl, scrub, urlSecrets } from '../secrets/mask.ts';
import { hostnameOf, portOf } from './allow-list.ts';
import { decode, decompress } from './answer-body.ts';
import { dialler, type Network } from './connect.ts';
import { type Answer, type ExchangeRequest, exchange } from './exchange.ts';
import type { Guard } from './guard.ts';
import { FINAL_NO, type Outcome, outcomeOfError, outcomeOfStatus } from './outcome.ts';

const EXCERPT_BYTES = 4096;
/** Read past the excerpt's end, so that a secret which straddles it is still found and hidden. */
const READ_BYTES = 3 * EXCERPT_BYTES;
const EXCERPT_GRACE_MS = 1_000;
const MAX_JUDGED_BYTES = 2 ** 20;
/**
 * A socket that the receiver closes just as we reuse it looks like "sent, no answer", and parks a job.
 * So unless the receiver announces how long it waits, an idle socket is dropped before any usual server would.
 */
const IDLE_SOCKET_MS = 750;

/** Where requests go, and what all of them carry. */
export interface HttpTarget {
  url: URL;
  headers: Record<string, string>;
  /** Values to keep out of the record, should the receiver echo them. */
  secrets?: readonly string[];
}

export type Send = (request: HttpRequest) => Promise<Outcome>;

export interface HttpRequest extends Pick<ExchangeRequest, 'method' | 'body' | 'timeoutMs' | 'mayStart'> {
  /** Added to the target's headers. No name may be in both. */
  headers?: Record<string, string>;
  /**
   * For services that report failure in the body. It may overrule what the status alone would mean.
   * `body` is undefined when it could not be read whole.
   */
  judge?(status: number, body: string | undefined, headers?: Answer['headers']): Partial<Outcome> | undefined;
  maxJudgedBytes?: number;
  /** A cheaper judge, for a 2xx only, which gets as much of the body as is read for the record. */
  judgeExcerpt?(excerpt: string): Outcome | undefined;
}

/** The only way out over HTTP. Every connection goes to an address that the guard has just checked. */
export class HttpClient {
  /** By timeout, since a connection gets as long to open as the request that it is for. */
  readonly #agents = new Map<number, Agent>();

  constructor(private readonly network: Network) {}

  get guard(): Guard {
    return this.network.guard;
  }

  /** A client that shares no connection with this one. Whoever asks for it closes it. */
  withTls(tls: SecureContext): HttpClient {
    return new HttpClient({ ...this.network, tls });
  }

  /** The guard's check on saving. A name that is left to the proxy need not resolve here. */
  async checkOnSave(field: string, url: URL): Promise<Text[]> {
    const [{ guard, proxy }, hostname, port] = [this.network, hostnameOf(url), portOf(url)];
    const isLeftToProxy =
      /^https?:$/.test(url.protocol) && proxy?.carries(hostname, port) && guard.permitsByName(hostname, port);
    return isLeftToProxy ? [] : guard.checkOnSave(field, hostname, port);
  }

  /** For libraries that make requests of their own, to addresses that the operator has set. */
  fetcher(timeoutMs: number): typeof globalThis.fetch {
    const through: typeof fetch = (url, init) => fetch(url, { ...init, dispatcher: this.#agentFor(timeoutMs) });
    return through as unknown as typeof globalThis.fetch;
  }

  send({ url, headers, secrets, ...request }: HttpTarget & HttpRequest): Promise<Outcome> {
    return this.open({ url, headers, secrets })(request);
  }

  /** Does once what all requests to a target share. A name is still looked up and checked for each connection. */
  open({ url, headers: given, secrets: givenSecrets = [] }: HttpTarget): Send {
    const [origin, path, requestUrl] = [url.origin, url.pathname + url.search, maskUrl(url.href)];
    const sharedHeaders = Object.entries(withUserAgent(given)).flat();
    const secrets = [...givenSecrets, ...urlSecrets(url)];

    return async ({ method, headers: own, body, timeoutMs, mayStart, judge, judgeExcerpt, maxJudgedBytes }) => {
      const headers = sharedHeaders.slice();
      for (const name in own) headers.push(name, own[name] as string);
      const maxBodyBytes = judge ? (maxJudgedBytes ?? MAX_JUDGED_BYTES) : READ_BYTES;
      const bodyGraceMs = judge ? undefined : EXCERPT_GRACE_MS;
      const request = { origin, path, method, headers, body, timeoutMs, maxBodyBytes, bodyGraceMs, mayStart };
      const result = await exchange(this.#agentFor(timeoutMs), request);
      if ('answer' in result && result.answer.headers['content-encoding']) {
        result.answer = await decompress(result.answer, maxBodyBytes);
      }

      const outcome =
        'error' in result
          ? outcomeOfError(result.error, result.started)
          : judge
            ? await runInSlice(origin, result.answer.body.length, () => outcomeOfAnswer(result.answer, judge))
            : outcomeOfAnswer(result.answer, judge);
      if (outcome.kind === 'delivered' && outcome.responseBody)
        Object.assign(outcome, judgeExcerpt?.(outcome.responseBody));
      outcome.requestUrl = requestUrl;
      outcome.errorMessage &&= scrub(outcome.errorMessage, secrets);
      outcome.responseBody &&= excerptOf(scrub(outcome.responseBody, secrets));
      if ('answer' in result && isFinalNo(result.answer)) Object.assign(outcome, finalNo(outcome));
      return outcome;
    };
  }

  async close(): Promise<void> {
    const agents = [...this.#agents.values()];
    this.#agents.clear();
    await Promise.all(agents.map((agent) => agent.destroy()));
  }

  #agentFor(timeoutMs: number): Agent {
    const agent = this.#agents.get(timeoutMs) ?? new Agent({ factory: (origin) => this.#poolFor(origin, timeoutMs) });
    this.#agents.set(timeoutMs, agent);
    return agent;
  }

  #poolFor(origin: string | URL, timeoutMs: number): Pool {
    const dial = dialler(this.network, new URL(origin), timeoutMs);
    return new Pool(origin, {
      keepAliveTimeout: IDLE_SOCKET_MS,
      keepAliveMaxTimeout: 30_000,
      // Each exchange has one deadline of its own.
      headersTimeout: 0,
      bodyTimeout: 0,
      connect(_options, callback) {
        dial().then(
          (socket) => callback(null, socket),
          (error) => callback(error, null),
        );
      },
    });
  }
}

function outcomeOfAnswer(answer: Answer, judge: HttpRequest['judge']): Outcome {
  const outcome = outcomeOfStatus(answer.status, answer.headers['retry-after']?.toString());
  if (judge)
    Object.assign(
      outcome,
      judge(answer.status, answer.complete ? decode(answer, answer.body.length) : undefined, answer.headers),
    );
  outcome.responseStatus = answer.status;
  outcome.responseBody = decode(answer, READ_BYTES);
  return outcome;
}

function isFinalNo({ status, headers }: Answer): boolean {
  return status >= 400 && status < 500 && headers['x-zenith-retry']?.toString().trim().toLowerCase() === 'never';
}

/** The receiver's words are its answer's `message`, or else the whole answer. A host's refusal has them already. */
function finalNo({ errorCode, responseStatus, responseBody = '' }: Outcome): Partial<Outcome> {
  const reply = parseOrUndefined(responseBody);
  const words = isRecord(reply) && typeof reply.message === 'string' ? reply.message : responseBody;
  const said = {
    errorCode: FINAL_NO,
    errorMessage: `The receiver refused it for good: ${oneLine(words, 500) || `HTTP ${responseStatus}`}`,
  };
  return { kind: 'permanent', blamesReceiver: false, ...(errorCode !== 'host_refused' && said) };
}

function excerptOf(body: string): string {
  if (body.length * 3 <= EXCERPT_BYTES) return body;
  return body.slice(0, new TextEncoder().encodeInto(body, new Uint8Array(EXCERPT_BYTES)).read);
}

function withUserAgent(headers: Record<string, string>): Record<string, string> {
  const hasOwn = Object.keys(headers).some((name) => name.toLowerCase() === 'user-agent');
  return hasOwn ? headers : { 'User-Agent': 'zenith-bus', ...headers };
}
