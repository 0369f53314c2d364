// Calls /api/me with the portal's token, and asks for another when the bus refuses it.
import type { Failure } from '../../src/api/route.ts';
import type { Locale } from '../../src/base/text.ts';
import type { InboxProperties } from '../inbox.js';
import { translator } from './language.ts';

const READ_TIMEOUT_MS = 20_000;

export interface ClientOptions extends Pick<InboxProperties, 'url' | 'getToken' | 'session'> {
  readonly locale: Locale;
}

export class SignedOut extends Error {}

class TokenRefused extends Error {}

export type Call = <Data>(method: 'GET' | 'POST' | 'PUT', path: string, body?: object) => Promise<Data>;

export class Client {
  /** The options are read at each use, since they are the element's own properties. */
  constructor(private readonly options: ClientOptions) {}

  urlOf(path: string): URL {
    return new URL(`${this.options.url.replace(/\/$/, '')}/api/${path}`, document.baseURI);
  }

  /**
   * All the calls of `work` carry one token, so they are one person's. If the bus refuses that token, `work` runs once
   * more. The bus checks a token before it does anything, so that is safe even if its last call is a decision.
   */
  async withToken<Result>(work: (call: Call) => Promise<Result>): Promise<Result> {
    for (let tries = 0; tries < 2; tries++) {
      const token = await this.token();
      try {
        return await work((method, path, body) => this.#call(method, path, body, token));
      } catch (error) {
        if (!(error instanceof TokenRefused)) throw error;
      }
    }
    throw this.#signedOut();
  }

  async #call<Data>(method: string, path: string, body: object | undefined, token: string | undefined): Promise<Data> {
    const response = await this.#send(method, path, body, token);
    if (response.status === 401) throw new TokenRefused();
    const reply: { code: 0; data: Data } | Failure | null = await response.json().catch(() => null);
    if (response.ok && reply?.code === 0 && reply.data) return reply.data;
    if (reply?.code === response.status && reply.data === null && 'error' in reply) throw new Error(reply.message);
    // A proxy has answered, perhaps in JSON of its own, or the reply was cut short. Neither says what the bus did.
    throw this.#unanswered(method);
  }

  /** No token is kept, since one stays valid after its person has left the portal. */
  async token(): Promise<string | undefined> {
    const timeout = new Promise<never>((_resolve, reject) => setTimeout(reject, READ_TIMEOUT_MS));
    const token = await Promise.race([this.#callGetToken(), timeout]).catch((cause) => {
      const t = translator(this.options.locale);
      throw new Error(t('Your sign-in cannot be checked just now.', '暂时无法校验登录状态。'), { cause });
    });
    if (!token && !this.options.session) throw this.#signedOut();
    return token;
  }

  async #callGetToken(): Promise<string | undefined> {
    const token = (await this.options.getToken?.())?.trim();
    // Such as the portal's error page. No header could carry it, so the bus would never get to refuse it.
    if (token && !/^[!-~]+$/.test(token)) throw new Error('getToken gave something that is not a token');
    return token || undefined;
  }

  #send(method: string, path: string, body: object | undefined, token: string | undefined): Promise<Response> {
    return fetch(this.urlOf(`me/${path}`), {
      method,
      headers: {
        'Accept-Language': this.options.locale,
        ...(token && { Authorization: `Bearer ${token}` }),
        ...(body && { 'Content-Type': 'application/json' }),
      },
      body: body && JSON.stringify(body),
      // A decision waits as long as the engine takes.
      signal: method === 'GET' ? AbortSignal.timeout(READ_TIMEOUT_MS) : undefined,
    }).catch(() => {
      throw this.#unanswered(method);
    });
  }

  #signedOut(): SignedOut {
    const t = translator(this.options.locale);
    return new SignedOut(t('Sign in again to see your inbox.', '登录已失效，请重新登录后查看。'));
  }

  #unanswered(method: string): Error {
    const t = translator(this.options.locale);
    return new Error(
      method === 'GET'
        ? t('The service cannot be reached.', '无法连接到服务。')
        : t(
            'No answer came from the service, so this may or may not have been done.',
            '没有收到服务的响应，操作可能已生效，也可能没有。',
          ),
    );
  }
}
