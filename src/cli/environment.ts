// Reads settings from the environment. The library itself never does.
import { z } from 'zod';
import { issueMessage, validate } from '../api/validate.ts';
import { BusError, messageOf } from '../base/errors.ts';
import type { DatabaseSource } from '../db/store.ts';
import { type Settings, type SettingsInput, settingsSchema } from '../settings.ts';
import { nameInUse, readSecret, readVariable } from './secret-variables.ts';

const SETTING_VARIABLES = {
  role: 'ZENITH_ROLE',
  publicUrl: 'ZENITH_PUBLIC_URL',
  adminKey: 'ZENITH_ADMIN_KEY',
  encryptionKey: 'ZENITH_ENCRYPTION_KEY',
  jwtSecret: 'ZENITH_JWT_SECRET',
  jwksUrl: 'ZENITH_JWKS_URL',
  jwtIssuer: 'ZENITH_JWT_ISSUER',
  jwtAudience: 'ZENITH_JWT_AUDIENCE',
  oidcIssuer: 'ZENITH_OIDC_ISSUER',
  oidcClientId: 'ZENITH_OIDC_CLIENT_ID',
  oidcClientSecret: 'ZENITH_OIDC_CLIENT_SECRET',
  oidcScopes: 'ZENITH_OIDC_SCOPES',
  oidcUserClaim: 'ZENITH_OIDC_USER_CLAIM',
  oidcGroupsClaim: 'ZENITH_OIDC_GROUPS_CLAIM',
  allowedHosts: 'ZENITH_OUTBOUND_ALLOWED_HOSTS',
  allowedOrigins: 'ZENITH_ALLOWED_ORIGINS',
  proxyUrl: 'ZENITH_PROXY_URL',
  noProxy: 'ZENITH_NO_PROXY',
  timeZone: 'ZENITH_TIMEZONE',
  concurrency: 'ZENITH_CONCURRENCY',
  deliveryTimeoutMs: 'ZENITH_DELIVERY_TIMEOUT_MS',
  retryBaseMs: 'ZENITH_RETRY_BASE_MS',
  leaseMs: 'ZENITH_LEASE_MS',
  retentionDays: 'ZENITH_RETENTION_DAYS',
  hostUrl: 'ZENITH_HOST_URL',
  hostSecret: 'ZENITH_HOST_SECRET',
  hostDeduplicates: 'ZENITH_HOST_DEDUPLICATES',
  appLink: 'ZENITH_APP_LINK',
} satisfies Record<keyof SettingsInput, string>;

const PROCESS_VARIABLES = {
  databaseUrl: 'DATABASE_URL',
  dataDir: 'ZENITH_DATA_DIR',
  listen: 'ZENITH_LISTEN',
  port: 'ZENITH_PORT',
  plugin: 'ZENITH_PLUGINS',
};

export const VARIABLES: Record<string, string> = { ...PROCESS_VARIABLES, ...SETTING_VARIABLES };

/** These also have a `_FILE` form. The URLs are here because they can hold a password or a token. */
export const SECRET_VARIABLES: string[] = [
  PROCESS_VARIABLES.databaseUrl,
  SETTING_VARIABLES.adminKey,
  SETTING_VARIABLES.encryptionKey,
  SETTING_VARIABLES.jwtSecret,
  SETTING_VARIABLES.oidcClientSecret,
  SETTING_VARIABLES.proxyUrl,
  SETTING_VARIABLES.hostUrl,
  SETTING_VARIABLES.hostSecret,
];

const processSchema = z.object({
  databaseUrl: z
    .string()
    .refine(
      (url) => /^postgres(ql)?:\/\//.test(url),
      issueMessage('must start with postgres://', '须以 postgres:// 开头'),
    )
    .optional(),
  dataDir: z.string().default('./data'),
  listen: z.string().default('127.0.0.1'),
  port: z.coerce.number().int().min(0).max(65_535).default(7400),
});

/** Command-line flags, named like the settings that they override. */
export type Flags = Record<string, unknown>;

export interface Configuration {
  database: DatabaseSource;
  listen: string;
  port: number;
  plugins: string[];
  /** `input` is what `createBus` takes, and `settings` is the same after validation and defaults. */
  input: SettingsInput;
  settings: Settings;
}

export function readConfiguration(flags: Flags, env: NodeJS.ProcessEnv = process.env): Configuration {
  const unreadable: string[] = [];
  function readOne(name: string): string | undefined {
    try {
      return SECRET_VARIABLES.includes(name) ? readSecret(name, env) : readVariable(name, env);
    } catch (error) {
      unreadable.push(messageOf(error));
      return undefined;
    }
  }
  const read = (variables: Record<string, string>): Record<string, unknown> =>
    Object.fromEntries(Object.entries(variables).map(([key, name]) => [key, flags[key] ?? readOne(name)]));

  const [processInput, input] = [read(PROCESS_VARIABLES), read(SETTING_VARIABLES)];
  if (unreadable.length > 0) throw new Error(unreadable.join('\n'));
  const splitList = (written: unknown): string[] =>
    String(written ?? '')
      .split(',')
      .filter((entry) => entry.trim());
  input.allowedHosts = splitList(flags.allow ?? input.allowedHosts);
  input.allowedOrigins = splitList(input.allowedOrigins);
  input.noProxy = splitList(input.noProxy);

  try {
    const { databaseUrl, dataDir, listen, port } = validate(processSchema, processInput);
    const database = databaseUrl && !flags.dataDir ? databaseUrl : { dataDir };
    const plugins = splitList(processInput.plugin).map((name) => name.trim());
    return { database, listen, port, plugins, input, settings: validate(settingsSchema, input) };
  } catch (error) {
    if (!(error instanceof BusError)) throw error;
    const problems = error.issues.map(({ path, text }) => {
      const key = path.replace(/\[.*/, '');
      const flag = flags[key] === undefined ? '' : ` (--${key.replace(/[A-Z]/g, '-$&').toLowerCase()})`;
      const name = String(VARIABLES[key]);
      return `${!flag && SECRET_VARIABLES.includes(name) ? nameInUse(name, env) : name}${flag}: ${text.en}`;
    });
    throw new Error(problems.join('\n'), { cause: error });
  }
}
