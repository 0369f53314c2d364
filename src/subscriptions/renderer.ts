// Renders the bodies of deliveries, within the budget of memory.
import { bytesOf, findVersionsAt, loadVersions, type VersionAtEvent } from '../approvals/instances.ts';
import { findHoldOfJob, type WaitRules } from '../approvals/waiting.ts';
import type { Budget } from '../base/budget.ts';
import { LARGE_BYTES, runInSlice } from '../base/event-loop.ts';
import type { Queryable } from '../db/database.ts';
import { MAX_EVENT_BYTES } from '../events/accept.ts';
import { type EventBody, type FoundEvent, hasBody, type RecentEvents } from '../events/recent.ts';
import { withMemory } from '../jobs/attempt.ts';
import type { ClaimedJob } from '../jobs/job.ts';
import { parseExact } from '../json/parse.ts';
import { beforeSending, failure, type Outcome } from '../outbound/outcome.ts';
import type { BodyTemplate } from '../templates/body.ts';
import { MAX_RENDERED_BYTES, RenderError, RenderTooLarge, tryRender } from '../templates/rendering.ts';
import { buildVariables, type Variables } from '../templates/variables.ts';

/**
 * The most memory that one rendering holds: the text of an event and of an instance, and the body as text and as bytes.
 * Parsed values are not counted, since they are dropped at once.
 */
const MAX_RENDER_MEMORY_BYTES = 2 * MAX_EVENT_BYTES + 2 * MAX_RENDERED_BYTES;

export interface TemplatedDelivery {
  job: ClaimedJob;
  event: FoundEvent;
  template: BodyTemplate;
}

export type WithRendered = (delivery: TemplatedDelivery, work: (body: string) => Promise<Outcome>) => Promise<Outcome>;

type ParseVersion = Awaited<ReturnType<typeof loadVersions>>;

export class Renderer {
  /** The jobs of one event usually run one after another, so the last parsed event is kept. */
  #lastParsed: { event: EventBody; version?: VersionAtEvent; variables: Variables } | undefined;

  constructor(
    private readonly db: Queryable,
    private readonly recent: RecentEvents,
    private readonly sends: Budget,
    private readonly zone: string,
    private readonly waitRules: WaitRules,
  ) {}

  /** Prepares the jobs of one claim. A small body is rendered at once, and a large one after its memory is reserved. */
  async prepare(deliveries: TemplatedDelivery[]): Promise<WithRendered> {
    const lacksParts = ({ event, template }: TemplatedDelivery): boolean => (template.parts & ~event.carries) !== 0;
    const events = new Map(
      deliveries.filter(lacksParts).map(({ job, event }) => [job.eventSeq, { ...event, seq: job.eventSeq ?? 0 }]),
    );
    const versions = await findVersionsAt(this.db, [...events.values()]);
    const isSmall = (version?: VersionAtEvent): boolean => !version || bytesOf(version) <= LARGE_BYTES;
    const parseSmall = await loadVersions(this.db, [...versions.values()].filter(isSmall));

    return async (delivery, work) => {
      const { job, event, template } = delivery;
      const version = lacksParts(delivery) ? versions.get(job.eventSeq ?? 0) : undefined;
      const hold = await beforeSending(findHoldOfJob(this.db, job, version, template.parts, this.waitRules));
      if (hold) return hold;
      if (hasBody(event) && isSmall(version)) {
        const body = await runInSlice(job.tenantId, 0, () =>
          this.#render(template, event, version, parseSmall, LARGE_BYTES),
        );
        if (!(body instanceof RenderTooLarge)) return typeof body === 'string' ? work(body) : templateFailed(body);
      }
      return withMemory(this.sends, job, MAX_RENDER_MEMORY_BYTES, async (shrinkTo) => {
        const body = await beforeSending(this.#renderLarge(delivery, version));
        if (typeof body !== 'string') return templateFailed(body);
        shrinkTo(3 * Buffer.byteLength(body));
        return work(body);
      });
    };
  }

  async #renderLarge({ job, template }: TemplatedDelivery, version?: VersionAtEvent): Promise<string | RenderError> {
    const event = await this.recent.readBody(job.eventSeq ?? 0);
    if (!event) return new RenderError('The event is not stored');
    const parse = await loadVersions(this.db, version ? [version] : []);
    return runInSlice(job.tenantId, Infinity, () => this.#render(template, event, version, parse)).finally(() => {
      this.#lastParsed = undefined;
    });
  }

  #render(
    template: BodyTemplate,
    event: EventBody,
    version: VersionAtEvent | undefined,
    parse: ParseVersion,
    maxBytes?: number,
  ): string | RenderError {
    if (this.#lastParsed?.event !== event || this.#lastParsed.version !== version) {
      const value = parseExact(event.body.toString()) as { instance?: unknown };
      const variables = buildVariables(event, value, version ? parse(version, version.seq) : value.instance);
      this.#lastParsed = { event, version, variables };
    }
    const { variables } = this.#lastParsed;
    return tryRender(() => template.render(variables, { zone: this.zone, maxBytes }));
  }
}

function templateFailed({ message }: RenderError): Outcome {
  return failure('permanent', 'template_failed', message);
}
