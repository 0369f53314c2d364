import { SignJWT } from 'jose';
import { afterAll, beforeAll, onTestFinished } from 'vitest';
import { busOf, openParts } from '../../src/bus.ts';
import { serveParts } from '../../src/cli/service.ts';
import { ADMIN_KEY, apiClient, ENCRYPTION_KEY } from './client.js';
import { END_SLOW_START, newDatabase } from './databases.js';
import { startServer } from './server.js';

export const JWT_SECRET = 'jwt-secret-for-tests-0123456789abcdef';

export function signToken(claims, secret = JWT_SECRET) {
  const exp = Math.floor(Date.now() / 1000) + 600;
  return new SignJWT({ exp, ...claims }).setProtectedHeader({ alg: 'HS256' }).sign(Buffer.from(secret));
}

let nextTenant = 1;

/** A running bus in this process, behind a loopback port. */
async function startBus(options = {}, beforeStart = () => {}) {
  const logs = [];
  const keep = (level) => (fields, message) => logs.push({ level, message, ...fields });
  const settings = {
    adminKey: ADMIN_KEY,
    encryptionKey: ENCRYPTION_KEY,
    jwtSecret: JWT_SECRET,
    allowedHosts: ['127.0.0.1'],
    timeZone: 'Asia/Shanghai',
    retryBaseMs: 20,
    logger: { info: keep('info'), warn: keep('warn'), error: keep('error') },
    ...options,
    database: options.database ?? (await newDatabase(process.env.TEST_STORE, 'migrated')),
  };
  const parts = await openParts(settings);
  // Operation keys are derived from this id, which copies of one template would otherwise share.
  const text = 'update zenith_bus.installation set id = gen_random_uuid()';
  if (!options.database) await parts.db.transaction((tx) => tx.query({ text }));
  beforeStart(busOf(parts));
  const service = await serveParts(parts, '127.0.0.1', 0);
  const admin = apiClient(service.url, ADMIN_KEY);
  return {
    ...service,
    database: settings.database,
    logs,
    admin,
    as: (key) => apiClient(service.url, key),
    asUser: async (claims) => apiClient(service.url, await signToken(claims)),
    sql: (text, ...values) => service.parts.db.transaction((tx) => tx.query({ text, values })),
    /** Lets every gate fill its cap at once, as if they had long been busy. */
    endSlowStart: () => service.parts.db.transaction((tx) => tx.query({ text: END_SLOW_START })),

    /** A caller in a tenant of its own, which keeps a test apart from the others that share the bus. */
    async tenant(permissions = ['*'], tenantId = `tenant-${nextTenant++}`) {
      const { key } = await admin.post('/api/access/keys', { name: 'test', permissions, tenantId });
      return Object.assign(apiClient(service.url, key), { tenantId });
    },
  };
}

/** One bus for a whole suite. */
export function useBus(options) {
  const bus = {};
  beforeAll(async () => {
    Object.assign(bus, await startBus(typeof options === 'function' ? await options() : options));
  });
  afterAll(() => bus.stop?.());
  return bus;
}

/** A bus for the current test alone. */
export async function ownBus(options, beforeStart) {
  const bus = await startBus(options, beforeStart);
  onTestFinished(() => bus.stop());
  return bus;
}

/** A loopback server for the current test. */
export async function receiver(answer, options) {
  const server = await startServer(answer, options);
  onTestFinished(() => server.close());
  return server;
}

/** The usual start of a test: a new tenant with one subscription to a new receiver. */
export async function subscribed(bus, answer, fields) {
  const [api, server] = await Promise.all([bus.tenant(), receiver(answer)]);
  return { api, server, subscription: await api.subscribe(server.url, fields) };
}
