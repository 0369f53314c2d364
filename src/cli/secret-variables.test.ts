import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { inspect } from 'node:util';
import { afterAll, expect, it } from 'vitest';
import { connect } from './client.ts';
import { resolveReferences } from './config/references.ts';
import { readConfiguration, SECRET_VARIABLES } from './environment.ts';
import { readSecret } from './secret-variables.ts';

const folder = mkdtempSync(path.join(tmpdir(), 'zenith-secrets-'));
afterAll(() => rmSync(folder, { recursive: true }));

function fileOf(content) {
  const file = path.join(folder, crypto.randomUUID());
  writeFileSync(file, content);
  return file;
}

/** All that a crash could print of the error, its causes too. */
function failureOf(work) {
  try {
    work();
  } catch (error) {
    return inspect(error);
  }
}

const SECRETS = {
  DATABASE_URL: 'postgres://bus:MARKER@db/bus',
  ZENITH_ADMIN_KEY: 'MARKER'.repeat(4),
  ZENITH_ENCRYPTION_KEY: '5a'.repeat(32),
  ZENITH_JWT_SECRET: 'MARKER on\ntwo lines',
  ZENITH_OIDC_CLIENT_SECRET: 'MARKER 密钥',
  ZENITH_PROXY_URL: 'http://bus:MARKER@proxy:3128',
  ZENITH_HOST_URL: 'https://host.example.com/?token=MARKER',
  ZENITH_HOST_SECRET: 'MARKER',
};
const SIGN_ON = { ZENITH_OIDC_ISSUER: 'https://id.example.com', ZENITH_OIDC_CLIENT_ID: 'bus' };

it.each([
  ['nothing else', (secret) => secret],
  ['a newline', (secret) => `${secret}\n`],
  ['a BOM and CRLF', (secret) => `\ufeff${secret}\r\n`],
  ['UTF-16', (secret) => Buffer.from(`\ufeff${secret}\r\n`, 'utf16le')],
  ['big-endian UTF-16', (secret) => Buffer.from(`\ufeff${secret}\r\n`, 'utf16le').swap16()],
])('files with %s give the same settings as variables', (_, write) => {
  const files = SECRET_VARIABLES.map((name) => [`${name}_FILE`, fileOf(write(SECRETS[name]))]);
  expect(readConfiguration({}, { ...SIGN_ON, ...Object.fromEntries(files) })).toEqual(
    readConfiguration({}, { ...SIGN_ON, ...SECRETS }),
  );
});

it.each([
  [{ KEY: 'MARKER', KEY_FILE: fileOf('MARKER 2') }, 'the file differs from KEY'],
  [{ KEY_FILE: path.join(folder, 'MARKER') }, 'there is no such file'],
  [{ KEY_FILE: 'MARKER'.repeat(100) }, 'the file cannot be read (ENAMETOOLONG)'],
  [{ KEY_FILE: folder }, 'it names a folder'],
  [{ KEY_FILE: fileOf('\ufeff \r\n') }, 'the file is empty'],
  [{ KEY_FILE: fileOf(Buffer.from('MARKER\xff', 'latin1')) }, 'the file is not text'],
])('says what is wrong, and shows no secret: %#', (env, problem) => {
  const failure = failureOf(() => readSecret('KEY', env));
  expect(failure).toContain(`KEY_FILE: ${problem}`);
  expect(failure).not.toContain('MARKER');
});

it('takes a blank variable for an unset one, as compose files leave them', () => {
  expect(readSecret('KEY', { KEY: '', KEY_FILE: fileOf('a') })).toBe('a');
  expect(readSecret('KEY', { KEY: 'b', KEY_FILE: ' ' })).toBe('b');
});

it('accepts a variable that a wrapper has copied from its file', () => {
  expect(readSecret('KEY', { KEY: 'a', KEY_FILE: fileOf('a\n') })).toBe('a');
});

it("fills a reference from its variable, whatever another program keeps in that name's _FILE form", () => {
  const configOf = (token) => ({ connectors: [{ code: 'erp', credentials: { token } }] });
  const env = { ERP: 'a', ERP_FILE: 'orders.csv' };
  expect(resolveReferences(configOf(`\${ERP}`), env).config).toEqual(configOf('a'));
});

it('names every file that is at fault, but none that a flag overrides', () => {
  const env = { DATABASE_URL_FILE: fileOf(''), ZENITH_ADMIN_KEY_FILE: folder };
  expect(() => readConfiguration({}, env)).toThrow(/^DATABASE_URL_FILE: .*\nZENITH_ADMIN_KEY_FILE: /);
  expect(() => readConfiguration({ databaseUrl: 'postgres://db' }, env)).toThrow(/^ZENITH_ADMIN_KEY_FILE: .*$/);
});

it.each(['DATABASE_URL', 'ZENITH_ADMIN_KEY', 'ZENITH_ENCRYPTION_KEY', 'ZENITH_PROXY_URL', 'ZENITH_HOST_URL'])(
  'blames the file of %s for a value that is not valid',
  (name) => {
    const failure = failureOf(() => readConfiguration({}, { [`${name}_FILE`]: fileOf('MARKER') }));
    expect(failure).toContain(`${name}_FILE: must`);
    expect(failure).not.toContain('MARKER');
  },
);

it('refuses an API key of two lines, which fetch would quote', () => {
  expect(() => connect({}, { ZENITH_API_KEY_FILE: fileOf('# ours\nMARKER') })).toThrow(/^The API key must be one line/);
});

it("fills a configuration's references from files, unless the file's variable is a reference itself", () => {
  const configOf = (...values) => ({ connectors: [{ code: 'erp', credentials: { ...values } }] });
  const [pem, references] = ['line 1\nline 2', ['PEM', 'KEY', 'KEY_FILE'].map((name) => `\${${name}}`)];
  const env = { PEM_FILE: fileOf(`${pem}\n`), KEY: 'a', KEY_FILE: 'b' };
  expect(resolveReferences(configOf(...references), env).config).toEqual(configOf(pem, 'a', 'b'));
});
