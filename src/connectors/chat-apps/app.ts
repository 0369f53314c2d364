// What all chat apps share: the token, and what a reply means. Each vendor's file builds its requests and its card.

import { z } from 'zod';
import { invalidField } from '../../base/errors.ts';
import { oneLine, type Text, text } from '../../base/text.ts';
import { httpUrl } from '../../outbound/fields.ts';
import type { HttpClient } from '../../outbound/http.ts';
import { badAddressee, failure, type Outcome } from '../../outbound/outcome.ts';
import type { Connector } from '../connector.ts';
import type { ConfigOf } from '../description.ts';
import { ENDPOINT, setting } from '../description.ts';
import type { ConnectorType, Destination, SendAttempt } from '../destination.ts';
import type { Message } from '../message.ts';
import { type Token, TokenCache, type TokenResult } from '../token-cache.ts';
import { judgeByVendorReply, type ReplyHeaders, type VendorReply } from '../vendor-reply.ts';
import type { ChatRules } from './rules.ts';

export interface VendorRequest {
  method?: 'GET' | 'PUT' | 'PATCH';
  path: string;
  query?: Record<string, string>;
  headers?: Record<string, string>;
  body?: object;
}

export interface ChatReply extends VendorReply {
  /** What a later update of the card needs. */
  receipt?: string;
  token?: Token;
  tokenRefused?: boolean;
  /** The id does not belong to anyone whom this app may message. */
  noSuchPerson?: boolean;
  /** The card is too old to update, or has been recalled. */
  cardIsGone?: boolean;
  /** An earlier attempt made the card, but could not deliver it. */
  cardExists?: boolean;
}

export interface ChatApp<Config = unknown, Credentials = unknown>
  extends Pick<ConnectorType, 'name' | 'label' | 'settings' | 'rateLimit'> {
  endpoint: string;
  rules: ChatRules<Config, Credentials>;
  /** Lists the settings that must change before presses can be verified. Absent if the vendor never allows that. */
  missingForButtons?(config: Config, credentials: Credentials): string[];
  /** The request for a token. For a vendor with a `fixedToken`, it only tests that token. */
  tokenRequest(config: Config, credentials: Credentials): VendorRequest;
  fixedToken?(credentials: Credentials): string;
  withToken(token: string): Pick<VendorRequest, 'query' | 'headers'>;
  /** `key` is unguessable, and the same for each attempt. The vendor returns it with a button press. */
  sendRequest(message: Message, to: string, key: string, connector: Connector<Config, Credentials>): VendorRequest;
  /** Follows a reply with `cardExists`. */
  deliverRequest?(to: string, key: string, config: Config): VendorRequest;
  updateRequest(
    message: Message,
    receipt: string,
    key: string,
    connector: Connector<Config, Credentials>,
  ): VendorRequest;
  parseReply(body: string, headers?: ReplyHeaders): ChatReply | undefined;
}

const commonSettings = {
  endpoint: setting(httpUrl.nullish(), ENDPOINT, {
    decidesTrust: true,
    placeholder: text("The vendor's usual", '默认为官方地址'),
  }),
  approveButtons: setting(
    z.boolean().optional(),
    text('Approve and Reject buttons on cards', '在卡片上显示同意、驳回按钮'),
    {
      help: text(
        'Turning these on, and then changing chat ids or this app, needs the permission to configure approvals.',
        '开启后，修改聊天账号或此应用的配置都需要“配置聊天审批”权限。',
      ),
    },
  ),
};
type Config = ConfigOf<typeof commonSettings>;
type Credentials = Record<string, string | undefined>;

export function chatAppConnector(app: ChatApp): ConnectorType<Config, Credentials> {
  const approveButtons = { ...commonSettings.approveButtons, isApiOnly: !app.missingForButtons };
  return {
    name: app.name,
    label: app.label,
    kind: 'chatApp',
    settings: { ...app.settings, ...commonSettings, approveButtons },
    check(config, credentials) {
      const reason = config.approveButtons && findButtonsProblem(app.missingForButtons?.(config, credentials));
      if (reason) throw invalidField('config.approveButtons', reason);
    },
    rateLimit: app.rateLimit,
    addresses: ({ endpoint }) => [{ field: 'config.endpoint', url: new URL(endpoint ?? app.endpoint) }],
    open: (connector, http) => new ChatDestination(app, connector, http),
  };
}

function findButtonsProblem(missing: string[] | undefined): Text | undefined {
  if (!missing) {
    return text(
      "is not possible, since this vendor's signature does not cover a press",
      '该平台的回调签名不覆盖请求内容，无法使用审批按钮',
    );
  }
  const names = missing.join(', ');
  return names ? text(`needs ${names}, to check who presses`, `需要 ${names} 才能校验操作人`) : undefined;
}

