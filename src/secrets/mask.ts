export const MASK = '****';

const MIN_LENGTH_TO_HINT = 16;
/** Shorter values, such as `v=1`, would match ordinary text. */
const MIN_LENGTH_TO_SCRUB = 6;

export function maskSecret(secret: string): string {
  const characters = [...secret];
  if (characters.length < MIN_LENGTH_TO_HINT) return MASK;
  return [...characters.slice(0, 4), MASK, ...characters.slice(-4)].join('');
}

/** Nobody can tell which query parameter is the token, so all their values are hidden. */
export function maskUrl(url: string): string {
  const queryAt = url.indexOf('?') + 1;
  if (queryAt === 0) return url;
  const parameters = url.slice(queryAt).split('&');
  return url.slice(0, queryAt) + parameters.map((pair) => pair.slice(0, pair.indexOf('=') + 1) + MASK).join('&');
}

/** What `maskUrl` hides, as written and as decoded. */
export function urlSecrets(url: URL): string[] {
  if (!url.search) return [];
  const written = url.search.slice(1).split('&');
  return [...written.map((pair) => pair.slice(pair.indexOf('=') + 1)), ...url.searchParams.values()];
}

/** As it is, inside JSON (where some encoders also escape slashes), and inside a URL. */
function spellingsOf(secret: string): string[] {
  const inJson = JSON.stringify(secret).slice(1, -1);
  return [secret, inJson, inJson.replaceAll('/', '\\/'), encodeURIComponent(secret.toWellFormed())];
}

export function looksMasked(secret: string): boolean {
  return /^(.{4}\*{4}.{4}|\*{4})$/u.test(secret);
}

/** Receivers echo requests in their error pages. This takes our secrets out of such text. */
export function scrub(content: string, secrets: readonly string[]): string {
  return secrets
    .flatMap((secret) => [secret, secret.replace(/^\w+ /, '')]) // also the token of "Bearer <token>"
    .filter((secret) => secret.length >= MIN_LENGTH_TO_SCRUB)
    .flatMap(spellingsOf)
    .sort((a, b) => b.length - a.length)
    .reduce((scrubbed, secret) => scrubbed.replaceAll(secret, MASK), content);
}
