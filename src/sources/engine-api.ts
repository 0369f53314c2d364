// An engine's JSON API, through a source's connector, which gives the address, the credentials and the guard.

import { setTimeout as sleep } from 'node:timers/promises';
import { MIB } from '../base/memory.ts';
import { oneLine } from '../base/text.ts';
import { steadyNow } from '../base/time.ts';
import type { ConnectorRow } from '../connectors/connector.ts';
import type { EndpointClient } from '../connectors/endpoint.ts';
import { parseOrUndefined } from '../json/parse.ts';
import { isRecord, stringifyExact } from '../json/raw.ts';
import type { HttpRequest } from '../outbound/http.ts';
import { failure, isSuccess, type Outcome } from '../outbound/outcome.ts';

const MAX_ANSWER_BYTES = 16 * MIB;

export type Query = Record<string, string | number | boolean | undefined>;

/** A write is part of one job's attempt. */
export interface Write {
  operationKey: string;
  mayStart?(): boolean;
}

interface Options extends Partial<Write> {
  /** A bearer token to send in place of the connector's credentials. */
  userToken?: string;
}

/** A request that got no 2xx. `said` is the `message` of the engine's answer. */
export class EngineError extends Error {
  constructor(
    readonly outcome: Outcome,
    readonly said?: string,
  ) {
    super(outcome.errorMessage);
  }

  get status(): number | undefined {
    return this.outcome.responseStatus;
  }
}

/** Gives `fallback` if the engine answers with one of these statuses. */
export function orElse<Fallback>(fallback: Fallback, ...statuses: number[]): (error: unknown) => Fallback {
  return (error) => {
    if (error instanceof EngineError && statuses.includes(error.status ?? 0)) return fallback;
    throw error;
  };
}

export class EngineApi {
  /** How far the engine's clock was ahead of ours at its last answer. Its `Date` header is exact only to a second. */
  clockAheadMs = 0;
  /** When the latest requests were allowed to start. */
  readonly #starts: number[] = [];

  constructor(
    private readonly endpoints: EndpointClient,
    private readonly connector: ConnectorRow,
  ) {}

  /** It changes nothing, so its failure never makes an outcome unknown. Numbers are exact. */
  async read<Reply>(path: string, query: Query = {}, options: Options = {}): Promise<Reply> {
    const pairs = Object.entries(query).flatMap(([name, value]): [string, string][] =>
      value === undefined ? [] : [[name, String(value)]],
    );
    const url = pairs.length > 0 ? `${path}?${new URLSearchParams(pairs)}` : path;
    const reply = await this.#send(url, { method: 'GET', headers: {} }, options).catch(asNotSent);
    if (reply !== undefined) return reply as Reply;
    throw new EngineError(
      failure('notSent', 'unreadable_reply', `GET ${path}: the answer is not JSON of under 16 MiB`),
    );
  }

  post<Reply>(path: string, body: object, options: Options & Write): Promise<Reply> {
    const headers = { 'Content-Type': 'application/json', 'X-Idempotency-Key': options.operationKey };
    return this.#send(path, { method: 'POST', headers, body: stringifyExact(body) }, options) as Promise<Reply>;
  }

  async #send(
    url: string,
    request: Omit<HttpRequest, 'timeoutMs'>,
    { userToken, mayStart }: Options,
  ): Promise<unknown> {
    const { connector } = this;
    await this.#waitForRateLimit();
    let reply: unknown;
    const outcome = await this.endpoints.open({ tenantId: connector.tenantId, url, connector, userToken }, {}).send({
      ...request,
      headers: { ...request.headers, Accept: 'application/json' },
      timeoutMs: connector.timeoutMs,
      maxJudgedBytes: MAX_ANSWER_BYTES,
      mayStart,
      judge: (status, body, headers) => {
        this.clockAheadMs = Date.parse(String(headers?.date)) - Date.now() || 0;
        if (isSuccess(status)) reply = parseOrUndefined(body ?? '');
        return undefined;
      },
    });
    if (outcome.kind === 'delivered') return reply;
    // The record's copy of the answer has had its secrets taken out.
    const refusal = parseOrUndefined(outcome.responseBody ?? '');
    const said = isRecord(refusal) && typeof refusal.message === 'string' ? oneLine(refusal.message, 500) : undefined;
    const errorMessage = `${request.method} ${url.split('?')[0]}: ${outcome.errorMessage}${said ? `: ${said}` : ''}`;
    throw new EngineError({ ...outcome, errorMessage }, said);
  }

  /** The connector's gate counts jobs, and a poll is none, while one reading may be many requests. */
  async #waitForRateLimit(): Promise<void> {
    const { rateLimitEnabled, rateLimitMax, rateLimitWindowSec } = this.connector;
    if (!rateLimitEnabled) return;
    const oldest = this.#starts.length < rateLimitMax ? undefined : this.#starts.shift();
    const waitMs = oldest === undefined ? 0 : Math.max(0, oldest + rateLimitWindowSec * 1000 - steadyNow());
    this.#starts.push(steadyNow() + waitMs);
    if (waitMs > 0) await sleep(waitMs);
  }
}

/** For a step that comes before the write itself, which has therefore not been sent. */
export function asNotSent(error: unknown): never {
  if (!(error instanceof EngineError) || error.outcome.kind !== 'unknown') throw error;
  throw new EngineError({ ...error.outcome, kind: 'notSent' }, error.said);
}
