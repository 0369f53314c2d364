// What all chat apps share: the token, and what an answer means. A vendor's own file has its requests and its card.

import { z } from 'zod';
import { addIssue } from '../../api/validate.ts';
import { oneLine } from '../../base/one-line.ts';
import { text } from '../../base/text.ts';
import { httpUrl } from '../../outbound/fields.ts';
import type { HttpClient } from '../../outbound/http.ts';
import { failure, type Outcome } from '../../outbound/outcome.ts';
import type { Connector } from '../connector.ts';
import type { ConnectorType, Destination, SendAttempt } from '../destination.ts';
import type { Message } from '../message.ts';
import { type Granted, type Token, Tokens } from '../tokens.ts';
import { judgeBy, type Verdict } from '../verdict.ts';
import type { ChatRules } from './rules.ts';

export interface VendorRequest {
  method?: 'GET' | 'PUT' | 'PATCH';
  path: string;
  query?: Record<string, string>;
  headers?: Record<string, string>;
  body?: object;
}

export interface ChatVerdict extends Verdict {
  /** What a later update of the card needs. */
  receipt?: string;
  token?: Token;
  tokenRefused?: boolean;
  /** Nobody whom this app may write to has that id. */
  noSuchPerson?: boolean;
}

export interface ChatApp<Config, Credentials> {
  endpoint: string;
  config: z.ZodObject & z.ZodType<Config>;
  credentials: z.ZodType<Credentials>;
  rateLimit: { max: number; windowSec: number };
  deduplicatesForMs?: number;
  rules: ChatRules<Config, Credentials>;
  /** The settings whose present values keep the bus from checking a press. */
  unfitForPresses?(config: Config, credentials: Credentials): string[];
  /** Asks for a token. For a vendor whose token is itself a credential, it only tests that. */
  signIn(config: Config, credentials: Credentials): VendorRequest;
  fixedToken?(credentials: Credentials): string;
  withToken(token: string): Pick<VendorRequest, 'query' | 'headers'>;
  /** `key` is unguessable, and the same for each attempt. A press brings it back. */
  send(message: Message, to: string, key: string, connector: Connector<Config, Credentials>): VendorRequest;
  update(message: Message, receipt: string, key: string, connector: Connector<Config, Credentials>): VendorRequest;
  read(body: string): ChatVerdict | undefined;
}

const common = z.strictObject({ endpoint: httpUrl.nullish(), approveButtons: z.boolean().optional() });
type Common = z.output<typeof common>;

export function chatConnector<Config, Credentials extends Record<string, string | undefined>>(
  app: ChatApp<Config, Credentials>,
): ConnectorType<Config & Common, Credentials> {
  const config = common.extend(app.config.shape) as z.ZodType as z.ZodType<Config & Common>;
  return {
    channel: 'chat',
    settings: z.object({ config, credentials: app.credentials }).superRefine(({ config, credentials }, context) => {
      const why = config.approveButtons && whyNoButtons(app.unfitForPresses?.(config, credentials));
      if (why) addIssue(context, why, ['config', 'approveButtons']);
    }),
    rateLimit: app.rateLimit,
    deduplicatesForMs: app.deduplicatesForMs,
    chat: app.rules,
    addresses: ({ endpoint }) => [{ field: 'config.endpoint', url: new URL(endpoint ?? app.endpoint) }],
    open: (connector, http) => new ChatDestination(app, connector, http),
  };
}

function whyNoButtons(unfit: string[] | undefined): ReturnType<typeof text> | undefined {
  if (!unfit) {
    return text(
      "is not possible, since this vendor's signature does not cover a press",
      '该平台的回调签名不覆盖请求内容，无法使用审批按钮',
    );
  }
  const names = unfit.join(', ');
  return names ? text(`needs ${names}, to check who presses`, `需要 ${names} 才能校验操作人`) : undefined;
}

class ChatDestination<Config, Credentials extends Record<string, string | undefined>> implements Destination {
  readonly #tokens = new Tokens(() => this.#askForToken());
  /** If one of these is refused, it has only expired. */
  readonly #proven = new WeakSet<Token>();

  constructor(
    private readonly app: ChatApp<Config, Credentials>,
    private readonly connector: Connector<Config & Common, Credentials>,
    private readonly http: HttpClient,
  ) {}

