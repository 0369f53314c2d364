// Registers an OpenTelemetry SDK for `serve`, if the standard variables name a collector.
import { DiagLogLevel, diag } from '@opentelemetry/api';
import { messageOf } from '../base/errors.ts';
import type { Log } from '../base/log.ts';
import { optionalPackage, VERSION } from '../base/package.ts';
import { NOT_AN_HTTP_URL, parseHttpUrl } from '../outbound/fields.ts';
import { readSecret } from './secret-variables.ts';

/** The last releases that run on Node 20. */
const PACKAGES =
  '@opentelemetry/api@1.9 @opentelemetry/sdk-trace-node@2.12 @opentelemetry/resources@2.12 @opentelemetry/exporter-trace-otlp-proto@0.223';

const loadSdk = optionalPackage(
  () =>
    Promise.all([
      import('@opentelemetry/sdk-trace-node'),
      import('@opentelemetry/resources'),
      import('@opentelemetry/exporter-trace-otlp-proto'),
    ]),
  () => new Error(`An OTLP endpoint is set, but the OpenTelemetry SDK is not installed: npm install ${PACKAGES}`),
);

/** Returns a function that flushes the last spans and never rejects. */
export async function exportTraces(log: Log): Promise<(() => Promise<void>) | undefined> {
  const url = collectorUrl(process.env);
  if (!url) return undefined;
  // A collector's token is in these, which the exporter reads for itself.
  for (const name of ['OTEL_EXPORTER_OTLP_HEADERS', 'OTEL_EXPORTER_OTLP_TRACES_HEADERS']) {
    const headers = readSecret(name);
    if (headers) process.env[name] = headers;
  }
  const [{ NodeTracerProvider, BatchSpanProcessor }, resources, { OTLPTraceExporter }] = await loadSdk();

  // Without a logger the SDK drops spans in silence.
  const warn = (error: string): void => log.warn({ error }, 'OpenTelemetry reported a problem');
  const ignore = (): void => {};
  diag.setLogger({ error: warn, warn, info: ignore, debug: ignore, verbose: ignore }, DiagLogLevel.WARN);

  const resource = resources
    .defaultResource()
    .merge(resources.resourceFromAttributes({ 'service.name': 'zenith-bus', 'service.version': VERSION }))
    .merge(resources.detectResources({ detectors: [resources.serviceInstanceIdDetector, resources.envDetector] }));
  const spanProcessors = [new BatchSpanProcessor(new OTLPTraceExporter({ url }))];
  const provider = new NodeTracerProvider({ resource, spanProcessors });
  provider.register();
  return () => provider.shutdown().catch((error) => warn(messageOf(error)));
}

/** The URL is checked here, because the exporter falls back to its default address if it is malformed. */
function collectorUrl(env: NodeJS.ProcessEnv): string | undefined {
  const findVariable = (setting: string): string | undefined =>
    [`OTEL_EXPORTER_OTLP_TRACES_${setting}`, `OTEL_EXPORTER_OTLP_${setting}`].find((name) => env[name]?.trim());
  const hasValue = (name: string, value: string): boolean => env[name]?.trim().toLowerCase() === value;

  const [endpoint, protocol] = [findVariable('ENDPOINT'), findVariable('PROTOCOL')];
  if (!endpoint || hasValue('OTEL_SDK_DISABLED', 'true') || hasValue('OTEL_TRACES_EXPORTER', 'none')) return undefined;
  if (protocol && !hasValue(protocol, 'http/protobuf')) {
    throw new Error(`${protocol}: must be http/protobuf, which a collector usually takes on port 4318`);
  }
  const url = parseHttpUrl(env[endpoint]?.trim() ?? '');
  if (!url) throw new Error(`${endpoint}: ${NOT_AN_HTTP_URL.en}`);
  if (endpoint === 'OTEL_EXPORTER_OTLP_ENDPOINT') url.pathname = url.pathname.replace(/\/?$/, '/v1/traces');
  return url.href;
}
