// Carries an attempt's trace on to whoever receives its requests.
import { type Context, context, createContextKey, type Span, trace } from '@opentelemetry/api';
import { currentTracer, formatTraceparent } from '../base/tracing.ts';
import type { HeaderMap } from './fields.ts';

const TRACEPARENT = createContextKey('zenith-bus traceparent');
/** The key of the SDK's `suppressTracing`, which is not imported because the SDK is optional. */
const SUPPRESS_TRACING = createContextKey('OpenTelemetry SDK Context Key SUPPRESS_TRACING');

/** A context in which `span` is active, and is the parent that requests name. */
export function contextForAttempt(span: Span, parent: Context): Context {
  return trace.setSpan(parent, span).setValue(TRACEPARENT, formatTraceparent(span.spanContext()));
}

/** Adds the current attempt's `traceparent`, unless the user has set one. Outside a trace it gives `headers` itself. */
export function withTraceparent<Headers extends HeaderMap | undefined>(
  headers: Headers,
  configured?: HeaderMap,
): Headers {
  const traceparent = context.active().getValue(TRACEPARENT);
  if (!traceparent || Object.keys(configured ?? {}).some((name) => name.toLowerCase() === 'traceparent'))
    return headers;
  return { ...headers, traceparent };
}

/** A host's instrumentation of undici would add a second `traceparent`, and record URLs that hold secrets. */
export function withoutInstrumentation(send: () => void): void {
  if (currentTracer()) context.with(context.active().setValue(SUPPRESS_TRACING, true), send);
  else send();
}
