// The doctor's check of single sign-on. It reads what the provider publishes, by the same path as a sign-in.
import { Provider } from '../../access/provider.ts';
import { explainProviderError, lacksPublicKey, SIGN_WITH_A_KEY } from '../../access/provider-errors.ts';
import { NO_GUARD } from '../../outbound/guard.ts';
import { HttpClient } from '../../outbound/http.ts';
import { EgressProxy } from '../../outbound/proxy.ts';
import type { Settings } from '../../settings.ts';
import { type Finding, fault, ok } from './finding.ts';

export async function checkSignOn(settings: Settings): Promise<Finding> {
  const proxy = settings.proxyUrl ? new EgressProxy(settings.proxyUrl, settings.noProxy) : undefined;
  const http = new HttpClient({ guard: NO_GUARD, proxy });
  try {
    const metadata = await new Provider(settings, http.fetcher(settings.deliveryTimeoutMs)).readMetadata();
    const algorithms = metadata.id_token_signing_alg_values_supported ?? [];
    return algorithms.length > 0 && algorithms.every(lacksPublicKey)
      ? fault(`${metadata.issuer} signs ID tokens only by ${algorithms.join(', ')}.`, SIGN_WITH_A_KEY)
      : ok(`${metadata.issuer} answers. The client's id and secret are untried.`);
  } catch (cause) {
    const { error, remedy } = explainProviderError(cause);
    return fault(`${error}.`, remedy ?? 'Check ZENITH_OIDC_ISSUER, and that the provider runs.');
  } finally {
    await http.close();
  }
}
