// A file's secrets are references to the environment, as in ${NAME}. The service sees only values and masks.
import { hash } from 'node:crypto';
import { mapValues } from '../../base/collections.ts';
import type { Entry, Path } from '../../config/kinds.ts';
import { mapSecretFields } from '../../config/masks.ts';
import { formatPath } from '../../json/parse.ts';
import { isRecord, RawJson } from '../../json/raw.ts';
import { MASK, mapQuery } from '../../secrets/mask.ts';

const REFERENCE = /\$\{(\w+)\}/g;

interface Secret {
  /** The secret's position in the file. */
  path: Path;
  /** The parts of the secret's variable name, which are the same in every installation. */
  nameParts: unknown[];
  isInUrl: boolean;
}

/** Applies `change` to each secret. Anything with the wrong shape is left for the service to refuse. */
function mapSecrets(config: Entry, change: (value: string, secret: Secret) => string): Entry {
  function mapEntry(entry: Entry, kind: string, at: Path, tenant: Path): Entry {
    return mapSecretFields(kind, entry, (value, path, isUrl) => {
      const nameParts = [
        ...tenant,
        kind.slice(0, -1),
        entry.code,
        ...path.filter((key) => key !== 'credentials' && key !== 'config'),
      ];
      const secret = { path: [...at, ...path], nameParts, isInUrl: isUrl };
      if (typeof value === 'number' || value instanceof RawJson) return String(value);
      if (typeof value !== 'string') return value;
      return isUrl
        ? mapQuery(value, (each, name) => change(each, { ...secret, nameParts: [...nameParts, name.slice(0, -1)] }))
        : change(value, secret);
    });
  }
  const mapSection = (section: Entry, at: Path): Entry =>
    mapValues(section, (list, kind) =>
      Array.isArray(list)
        ? list.map((each, index) => (isRecord(each) ? mapEntry(each, kind, [...at, kind, index], at.slice(1)) : each))
        : list,
    );
  const own = mapSection(config, []);
  if (!isRecord(config.tenants)) return own;
  return {
    ...own,
    tenants: mapValues(config.tenants, (each, id) => (isRecord(each) ? mapSection(each, ['tenants', id]) : each)),
  };
}

export function masksToReferences(config: Entry): Entry {
  const taken = new Set<string>();
  return mapSecrets(config, (value, { nameParts }) => {
    if (value !== MASK) return value;
    const wanted = nameParts.map(String).filter(Boolean).map(toVariablePart).join('_').replace(/^\d/, '_$&');
    let name = wanted;
    for (let number = 2; taken.has(name); number += 1) name = `${wanted}_${number}`;
    taken.add(name);
    return `\${${name}}`;
  });
}

/** A shell takes only ASCII in a variable's name, so any other word becomes a hash. */
function toVariablePart(word: string): string {
  const ascii = /^[ -~]+$/.test(word) ? word.replace(/([a-z])([A-Z])/g, '$1_$2') : hash('sha256', word).slice(0, 6);
  return ascii.replace(/\W+/g, '_').toUpperCase();
}

interface ResolvedConfig {
  config: Entry;
  /** References to variables that are not set. Each became a mask, which keeps the stored secret. */
  unset: { path: string; name: string }[];
  faults: { path: string; message: string }[];
}

export function resolveReferences(given: Entry, env: NodeJS.ProcessEnv): ResolvedConfig {
  const { unset, faults }: Omit<ResolvedConfig, 'config'> = { unset: [], faults: [] };
  const read = (name: string): string => (Object.hasOwn(env, name) && env[name]?.trim()) || '';
  const config = mapSecrets(given, (value, secret) => {
    const path = formatPath(secret.path);
    const names = [...value.matchAll(REFERENCE)].map(([, name = '']) => name);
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

/** Escapes a query value, except for the {{variables}} that a rule's URL may hold. */
function encodeQueryValue(value: string): string {
  return value.replace(/\{\{[^{}]*\}\}|./gsu, (part) => (part.startsWith('{{') ? part : encodeURIComponent(part)));
}
