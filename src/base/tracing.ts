// The process's OpenTelemetry, and the W3C `traceparent` that carries a trace between processes.
import { isSpanContextValid, type ProxyTracerProvider, type SpanContext, type Tracer, trace } from '@opentelemetry/api';
import { VERSION } from './package.ts';

/** Version 00 ends after its flags. A later one may have more fields, and ff is forbidden. */
const TRACEPARENT = /^(?!ff|00.{54})[\da-f]{2}-([\da-f]{32})-([\da-f]{16})-([\da-f]{2})(?:-|$)/;

/** Undefined while no SDK is registered, so that callers can skip all their work. A host may register one at any time. */
export function currentTracer(): Tracer | undefined {
  return (trace.getTracerProvider() as ProxyTracerProvider).getDelegateTracer('zenith-bus', VERSION);
}

/** Undefined if it is absent or malformed. The SDK's parser is not used, since the SDK is optional. */
export function parseTraceparent(header: string | null | undefined): SpanContext | undefined {
  if (!header) return undefined;
  const [, traceId = '', spanId = '', flags = ''] = TRACEPARENT.exec(header) ?? [];
  const parsed = { traceId, spanId, traceFlags: Number.parseInt(flags, 16), isRemote: true };
  return isSpanContextValid(parsed) ? parsed : undefined;
}

export function formatTraceparent({ traceId, spanId, traceFlags }: SpanContext): string {
  return `00-${traceId}-${spanId}-${traceFlags.toString(16).padStart(2, '0')}`;
}
