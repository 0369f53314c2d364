// Renders the bodies of deliveries, within the budget of memory.
import type { Budget } from '../base/budget.ts';
import { LARGE_BYTES, runInSlice } from '../base/event-loop.ts';
import type { Queryable } from '../db/database.ts';
import { MAX_EVENT_BYTES } from '../events/accept.ts';
import { readInstancesAt, type StoredInstance } from '../events/instance-at.ts';
import { type EventBody, type FoundEvent, hasBody, type RecentEvents } from '../events/recent.ts';
import { withMemory } from '../jobs/attempt.ts';
import type { ClaimedJob } from '../jobs/job.ts';
import { beforeSending, failure, type Outcome } from '../outbound/outcome.ts';
import type { JsonTemplate } from '../templates/render.ts';
import { MAX_RENDERED_BYTES, RenderError, RenderTooLarge } from '../templates/rendering.ts';
import { parseVariables, type Variables } from '../templates/variables.ts';

/**
 * The most memory that one rendering holds: the text of an event and of an instance, and the body as text and as bytes.
 * Parsed values are not counted, since they are dropped at once.
 */
const MAX_RENDER_MEMORY_BYTES = 2 * MAX_EVENT_BYTES + 2 * MAX_RENDERED_BYTES;

export interface TemplatedDelivery {
  job: ClaimedJob;
  event: FoundEvent;
  template: JsonTemplate;
}

export type WithRendered = (delivery: TemplatedDelivery, work: (body: string) => Promise<Outcome>) => Promise<Outcome>;

export class Renderer {
  /** The jobs of one event usually run one after another, so the last parsed event is kept. */
  #lastParsed: { event: EventBody; instance?: StoredInstance; variables: Variables } | undefined;

  constructor(
    private readonly db: Queryable,
    private readonly recent: RecentEvents,
    private readonly sends: Budget,
    private readonly zone: string,
  ) {}

  /** Prepares the jobs of one claim. A small body is rendered at once, and a large one after its memory is reserved. */
  async prepare(deliveries: TemplatedDelivery[]): Promise<WithRendered> {
    const instances = await this.#readInstances(deliveries, LARGE_BYTES);
    return async (delivery, work) => {
      const { job, event, template } = delivery;
      const instance = instances.get(job.eventSeq ?? 0);
      if (hasBody(event) && instance?.json !== null) {
        const body = await runInSlice(job.tenantId, 0, () => this.#render(template, event, instance, LARGE_BYTES));
        if (!(body instanceof RenderTooLarge)) return typeof body === 'string' ? work(body) : templateFailed(body);
      }
      return withMemory(this.sends, job, MAX_RENDER_MEMORY_BYTES, async (shrinkTo) => {
        const body = await beforeSending(this.#renderLarge(delivery));
        if (typeof body !== 'string') return templateFailed(body);
        shrinkTo(3 * Buffer.byteLength(body));
        return work(body);
      });
    };
  }

  async #renderLarge(delivery: TemplatedDelivery): Promise<string | RenderError> {
    const { job, template } = delivery;
    const event = await this.recent.readBody(job.eventSeq ?? 0);
    if (!event) return new RenderError('The event is not stored');
    const instance = (await this.#readInstances([delivery], null)).get(job.eventSeq ?? 0);
    return runInSlice(job.tenantId, Infinity, () => this.#render(template, event, instance)).finally(() => {
      this.#lastParsed = undefined;
    });
  }

  #readInstances(deliveries: TemplatedDelivery[], maxBytes: number | null): Promise<Map<number, StoredInstance>> {
    const needingInstance = deliveries.filter(({ event, template }) => template.readsInstance && !event.hasInstance);
    const events = new Map(
      needingInstance.map(({ job, event }) => [job.eventSeq, { ...event, seq: job.eventSeq ?? 0 }]),
    );
    return readInstancesAt(this.db, [...events.values()], maxBytes);
  }

  #render(
    template: JsonTemplate,
    event: EventBody,
    instance?: StoredInstance,
    maxBytes?: number,
  ): string | RenderError {
    if (this.#lastParsed?.event !== event || this.#lastParsed.instance !== instance) {
      this.#lastParsed = { event, instance, variables: parseVariables(event, event.body.toString(), instance) };
    }
    try {
      return template.render(this.#lastParsed.variables, { zone: this.zone, maxBytes });
    } catch (error) {
      if (error instanceof RenderError) return error;
      throw error;
    }
  }
}

function templateFailed({ message }: RenderError): Outcome {
  return failure('permanent', 'template_failed', message);
}
