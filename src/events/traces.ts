// An event's trace: a span for its publish, and under that one for each attempt of its jobs.
// Spans get ids and codes only. An error's message can quote a body or a URL.
import {
  type Attributes,
  context,
  ROOT_CONTEXT,
  type Span,
  SpanKind,
  SpanStatusCode,
  type Tracer,
  trace,
} from '@opentelemetry/api';
import { Batcher } from '../base/batcher.ts';
import { indexBy, unique } from '../base/collections.ts';
import { codeOf } from '../base/errors.ts';
import { currentTracer, formatTraceparent, parseTraceparent } from '../base/tracing.ts';
import type { Queryable } from '../db/database.ts';
import { sql } from '../db/sql.ts';
import type { ClaimedJob } from '../jobs/job.ts';
import { type AttemptResult, MAX_ERROR_CODE_LENGTH } from '../jobs/ledger.ts';
import type { AroundJob } from '../jobs/runner.ts';
import type { Outcome, OutcomeKind } from '../outbound/outcome.ts';
import { contextForAttempt } from '../outbound/traceparent.ts';

const MAX_READ_EVENTS = 1_000;
const FAILURES: OutcomeKind[] = ['notSent', 'refused', 'unknown', 'permanent'];

interface TracedEvent {
  seq: number;
  eventId: string;
  type: string;
  traceparent: string | null;
}

/** Gives `publish` the `traceparent` to store. A process that does not trace keeps the header for those that do. */
export function tracePublish<Published extends { events: { eventId: string; duplicate: boolean }[] }>(
  header: string | null | undefined,
  publish: (traceparent: string | undefined) => Promise<Published>,
): Promise<Published> {
  const [tracer, remote] = [currentTracer(), parseTraceparent(header)];
  if (!tracer) return publish(remote && formatTraceparent(remote));

  const active = context.active();
  // A host's instrumented server has continued the header's trace already, and its span is the nearer parent.
  const isContinued = !remote || trace.getSpanContext(active)?.traceId === remote.traceId;
  const parent = isContinued ? active : trace.setSpanContext(active, remote);
  return tracer.startActiveSpan('publish', { kind: SpanKind.PRODUCER }, parent, async (span) => {
    try {
      const published = await publish(formatTraceparent(span.spanContext()));
      const { events } = published;
      span.setAttributes({
        'zenith.event.id': events.length === 1 ? events[0]?.eventId : undefined,
        'zenith.publish.events': events.length,
        'zenith.publish.duplicates': events.filter((event) => event.duplicate).length,
      });
      return published;
    } catch (error) {
      markFailed(span, codeOf(error));
      throw error;
    } finally {
      span.end();
    }
  });
}

/** Makes each attempt a span. Only a process that traces reads the events' rows for it. */
export function traceAttempts(db: Queryable): AroundJob {
  const reading = new Batcher((seqs: number[]) => readEvents(db, seqs), {
    blamesItem: () => false,
    maxWeight: MAX_READ_EVENTS,
  });

  async function inSpan(tracer: Tracer, ...[job, attempt]: Parameters<AroundJob>): Promise<AttemptResult> {
    // A failed read must not fail the job. Its span then begins a trace of its own.
    const event = job.eventSeq === null ? undefined : await reading.add(job.eventSeq).catch(() => undefined);
    const publish = parseTraceparent(event?.traceparent);
    // Not from the active context, which is that of whatever work happened to start this batch.
    const parent = publish ? trace.setSpanContext(ROOT_CONTEXT, publish) : ROOT_CONTEXT;
    const span = tracer.startSpan(
      job.jobType,
      { kind: SpanKind.CONSUMER, attributes: spanAttributes(job, event) },
      parent,
    );
    const result = await context.with(contextForAttempt(span, parent), attempt);
    recordOutcome(span, result.outcome);
    span.end();
    return result;
  }

  return (job, attempt) => {
    const tracer = currentTracer();
    return tracer ? inSpan(tracer, job, attempt) : attempt();
  };
}

async function readEvents(db: Queryable, seqs: number[]): Promise<(TracedEvent | undefined)[]> {
  const rows = await db.query<TracedEvent>(
    sql`select seq, event_id, type, traceparent from zenith_bus.events where seq = any (${unique(seqs)})`,
  );
  const events = indexBy(rows, (row) => row.seq);
  return seqs.map((seq) => events.get(seq));
}

function spanAttributes(job: ClaimedJob, event: TracedEvent | undefined): Attributes {
  return {
    'zenith.job.id': job.id,
    'zenith.job.attempt': job.attempt,
    'zenith.tenant.id': job.tenantId || undefined,
    'zenith.subscription.id': job.subscriptionId ?? undefined,
    'zenith.event.id': event?.eventId,
    'zenith.event.type': event?.type,
  };
}

function recordOutcome(span: Span, { kind, errorCode, responseStatus }: Outcome): void {
  const code = errorCode?.slice(0, MAX_ERROR_CODE_LENGTH);
  span.setAttributes({
    'zenith.outcome': kind,
    'zenith.outcome.code': code,
    'http.response.status_code': responseStatus,
  });
  if (FAILURES.includes(kind)) markFailed(span, code);
}

function markFailed(span: Span, code = 'internal_error'): void {
  span.setAttribute('error.type', code).setStatus({ code: SpanStatusCode.ERROR });
}