  async tell(message: Message, attempt: SendAttempt): Promise<Outcome> {
    const { to = '' } = message;
    if (!this.app.rules.isOnePerson(to)) {
      return failure('permanent', 'chat_id_invalid', 'Not sent: the chat id is not that of one person at this vendor');
    }
    const request = this.app.send(message, to, attempt.operationKey, this.connector);
    const { outcome, verdict } = await this.#callWithToken(request, attempt);
    if (verdict?.noSuchPerson) return { ...outcome, kind: 'permanent', errorCode: 'chat_id_unknown' };
    return { ...outcome, result: verdict?.receipt };
  }

  async update(message: Message, receipt: string, attempt: SendAttempt): Promise<Outcome> {
    const request = this.app.update(message, receipt, attempt.operationKey, this.connector);
    const { outcome, verdict } = await this.#callWithToken(request, attempt);
    // The card is too old, or has been recalled. Nobody can mend that, and a press on it is still checked.
    const isFixed = outcome.kind === 'refused' && verdict && !verdict.blocksAll && !verdict.tokenRefused;
    return isFixed ? { ...outcome, kind: 'skipped', errorCode: 'card_not_updatable' } : outcome;
  }

  async check(): Promise<Outcome> {
    return (await this.#signIn()).outcome;
  }

  async #callWithToken(request: VendorRequest, attempt: SendAttempt): Promise<Answer> {
    const token = await this.#tokens.get();
    if (!('value' in token)) return { outcome: token };
    const { query, headers } = this.app.withToken(token.value);
    const signed = { ...request, headers, query: { ...request.query, ...query } };
    // Some vendors echo the card, and with it the key.
    const { outcome, verdict } = await this.#call(signed, [token.value, attempt.operationKey], attempt.mayStart);
    if (verdict?.ok) this.#proven.add(token);
    if (!verdict?.tokenRefused) return { outcome, verdict };
    this.#tokens.drop(token);
    const hasExpired = this.#proven.has(token) && !this.app.fixedToken;
    return { outcome: { ...outcome, retryAtOnce: hasExpired, blamesReceiver: !hasExpired }, verdict };
  }

  async #askForToken(): Promise<Granted> {
    const value = this.app.fixedToken?.(this.connector.credentials);
    if (value) return { value, lifetimeMs: Number.POSITIVE_INFINITY };
    const { outcome, verdict } = await this.#signIn();
    if (verdict?.token && /^[!-~]+$/.test(verdict.token.value)) return verdict.token;
    if (outcome.kind === 'permanent') return outcome;
    const why = `Not sent: there is no access token (${oneLine(outcome.errorMessage ?? 'the answer held none', 300)})`;
    return { ...failure('notSent', 'no_token', why), blamesReceiver: true, requestUrl: outcome.requestUrl };
  }

  /** Its answer stays out of the record, since it holds the token. */
  async #signIn(): Promise<Answer> {
    const { outcome, verdict } = await this.#call(
      this.app.signIn(this.connector.config, this.connector.credentials),
      [],
    );
    return { outcome: { ...outcome, responseBody: undefined }, verdict };
  }

  async #call(request: VendorRequest, secrets: string[], mayStart?: () => boolean): Promise<Answer> {
    const { config, credentials, timeoutMs } = this.connector;
    const url = new URL(config.endpoint ?? this.app.endpoint);
    url.pathname = url.pathname.replace(/\/$/, '') + request.path;
    url.search = new URLSearchParams(request.query).toString();
    let verdict: ChatVerdict | undefined;
    const outcome = await this.http.send({
      url,
      method: request.method ?? 'POST',
      headers: { ...(request.body && { 'Content-Type': 'application/json; charset=utf-8' }), ...request.headers },
      body: request.body && JSON.stringify(request.body),
      timeoutMs,
      mayStart,
      secrets: [...secrets, ...Object.values(credentials).map(String)],
      judge: judgeBy((body) => {
        verdict = this.app.read(body);
        return verdict;
      }),
    });
    return { outcome, verdict };
  }
}

interface Answer {
  outcome: Outcome;
  verdict?: ChatVerdict;
}
