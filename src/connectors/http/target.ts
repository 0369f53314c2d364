import type { HttpClient } from '../../outbound/http.ts';
import { maskValues } from '../../secrets/mask.ts';
import type { Target, TargetSettings } from '../destination.ts';

export function httpTarget(http: HttpClient, { url, headers, secrets }: TargetSettings): Target {
  const post = http.open({ url, headers, secrets: [...Object.values(headers), ...secrets] });
  const masked = Object.keys(headers).length > 0 && maskValues(headers);
  return {
    async send(request) {
      const outcome = await post(request);
      outcome.requestHeaders = masked ? { ...masked, ...request.headers } : request.headers;
      return outcome;
    },
    probe: (timeoutMs) => post({ method: 'HEAD', timeoutMs }),
  };
}
