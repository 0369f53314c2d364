// A real OAuth2 provider on loopback.
import { generateKeyPairSync } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import Provider from 'oidc-provider';
import { onTestFinished } from 'vitest';

/** With characters that Basic authentication must encode. */
export const CLIENT = { id: 'zenith:bus', secret: 'a secret+with/signs%3D=&' };

const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });

export async function startProvider({ lifetimeSec = 600, clientAuth = 'basic' } = {}) {
  const server = createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address();
  const url = `http://127.0.0.1:${port}`;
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
    features: { clientCredentials: { enabled: true }, devInteractions: { enabled: false } },
    ttl: { ClientCredentials: lifetimeSec },
  });
  const issued = [];
  provider.on('grant.success', ({ body }) => issued.push(body.access_token));
  server.on('request', provider.callback());

  const stop = () => new Promise((resolve) => server.close(resolve).closeAllConnections());
  onTestFinished(stop);
  const find = (token) => provider.ClientCredentials.find(token);
  return {
    tokenUrl: `${url}/token`,
    issued,
    stop,
    start: () => once(server.listen(port, '127.0.0.1'), 'listening'),
    /** The token of a request, if the provider still honours it. */
    tokenOf: ({ headers }) => find(headers.authorization?.replace('Bearer ', '')),
    revoke: async (token) => (await find(token)).destroy(),
  };
}