class ChatDestination implements Destination {
  readonly #tokens = new TokenCache(() => this.#requestToken());
  /** Tokens that have worked. If one of them is refused later, it has only expired. */
  readonly #workingTokens = new WeakSet<Token>();

  constructor(
    private readonly app: ChatApp,
    private readonly connector: Connector<Config, Credentials>,
    private readonly http: HttpClient,
  ) {}

  async sendMessage(message: Message, attempt: SendAttempt): Promise<Outcome> {
    const { to = '' } = message;
    if (!this.app.rules.isOnePerson(to)) {
      return failure('permanent', 'chat_id_invalid', 'Not sent: the chat id is not that of one person at this vendor');
    }
    const request = this.app.sendRequest(message, to, attempt.operationKey, this.connector);
    const first = await this.#callWithToken(request, attempt);
    const delivery =
      first.reply?.cardExists && this.app.deliverRequest?.(to, attempt.operationKey, this.connector.config);
    const { outcome, reply } = delivery ? await this.#callWithToken(delivery, attempt) : first;
    if (reply?.noSuchPerson) return { ...outcome, ...badAddressee('chat_id_unknown', outcome.errorMessage ?? '') };
    return { ...outcome, result: reply?.receipt };
  }

  async update(message: Message, receipt: string, attempt: SendAttempt): Promise<Outcome> {
    const request = this.app.updateRequest(message, receipt, attempt.operationKey, this.connector);
    const { outcome, reply } = await this.#callWithToken(request, attempt);
    // No retry can fix these, and presses on the card are still verified.
    const isNotUpdatable = reply?.cardIsGone || reply?.noSuchPerson;
    return isNotUpdatable ? { ...outcome, kind: 'skipped', errorCode: 'card_not_updatable' } : outcome;
  }

  async check(): Promise<Outcome> {
    return (await this.#signIn()).outcome;
  }

  async #callWithToken(request: VendorRequest, attempt: SendAttempt): Promise<CallResult> {
    const token = await this.#tokens.get();
    if (!('value' in token)) return { outcome: token };
    const { query, headers } = this.app.withToken(token.value);
    const signed = { ...request, headers, query: { ...request.query, ...query } };
    // The operation key is masked because it is the card's key, and some vendors echo the card.
    const { outcome, reply } = await this.#call(signed, [token.value, attempt.operationKey], attempt.mayStart);
    if (reply?.ok) this.#workingTokens.add(token);
    if (!reply?.tokenRefused) return { outcome, reply };
    this.#tokens.drop(token);
    const hasExpired = this.#workingTokens.has(token) && !this.app.fixedToken;
    return { outcome: { ...outcome, retryAtOnce: hasExpired, blamesReceiver: !hasExpired }, reply };
  }

  async #requestToken(): Promise<TokenResult> {
    const value = this.app.fixedToken?.(this.connector.credentials);
    if (value) return { value, lifetimeMs: Number.POSITIVE_INFINITY };
    const { outcome, reply } = await this.#signIn();
    if (reply?.token && /^[!-~]+$/.test(reply.token.value)) return reply.token;
    if (outcome.kind === 'permanent') return outcome;
    const reason = `Not sent: there is no access token (${oneLine(outcome.errorMessage ?? 'the answer held none', 300)})`;
    return { ...failure('notSent', 'no_token', reason), blamesReceiver: true, requestUrl: outcome.requestUrl };
  }

  /** The response body stays out of the record, because it holds the token. */
  async #signIn(): Promise<CallResult> {
    const { outcome, reply } = await this.#call(
      this.app.tokenRequest(this.connector.config, this.connector.credentials),
      [],
    );
    return { outcome: { ...outcome, responseBody: undefined }, reply };
  }

  async #call(request: VendorRequest, secrets: string[], mayStart?: () => boolean): Promise<CallResult> {
    const { config, credentials, timeoutMs } = this.connector;
    const url = new URL(config.endpoint ?? this.app.endpoint);
    url.pathname = url.pathname.replace(/\/$/, '') + request.path;
    url.search = new URLSearchParams(request.query).toString();
    let reply: ChatReply | undefined;
    const outcome = await this.http.send({
      url,
      method: request.method ?? 'POST',
      headers: { ...(request.body && { 'Content-Type': 'application/json; charset=utf-8' }), ...request.headers },
      body: request.body && JSON.stringify(request.body),
      timeoutMs,
      mayStart,
      secrets: [...secrets, ...Object.values(credentials).map(String)],
      judge: judgeByVendorReply((body, _status, headers) => {
        reply = this.app.parseReply(body, headers);
        return reply;
      }),
    });
    return { outcome, reply };
  }
}

interface CallResult {
  outcome: Outcome;
  reply?: ChatReply;
}
