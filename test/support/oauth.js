// A real OAuth2 provider on loopback.
import { generateKeyPairSync } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import Provider from 'oidc-provider';
import { onTestFinished } from 'vitest';

/** With characters that Basic authentication must encode. */
export const CLIENT = { id: 'zenith:bus', secret: 'a secret+with/signs%3D=&' };

const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });

async function listen() {
  const server = createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address();
  const stop = () => new Promise((resolve) => server.close(resolve).closeAllConnections());
  onTestFinished(stop);
  const start = () => once(server.listen(port, '127.0.0.1'), 'listening');
  return { server, url: `http://127.0.0.1:${port}`, stop, start };
}

/**
 * Signs in whoever `person` has the claims of, with one press of a button. `client` adds to the client's registration,
 * and `algorithms` are those that the provider signs with. `settings` leave out the slash that ends `issuerPath`.
 */
export async function startSignOn(publicUrl, options = {}) {
  const { inIdToken = true, issuerPath = '', client = {}, algorithms = ['RS256'] } = options;
  const { server, url, ...control } = await listen();
  const signOn = { ...control, url, person: undefined };
  const provider = new Provider(url + issuerPath, {
    clients: [
      {
        client_id: CLIENT.id,
        client_secret: CLIENT.secret,
        redirect_uris: [`${publicUrl}/api/access/sso/callback`],
        id_token_signed_response_alg: algorithms[0],
        ...client,
      },
    ],
    enabledJWA: { idTokenSigningAlgValues: algorithms },
    jwks: { keys: [privateKey.export({ format: 'jwk' })] },
    cookies: { keys: ['for tests'] },
    claims: {
      openid: ['sub'],
      profile: ['name', 'realm_access', 'urn:zitadel:iam:org:project:roles'],
      email: ['email', 'email_verified'],
      groups: ['groups'],
    },
    conformIdTokenClaims: !inIdToken,
    pkce: { required: () => true },
    features: { devInteractions: { enabled: false } },
    ttl: { AccessToken: 600, Grant: 600, IdToken: 600, Interaction: 600, Session: 600 },
    findAccount: (_context, accountId) => ({ accountId, claims: () => signOn.person }),
  });
  const serve = provider.callback();
  server.on('request', async (request, response) => {
    if (issuerPath) [request.originalUrl, request.url] = [request.url, request.url.replace(issuerPath, '/')];
    // oidc-provider takes a secret either way, whichever is registered. Stricter providers do not.
    const method = request.headers.authorization ? 'client_secret_basic' : 'client_secret_post';
    if (request.url === '/token' && (client.token_endpoint_auth_method ?? method) !== method) {
      return response.writeHead(401, { 'Content-Type': 'application/json' }).end('{"error":"invalid_client"}');
    }
    if (!request.url.startsWith('/interaction/')) return serve(request, response);
    if (request.method === 'GET') {
      return response
        .setHeader('Content-Type', 'text/html')
        .end('<link rel="icon" href="data:,"><form method="post"><button>Continue</button></form>');
    }
    const { params } = await provider.interactionDetails(request, response);
    const accountId = signOn.person.sub;
    const grant = new provider.Grant({ accountId, clientId: CLIENT.id });
    grant.addOIDCScope(params.scope);
    await provider.interactionFinished(request, response, {
      login: { accountId },
      consent: { grantId: await grant.save() },
    });
  });
  return Object.assign(signOn, {
    settings: {
      publicUrl,
      oidcIssuer: url + issuerPath.replace(/\/$/, ''),
      oidcClientId: CLIENT.id,
      oidcClientSecret: CLIENT.secret,
      oidcScopes: 'openid profile email groups',
    },
  });
}

export async function startProvider({ lifetimeSec = 600, clientAuth = 'basic' } = {}) {
  const { server, url, stop, start } = await listen();
  const provider = new Provider(url, {
    clients: [
      {
        client_id: CLIENT.id,
        client_secret: CLIENT.secret,
        token_endpoint_auth_method: clientAuth === 'basic' ? 'client_secret_basic' : 'client_secret_post',
        grant_types: ['client_credentials'],
        response_types: [],
        redirect_uris: [],
      },
    ],
    jwks: { keys: [privateKey.export({ format: 'jwk' })] },
    scopes: ['vouchers'],
    features: {
      clientCredentials: { enabled: true },
      devInteractions: { enabled: false },
      resourceIndicators: { getResourceServerInfo: (_context, audience) => ({ scope: 'vouchers', audience }) },
    },
    ttl: { ClientCredentials: lifetimeSec },
  });
  const issued = [];
  provider.on('grant.success', ({ body }) => issued.push(body.access_token));
  server.on('request', provider.callback());

  const find = (token) => provider.ClientCredentials.find(token);
  return {
    tokenUrl: `${url}/token`,
    issued,
    stop,
    start,
    /** The token of a request, if the provider still honours it. */
    tokenOf: ({ headers }) => find(headers.authorization?.replace('Bearer ', '')),
    revoke: async (token) => (await find(token)).destroy(),
  };
}
