// What an error of the OpenID client means, for the log and the doctor.
import { messageOf } from '../base/errors.ts';
import { oneLine } from '../base/text.ts';

export interface ProviderProblem {
  error: string;
  /** Set if the cause is a setting, of the bus or of its client at the provider. */
  remedy?: string;
}

/** The last cause of the client's error, when that is not an error itself. */
interface Details {
  attribute?: string;
  expected?: unknown;
  body?: { issuer?: unknown };
  alg?: unknown;
  header?: { alg?: unknown };
}

export const SIGN_WITH_A_KEY = 'At the provider, have ID tokens signed with a key pair, by RS256 or ES256.';

/** The bus checks an ID token against the provider's published keys, which these algorithms do not use. */
export function lacksPublicKey(algorithm: unknown): boolean {
  return /^(HS\d+|none)$/.test(String(algorithm));
}

export function isClientRefused(error: unknown): boolean {
  const { status, error: code } = error as { status?: number; error?: string };
  return status === 401 || code === 'invalid_client';
}

export function explainProviderError(error: unknown): ProviderProblem {
  const { attribute, expected, body, alg, header } = findDetails(error);
  if (attribute === 'issuer') {
    const issuer = oneLine(String(body?.issuer), 300);
    return {
      error: `The issuer is set to "${expected}", but the provider calls itself "${issuer}"`,
      remedy: "Set ZENITH_OIDC_ISSUER to the provider's own spelling, with any slash at its end.",
    };
  }
  const algorithm = alg ?? header?.alg;
  if (lacksPublicKey(algorithm)) return { error: `The ID token's algorithm is ${algorithm}`, remedy: SIGN_WITH_A_KEY };

  return { error: describeChain(error), remedy: findRemedyForRefusal(error) };
}

function findRemedyForRefusal(error: unknown): string | undefined {
  if (isClientRefused(error)) return 'Check ZENITH_OIDC_CLIENT_ID and ZENITH_OIDC_CLIENT_SECRET.';
  const isScopeRefused = (error as { error?: unknown }).error === 'invalid_scope';
  return isScopeRefused ? 'Set ZENITH_OIDC_SCOPES to scopes that this client may ask for.' : undefined;
}

function findDetails(error: unknown): Details {
  return error instanceof Error ? findDetails(error.cause) : (error ?? {});
}

/**
 * The OpenID client's own message is general, and the provider's code or the network error is in its cause. Only
 * messages are given, because a cause may hold the provider's response with its tokens.
 */
function describeChain(error: unknown): string {
  const { cause, error: code } = error as { cause?: unknown; error?: unknown };
  const status = (cause as { status?: unknown } | undefined)?.status;
  const below = cause instanceof Error ? describeChain(cause) : typeof status === 'number' && `HTTP ${status}`;
  return [messageOf(error), code, below].filter(Boolean).join(': ');
}
