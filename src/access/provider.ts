// The OpenID Connect client: builds the sign-in URL, and identifies the person who comes back.
import type { Configuration, ServerMetadata } from 'openid-client';
import { hostId } from '../api/host-id.ts';
import { unique } from '../base/collections.ts';
import { oneLine } from '../base/text.ts';
import { cleanText } from '../db/sql.ts';
import { isRecord } from '../json/raw.ts';
import { isClientRefused } from './provider-errors.ts';
import type { Person } from './sessions.ts';

export interface ProviderSettings {
  oidcIssuer?: string;
  oidcClientId?: string;
  oidcClientSecret?: string;
  oidcScopes: string;
  oidcUserClaim: string;
  oidcGroupsClaim: string;
}

/** The values that the provider's response must match. */
export interface SignInChecks {
  state: string;
  nonce: string;
  verifier: string;
}

/** The provider authenticated a person, but its claims do not identify them. */
export class UnusableClaims extends Error {
  constructor(
    readonly code: 'no_user' | 'email_unverified',
    message: string,
  ) {
    super(message);
  }
}

export class Provider {
  #discovery: Promise<Configuration> | undefined;

  constructor(
    private readonly settings: ProviderSettings,
    private readonly fetch: typeof globalThis.fetch,
  ) {}

  async signInUrl(redirectUri: string, { state, nonce, verifier }: SignInChecks): Promise<URL> {
    const [client, configuration] = await Promise.all([import('openid-client'), this.#discover()]);
    const scopes = unique(['openid', ...(this.settings.oidcScopes.match(/[^\s,]+/g) ?? [])]);
    return client.buildAuthorizationUrl(configuration, {
      redirect_uri: redirectUri,
      scope: scopes.join(' '),
      state,
      nonce,
      code_challenge: await client.calculatePKCECodeChallenge(verifier),
      code_challenge_method: 'S256',
    });
  }

  async fetchPerson(callback: URL, { state, nonce, verifier }: SignInChecks): Promise<Person> {
    const [client, configuration] = await Promise.all([import('openid-client'), this.#discover()]);
    const checks = { expectedState: state, expectedNonce: nonce, pkceCodeVerifier: verifier, idTokenExpected: true };
    const tokens = await client.authorizationCodeGrant(configuration, callback, checks).catch(async (error) => {
      // A provider lists the methods of all its clients, and ours may be registered for Basic only. The code is still
      // unused, because a provider authenticates the client first.
      if (!isClientRefused(error) || !offersSecretInBody(configuration.serverMetadata())) throw error;
      return client.authorizationCodeGrant(await this.#fetchConfiguration({ onlyBasic: true }), callback, checks);
    });
    const idClaims = tokens.claims() ?? { sub: '' };
    const { oidcUserClaim, oidcGroupsClaim } = this.settings;
    // Some providers put only `sub` in the ID token.
    const lacksClaims = [oidcUserClaim, oidcGroupsClaim].some((name) => readClaim(idClaims, name) === undefined);
    const needsUserInfo = lacksClaims && configuration.serverMetadata().userinfo_endpoint;
    const userInfo = needsUserInfo ? await client.fetchUserInfo(configuration, tokens.access_token, idClaims.sub) : {};
    return toPerson([idClaims, userInfo], this.settings);
  }

  async readMetadata(): Promise<ServerMetadata> {
    return (await this.#discover()).serverMetadata();
  }

  /**
   * Discovery runs for each sign-in, so nobody is sent to a provider that is down. Concurrent calls share a request.
   */
  #discover(): Promise<Configuration> {
    this.#discovery ??= this.#fetchConfiguration().finally(() => {
      this.#discovery = undefined;
    });
    return this.#discovery;
  }

  async #fetchConfiguration({ onlyBasic = false } = {}): Promise<Configuration> {
    const client = await import('openid-client');
    const { oidcIssuer = '', oidcClientId = '', oidcClientSecret } = this.settings;
    const issuer = new URL(oidcIssuer);
    return client.discovery(
      issuer,
      oidcClientId,
      undefined,
      (server, ...rest) =>
        (!onlyBasic && offersSecretInBody(server) ? client.ClientSecretPost : client.ClientSecretBasic)(
          oidcClientSecret,
        )(server, ...rest),
      {
        [client.customFetch]: (url, options) => this.fetch(url, options as RequestInit),
        timeout: 10,
        execute: [
          client.enableNonRepudiationChecks,
          ...(issuer.protocol === 'http:' ? [client.allowInsecureRequests] : []),
        ],
      },
    );
  }
}

/** The body is preferred, because some providers do not decode the id and the secret in a Basic header. */
function offersSecretInBody(server: Pick<ServerMetadata, 'token_endpoint_auth_methods_supported'>): boolean {
  return server.token_endpoint_auth_methods_supported?.includes('client_secret_post') === true;
}

/** A claim gives groups as one name, as a list, or as the keys of an object, where `false` is no membership. */
function toGroups(claim: unknown): string[] {
  const namesIn = (entry: unknown): string[] =>
    isRecord(entry) ? Object.keys(entry).filter((name) => entry[name]) : [String(entry)];
  return [claim ?? []].flat().flatMap(namesIn).map(cleanText);
}

/** Tries `name` whole first, because a claim named by a URL has dots. Otherwise the dots separate a path. */
function readClaim(claims: Record<string, unknown>, name: string): unknown {
  return (
    claims[name] ??
    name.split('.').reduce<unknown>((parent, key) => (isRecord(parent) ? parent[key] : undefined), claims)
  );
}

function toPerson(sources: Record<string, unknown>[], { oidcUserClaim, oidcGroupsClaim }: ProviderSettings): Person {
  const findSource = (name: string): Record<string, unknown> =>
    sources.find((claims) => readClaim(claims, name) !== undefined) ?? {};
  const read = (name: string): unknown => readClaim(findSource(name), name);

  const user = read(oidcUserClaim);
  // A number beyond 2^53 has been rounded, and may be another user's id.
  const userId = (typeof user === 'string' || Number.isSafeInteger(user)) && hostId.safeParse(user).data;
  if (!userId) throw new UnusableClaims('no_user', `The claim ${oidcUserClaim} is missing, or is not an id`);
  if (oidcUserClaim === 'email' && String(findSource('email').email_verified) !== 'true') {
    throw new UnusableClaims('email_unverified', 'The claim email_verified is not true');
  }
  const name = ['name', 'preferred_username', 'email'].map(read).find((each) => typeof each === 'string');
  return { userId, name: oneLine(name ?? '', 64), groups: toGroups(read(oidcGroupsClaim)) };
}
