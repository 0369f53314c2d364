import { mapValues } from '../base/collections.ts';

export const MASK = '****';

const MIN_LENGTH_TO_HINT = 16;
/** Shorter values, such as `v=1`, would match ordinary text. */
const MIN_LENGTH_TO_SCRUB = 6;

export function maskSecret(secret: string): string {
  const characters = [...secret];
  if (characters.length < MIN_LENGTH_TO_HINT) return MASK;
  return [...characters.slice(0, 4), MASK, ...characters.slice(-4)].join('');
}

export function maskValues(secrets: Record<string, string>): Record<string, string> {
  return mapValues(secrets, () => MASK);
}

// In an automation's URL, a {{reference}} may hold any character.
const REFERENCE_OR_QUERY = /\{\{[^{}]*\}\}|\?/g;
const PARAMETER = /(?:\{\{[^{}]*\}\}|[^&])+/g;
/** A bare token is all value, even if it ends in the padding of base64. */
const NAME = /^[^=]*=(?!=*$)/;

/** Replaces each query value of the URL with the result of `change`. A name includes its `=`. */
export function mapQuery(url: string, change: (value: string, name: string) => string): string {
  const queryAt = ([...url.matchAll(REFERENCE_OR_QUERY)].find(([found]) => found === '?')?.index ?? url.length) + 1;
  const query = url.slice(queryAt).replace(PARAMETER, (parameter) => {
    const name = NAME.exec(parameter)?.[0] ?? '';
    return name + change(parameter.slice(name.length), name);
  });
  return url.slice(0, queryAt) + query;
}

export function parseQuery(url: string): { name: string; value: string }[] {
  const parameters: { name: string; value: string }[] = [];
  mapQuery(url, (value, name) => {
    parameters.push({ name, value });
    return value;
  });
  return parameters;
}

/** Any query parameter may be the token, so all their values are masked. */
export function maskUrl(url: string): string {
  return mapQuery(url, () => MASK);
}

export function hasMask(url: string): boolean {
  return parseQuery(url).some(({ value }) => value.startsWith(MASK));
}

/** What `maskUrl` hides, as written and as decoded. */
export function urlSecrets(url: URL): string[] {
  if (!url.search) return [];
  const written = url.search.slice(1).split('&');
  return [...written.map((pair) => pair.slice(pair.indexOf('=') + 1)), ...url.searchParams.values()];
}

/** The secret as it is, as escaped in JSON (where some encoders also escape slashes), and as escaped in a URL. */
function listEncodings(secret: string): string[] {
  const inJson = JSON.stringify(secret).slice(1, -1);
  return [secret, inJson, inJson.replaceAll('/', '\\/'), encodeURIComponent(secret.toWellFormed())];
}

/** Whether a value contains the mask, as it does when somebody types after the mask that a form shows. */
export function looksMasked(secret: string): boolean {
  return secret.includes(MASK);
}

/** Masks our secrets in a receiver's text, since error pages often echo the request. */
export function scrub(content: string, secrets: readonly string[]): string {
  return secrets
    .flatMap((secret) => [secret, secret.replace(/^\w+ /, '')]) // also the token of "Bearer <token>"
    .filter((secret) => secret.length >= MIN_LENGTH_TO_SCRUB)
    .flatMap(listEncodings)
    .sort((a, b) => b.length - a.length)
    .reduce((scrubbed, secret) => scrubbed.replaceAll(secret, MASK), content);
}
