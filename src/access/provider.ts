// The OpenID Connect client: builds the sign-in URL, and identifies the person who comes back.
import type { Configuration, ServerMetadata } from 'openid-client';
import { hostId } from '../api/host-id.ts';
import { oneLine } from '../base/text.ts';
import { cleanText } from '../db/sql.ts';
import { isRecord } from '../json/raw.ts';
import type { Person } from './sessions.ts';

export interface ProviderSettings {
  oidcIssuer?: string;
  oidcClientId?: string;
  oidcClientSecret?: string;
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
    const hasGroupsScope = configuration.serverMetadata().scopes_supported?.includes('groups');
    return client.buildAuthorizationUrl(configuration, {
      redirect_uri: redirectUri,
      scope: hasGroupsScope ? 'openid profile email groups' : 'openid profile email',
      state,
      nonce,
      code_challenge: await client.calculatePKCECodeChallenge(verifier),
      code_challenge_method: 'S256',
    });
  }

  async fetchPerson(callback: URL, { state, nonce, verifier }: SignInChecks): Promise<Person> {
    const [client, configuration] = await Promise.all([import('openid-client'), this.#discover()]);
    const checks = { expectedState: state, expectedNonce: nonce, pkceCodeVerifier: verifier, idTokenExpected: true };
    const tokens = await client.authorizationCodeGrant(configuration, callback, checks);
    const idClaims = tokens.claims() ?? { sub: '' };
    const { oidcUserClaim, oidcGroupsClaim } = this.settings;
    // Some providers put only `sub` in the ID token.
    const lacksClaims = [oidcUserClaim, oidcGroupsClaim].some((name) => readClaim(idClaims, name) === undefined);
    const needsUserInfo = lacksClaims && configuration.serverMetadata().userinfo_endpoint;
    const userInfo = needsUserInfo ? await client.fetchUserInfo(configuration, tokens.access_token, idClaims.sub) : {};
    return toPerson([idClaims, userInfo], this.settings);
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

  async #fetchConfiguration(): Promise<Configuration> {
    const client = await import('openid-client');
    const { oidcIssuer = '', oidcClientId = '', oidcClientSecret } = this.settings;
    const issuer = new URL(oidcIssuer);
    const acceptsSecretInBody = (server: Pick<ServerMetadata, 'token_endpoint_auth_methods_supported'>): boolean =>
      server.token_endpoint_auth_methods_supported?.includes('client_secret_post') === true;
    return client.discovery(
      issuer,
      oidcClientId,
      undefined,
      (server, ...rest) =>
        (acceptsSecretInBody(server) ? client.ClientSecretPost : client.ClientSecretBasic)(oidcClientSecret)(
          server,
          ...rest,
        ),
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
  const groups = [read(oidcGroupsClaim) ?? []].flat().map((group) => cleanText(String(group)));
  return { userId, name: oneLine(name ?? '', 64), groups };
}
