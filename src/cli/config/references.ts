// A file's secrets are references to the environment, as in ${NAME}. The service sees only values and masks.
import { hash } from 'node:crypto';
import { groupBy, mapValues } from '../../base/collections.ts';
import type { Entry, Path } from '../../config/kinds.ts';
import { mapSecretFields, SECRET_FIELDS } from '../../config/masks.ts';
import { formatPath } from '../../json/parse.ts';
import { isRecord, RawJson } from '../../json/raw.ts';
import { MASK, mapQuery } from '../../secrets/mask.ts';
import { readSecret, readVariable } from '../secret-variables.ts';

const REFERENCE = /\$\{(\w+)\}/g;

/** The first words of secrets' fields. In a name without a hash, the code ends at the first of them after its own first word. */
const FIELD_WORDS = new Set([
  ...['secret', 'headers', 'query', 'url', 'confirm', 'actions', 'token', 'username', 'password', 'api', 'client'],
  ...['webhook', 'bot', 'signing', 'app', 'access', 'account', 'auth', 'encrypt', 'encoding', 'verification'],
  'jwt',
]);

interface Secret {
  /** The secret's position in the file. */
  path: Path;
  tenantId: string | undefined;
  kind: string;
  code: string;
  /** The secret's position in its entry. */
  fieldPath: Path;
  isInUrl: boolean;
}

/** Applies `change` to each secret. Anything with the wrong shape is left for the service to refuse. */
function mapSecrets(config: Entry, change: (value: string, secret: Secret) => string): Entry {
  function mapEntry(entry: Entry, kind: string, at: Path, tenantId: string | undefined): Entry {
    return mapSecretFields(kind, entry, (value, path, isUrl) => {
      const fieldPath = path.filter((key) => key !== 'credentials' && key !== 'config');
      const secret = { path: [...at, ...path], tenantId, kind, code: String(entry.code), fieldPath, isInUrl: isUrl };
      if (typeof value === 'number' || value instanceof RawJson) return String(value);
      if (typeof value !== 'string') return value;
      return isUrl
        ? mapQuery(value, (each, name) => change(each, { ...secret, fieldPath: [...fieldPath, name.slice(0, -1)] }))
        : change(value, secret);
    });
  }
  const mapSection = (section: Entry, at: Path, tenantId?: string): Entry =>
    mapValues(section, (list, kind) =>
      Array.isArray(list)
        ? list.map((each, index) => (isRecord(each) ? mapEntry(each, kind, [...at, kind, index], tenantId) : each))
        : list,
    );
  const own = mapSection(config, []);
  if (!isRecord(config.tenants)) return own;
  return {
    ...own,
    tenants: mapValues(config.tenants, (each, id) => (isRecord(each) ? mapSection(each, ['tenants', id], id) : each)),
  };
}

export function masksToReferences(config: Entry): Entry {
  return secretsToReferences(config, (value) => value === MASK).config;
}

/** Puts a reference in the place of each chosen secret, and gives what each reference stands for. */
export function secretsToReferences(
  given: Entry,
  isChosen: (value: string) => boolean,
): { config: Entry; secrets: Map<string, string> } {
  const secrets = new Map<string, string>();
  const config = mapSecrets(given, (value, secret) => {
    if (!isChosen(value)) return value;
    const wanted = readableName(secret) + distinctSuffix(secret);
    // Only secrets of one entry can want the same name.
    let name = wanted;
    for (let number = 2; secrets.has(name); number += 1) name = `${wanted}_${number}`;
    secrets.set(name, secret.isInUrl ? (new URLSearchParams(`=${value}`).get('') ?? '') : value);
    return `\${${name}}`;
  });
  return { config, secrets };
}

function readableName({ tenantId, kind, code, fieldPath }: Secret): string {
  const parts = [tenantId ?? '', kind.slice(0, -1), code, ...fieldPath].map(String).map(toVariablePart);
  return parts.filter(Boolean).join('_').replace(/^\d/, '_$&');
}

/** A shell takes only ASCII in a variable's name, so any other word becomes a hash. */
function toVariablePart(word: string): string {
  const ascii = /^[ -~]*$/.test(word) ? word.replace(/([a-z])([A-Z])/g, '$1_$2') : hash('sha256', word).slice(0, 6);
  return (ascii.match(/[a-z\d]+/gi) ?? []).join('_').toUpperCase();
}

