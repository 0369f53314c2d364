// The routes of single sign-on: to the provider and back, switching tenant, and signing out.
import { randomBytes } from 'node:crypto';
import { z } from 'zod';
import { NO_TENANT } from '../api/caller.ts';
import { hostId } from '../api/host-id.ts';
import { type Route, route } from '../api/route.ts';
import { forbidden, notFound } from '../base/errors.ts';
import type { Log } from '../base/log.ts';
import { text } from '../base/text.ts';
import type { Database } from '../db/database.ts';
import type { Cipher } from '../secrets/cipher.ts';
import { Provider, type ProviderSettings, type SignInChecks, UnusableClaims } from './provider.ts';
import { explainProviderError } from './provider-errors.ts';
import {
  cookieHeader,
  endSession,
  moveSession,
  readCookie,
  SESSION_COOKIE,
  SESSION_SEC,
  startSession,
} from './sessions.ts';

const PATH = 'api/access/sso';
const SIGN_IN_SEC = 15 * 60;
const COOKIE_AAD = 'sign-in';
/** The page to return to travels in a cookie, and cookies are limited in size. */
const MAX_PAGE_LENGTH = 1_500;
const NO_GROUPS_REMEDY =
  'The provider named no groups. Check ZENITH_OIDC_GROUPS_CLAIM, and whether ZENITH_OIDC_SCOPES needs the scope "groups".';

/** Why a sign-in failed. The console gets it in its URL, as `signInFault`. */
export type SignInFault = 'provider_down' | 'expired' | 'refused' | 'no_role' | UnusableClaims['code'];

/** A sign-in that is under way. It is sealed in a cookie, so any process can finish it, and only in that browser. */
interface PendingSignIn extends SignInChecks {
  page: string;
  until: number;
}

export const signInOffer = z.object({
  /** Null without single sign-on. */
  signInUrl: z.string().nullable(),
  hasSession: z.boolean(),
});

interface SignInDeps {
  db: Database;
  cipher: Cipher;
  settings: ProviderSettings & { publicUrl?: string };
  fetch: typeof fetch;
  log: Log;
}

