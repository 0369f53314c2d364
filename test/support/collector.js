// A loopback receiver of OTLP over HTTP, which decodes what the real exporter sends.
import { context, propagation, trace } from '@opentelemetry/api';
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-proto';
import { BatchSpanProcessor, NodeTracerProvider } from '@opentelemetry/sdk-trace-node';
import protobuf from 'protobufjs';
import { onTestFinished } from 'vitest';
import { receiver } from './bus.js';
import { until } from './wait.js';

/** The fields that tests read, under OTLP's numbers. */
const ExportRequest = protobuf
  .parse(`
    syntax = "proto3";
    message ExportRequest { repeated ResourceSpans resource_spans = 1; }
    message ResourceSpans { Resource resource = 1; repeated ScopeSpans scope_spans = 2; }
    message Resource { repeated Attribute attributes = 1; }
    message ScopeSpans { repeated Span spans = 2; }
    message Span {
      bytes trace_id = 1; bytes span_id = 2; bytes parent_span_id = 4; string name = 5;
      repeated Attribute attributes = 9; Status status = 15;
    }
    message Status { int32 code = 3; }
    message Attribute { string key = 1; Value value = 2; }
    message Value { oneof value { string text = 1; int32 number = 3; } }`)
  .root.lookupType('ExportRequest');

const STATUS_ERROR = 2;

const hex = (bytes) => Buffer.from(bytes).toString('hex');
const recordOf = (attributes) => Object.fromEntries(attributes.map(({ key, value }) => [key, value[value.value]]));

function spansOf({ raw }) {
  return ExportRequest.decode(raw).resourceSpans.flatMap(({ resource, scopeSpans }) =>
    scopeSpans
      .flatMap((scope) => scope.spans)
      .map((span) => ({
        name: span.name,
        traceId: hex(span.traceId),
        spanId: hex(span.spanId),
        parentId: hex(span.parentSpanId),
        failed: span.status?.code === STATUS_ERROR,
        attributes: recordOf(span.attributes),
        resource: recordOf(resource.attributes),
      })),
  );
}

export async function ownCollector() {
  const server = await receiver(({ url }) => (url === '/v1/traces' ? 200 : 404));
  const spans = (name) =>
    server.requests
      .filter(({ url }) => url === '/v1/traces')
      .flatMap(spansOf)
      .filter((span) => !name || span.name === name);
  return Object.assign(server, {
    spans,
    untilSpans: (name, count = 1) => until(() => spans(name).length >= count && spans(name)),
  });
}

/** Registers an SDK in this process for the current test, as a host would. Gives its collector. */
export async function ownTracing() {
  const collector = await ownCollector();
  const exporter = new OTLPTraceExporter({ url: `${collector.url}/v1/traces` });
  const provider = new NodeTracerProvider({
    spanProcessors: [new BatchSpanProcessor(exporter, { scheduledDelayMillis: 10 })],
  });
  provider.register();
  onTestFinished(async () => {
    for (const api of [trace, context, propagation]) api.disable();
    await provider.shutdown();
  });
  // The provider's flush does not wait for a batch that its timer has already sent.
  async function flush() {
    for (const part of [exporter, provider, exporter]) await part.forceFlush();
  }
  return Object.assign(collector, { flush });
}

/** A trace that began in another system. */
export function newTrace(flags = '01') {
  const [traceId, spanId] = [16, 8].map((length) => hex(crypto.getRandomValues(new Uint8Array(length))));
  return { traceId, spanId, headers: { traceparent: `00-${traceId}-${spanId}-${flags}` } };
}

export const traceparentOf = ({ traceId, spanId }) => `00-${traceId}-${spanId}-01`;