/**
 * `acme_cn` and `acme-cn` read the same in a name. So unless the tenant and the code can be read back from it, a name
 * ends in their hash, after the only `__` in it.
 */
function distinctSuffix({ tenantId, kind, code, fieldPath }: Secret): string {
  const isPlainTenant =
    tenantId === undefined || (/^[a-z\d]+$/.test(tenantId) && !Object.hasOwn(SECRET_FIELDS, `${tenantId}s`));
  const isPlainCode =
    /^[a-z\d]+(-[a-z\d]+)*$/.test(code) &&
    !code
      .split('-')
      .slice(1)
      .some((word) => FIELD_WORDS.has(word));
  const [fieldWord = ''] = /^[a-z]+/.exec(String(fieldPath[0])) ?? [];
  if (isPlainTenant && isPlainCode && FIELD_WORDS.has(fieldWord)) return '';
  return `__${hash('sha256', JSON.stringify([tenantId, kind, code]))
    .slice(0, 12)
    .toUpperCase()}`;
}

/**
 * Finds the references that were told apart only by a number, as in `TOKEN` and `TOKEN_2`, across entries. Which entry
 * got which depended on their order, so either variable may hold the other's secret.
 */
function findNumberedReferences(config: Entry): ResolvedConfig['faults'] {
  const uses: { name: string; owner: string; path: string; value: string }[] = [];
  mapSecrets(config, (value, secret) => {
    const [name, owner] = [readableName(secret), JSON.stringify([secret.tenantId, secret.kind, secret.code])];
    if (value.replace(/_\d+\}$/, '}') === `\${${name}}`)
      uses.push({ name, owner, value, path: formatPath(secret.path) });
    return value;
  });
  return [...groupBy(uses, ({ name }) => name).values()]
    .filter((alike) => alike.some(({ owner }) => owner !== alike[0]?.owner))
    .flat()
    .map(({ path, value }) => ({ path, message: `${value} could be another entry's. Rename it, or export again` }));
}

interface ResolvedConfig {
  config: Entry;
  /** References to variables that are not set. Each became a mask, which keeps the stored secret. */
  unset: { path: string; name: string }[];
  faults: { path: string; message: string }[];
}

export function resolveReferences(given: Entry, env: NodeJS.ProcessEnv): ResolvedConfig {
  const { unset, faults }: Omit<ResolvedConfig, 'config'> = { unset: [], faults: findNumberedReferences(given) };
  const referenced = new Set<string>();
  mapSecrets(given, (value) => {
    for (const name of namesIn(value)) referenced.add(name);
    return value;
  });
  // These names are the user's, so one that ends in _FILE may be another secret, or belong to another program.
  const fromFile = (name: string): string | undefined =>
    referenced.has(`${name}_FILE`) ? undefined : readSecret(name, env);
  const values = new Map([...referenced].map((name) => [name, readVariable(name, env) ?? fromFile(name)]));
  const read = (name: string): string => values.get(name) ?? '';
  const config = mapSecrets(given, (value, secret) => {
    const path = formatPath(secret.path);
    const names = namesIn(value);
    const missing = names.filter((name) => !read(name));
    unset.push(...missing.map((name) => ({ path, name })));
    if (value.replace(REFERENCE, '').includes('${')) {
      faults.push({ path, message: "a reference's name may have only letters, digits and _" });
    } else if (missing.length > 0 && missing.length < names.length) {
      faults.push({ path, message: 'set all of its references, or none to keep what is stored' });
    }
    if (missing.length > 0) return MASK;
    return value.replace(REFERENCE, (_reference, name) => (secret.isInUrl ? encodeQueryValue(read(name)) : read(name)));
  });
  return { config, unset, faults };
}

function namesIn(value: string): string[] {
  return [...value.matchAll(REFERENCE)].map(([, name = '']) => name);
}

/** Escapes a query value, except for the {{variables}} that a rule's URL may hold. */
function encodeQueryValue(value: string): string {
  return value.replace(/\{\{[^{}]*\}\}|./gsu, (part) => (part.startsWith('{{') ? part : encodeURIComponent(part)));
}