export function signInRoutes({ db, cipher, settings, fetch, log }: SignInDeps): Route[] {
  const provider = new Provider(settings, fetch);
  function getBaseUrl(): URL {
    if (!settings.oidcIssuer || !settings.publicUrl) throw notFound(text('sign-on provider', '单点登录服务'));
    return new URL(settings.publicUrl.replace(/\/*$/, '/'));
  }

  async function startSignIn(returnTo = ''): Promise<Response> {
    const [baseUrl, random] = [getBaseUrl(), () => randomBytes(32).toString('base64url')];
    const [state, page] = [random(), parseReturnPage(returnTo, baseUrl)];
    const pending: PendingSignIn = {
      state,
      nonce: random(),
      verifier: random(),
      page,
      until: Date.now() + SIGN_IN_SEC * 1000,
    };
    try {
      const url = await provider.signInUrl(new URL(`${PATH}/callback`, baseUrl).href, pending);
      return redirect(
        url,
        cookieHeader(baseUrl, pendingCookieName(state), cipher.sealJson(pending, COOKIE_AAD), SIGN_IN_SEC),
      );
    } catch (error) {
      const problem = explainProviderError(error);
      log.error(
        problem,
        problem.remedy ? 'Single sign-on is set up wrongly' : 'The sign-on provider cannot be reached',
      );
      return redirect(consoleUrl(baseUrl, page, problem.remedy ? 'refused' : 'provider_down'));
    }
  }

  async function finishSignIn(request: Request): Promise<Response> {
    const baseUrl = getBaseUrl();
    // This rebuilds the URL that the browser used, since a host or a proxy may have removed the path prefix.
    const callback = new URL(`${PATH}/callback${new URL(request.url).search}`, baseUrl);
    const cookie = pendingCookieName(callback.searchParams.get('state') ?? '');
    const pending = cipher.openJson<PendingSignIn>(readCookie(request.headers, cookie) ?? null, COOKIE_AAD);
    if (!pending || pending.until < Date.now()) return redirect(consoleUrl(baseUrl, pending?.page ?? '', 'expired'));

    const clearCookie = cookieHeader(baseUrl, cookie, '', 0);
    function refuse(fault: SignInFault, details: object): Response {
      log.warn({ fault, ...details }, 'A sign-in was refused');
      return redirect(consoleUrl(baseUrl, pending?.page ?? '', fault), clearCookie);
    }
    const person = await provider.fetchPerson(callback, pending).catch((error: Error) => error);
    if (person instanceof Error) return refuse(classifyError(person), explainProviderError(person));
    const token = await startSession(db, person);
    if (!token) {
      const { userId, groups } = person;
      const remedy = groups.length === 0 ? NO_GROUPS_REMEDY : undefined;
      return refuse('no_role', { userId, groups: groups.slice(0, 20), remedy });
    }
    return redirect(
      consoleUrl(baseUrl, pending.page),
      clearCookie,
      cookieHeader(baseUrl, SESSION_COOKIE, token, SESSION_SEC),
    );
  }

  const browserRoute = { method: 'GET', access: 'public', reply: z.null(), redirects: true } as const;
  return [
    route({
      method: 'GET',
      path: `/${PATH}`,
      name: 'getSignInOffer',
      summary: 'Whether single sign-on is offered, and where it begins',
      access: 'public',
      reply: signInOffer,
      handle: async ({ request }) => ({
        signInUrl: settings.oidcIssuer ? new URL(`${PATH}/start`, getBaseUrl()).href : null,
        hasSession: Boolean(settings.oidcIssuer && readCookie(request.headers, SESSION_COOKIE)),
      }),
    }),
    route({
      ...browserRoute,
      path: `/${PATH}/start`,
      name: 'startSignIn',
      summary: 'Send a browser to the provider',
      query: z.object({ returnTo: z.string().optional() }),
      handle: ({ query }) => startSignIn(query.returnTo),
    }),
    route({
      ...browserRoute,
      path: `/${PATH}/callback`,
      name: 'finishSignIn',
      summary: 'Where the provider sends a browser back to',
      handle: ({ request }) => finishSignIn(request),
    }),
    route({
      method: 'PUT',
      path: '/api/access/session',
      name: 'moveSession',
      summary: 'Move the session to another tenant in which its person has a role',
      access: 'authenticated',
      body: z.strictObject({ tenantId: hostId.nullable() }),
      reply: z.null(),
      async handle({ caller: { session }, body }) {
        const tenantId = body.tenantId ?? NO_TENANT;
        if (!session?.tenantIds.includes(tenantId)) {
          throw forbidden(
            text('This needs a session with a role in that tenant.', '需要在该租户中拥有角色的登录会话。'),
          );
        }
        await moveSession(db, session.sha256, tenantId);
        return null;
      },
    }),
    route({
      method: 'DELETE',
      path: '/api/access/session',
      name: 'signOut',
      summary: 'Sign out',
      access: 'authenticated',
      reply: z.null(),
      async handle({ caller: { session }, addReplyHeader }) {
        if (!session) return null;
        await endSession(db, session.sha256);
        addReplyHeader(...cookieHeader(getBaseUrl(), SESSION_COOKIE, '', 0));
        return null;
      },
    }),
  ];
}

/** Each sign-in has a cookie of its own, since two tabs may each have begun one. */
function pendingCookieName(state: string): string {
  return `zenith_sign_in_${state.slice(0, 12).replace(/\W/g, '_')}`;
}

/** Returns the fragment of `returnTo`, which names a console page. Any other URL is dropped: no open redirect. */
function parseReturnPage(returnTo: string, baseUrl: URL): string {
  const url = URL.parse(returnTo, baseUrl.href);
  const isOwn = url?.origin === baseUrl.origin && url.pathname.replace(/\/?$/, '/') === baseUrl.pathname;
  return isOwn && url.hash.length <= MAX_PAGE_LENGTH ? url.hash : '';
}

/** The URL always has a fragment, or the browser would keep the fragment from before the redirect. */
function consoleUrl(baseUrl: URL, page: string, fault?: SignInFault): URL {
  const query = fault ? `${page.includes('?') ? '&' : '?'}signInFault=${fault}` : '';
  return new URL((page || '#/') + query, baseUrl);
}

function classifyError(error: Error): SignInFault {
  if (error instanceof UnusableClaims) return error.code;
  const { code, status = 0 } = error as { code?: string; status?: number };
  const hadNoAnswer =
    !code?.startsWith('OAUTH_') || code === 'OAUTH_TIMEOUT' || code === 'OAUTH_RESPONSE_IS_NOT_CONFORM';
  return hadNoAnswer || status >= 500 ? 'provider_down' : 'refused';
}

function redirect(to: URL, ...cookies: [string, string][]): Response {
  return new Response(null, {
    status: 303,
    headers: [['Location', to.href], ['Cache-Control', 'no-store'], ...cookies],
  });
}
