// Tries a draft's filter and template on the latest events, so that a misspelt field shows before it is saved.

import { z } from 'zod';
import { type Caller, can, checkAccess, visibleTo } from '../api/caller.ts';
import { nameSchemas } from '../api/components.ts';
import { blankAsNull } from '../api/fields.ts';
import { definitionId, hostId } from '../api/host-id.ts';
import { crudPermissions } from '../api/permissions.ts';
import { type Route, route } from '../api/route.ts';
import { bytesOf, findVersionsAt, loadVersions } from '../approvals/instances.ts';
import type { Budget } from '../base/budget.ts';
import { runInSlice } from '../base/event-loop.ts';
import { MIB } from '../base/memory.ts';
import type { Queryable } from '../db/database.ts';
import { all, equals, sql } from '../db/sql.ts';
import type { InstanceKey } from '../events/opened.ts';
import { eventType } from '../events/schema.ts';
import { parseExact } from '../json/parse.ts';
import { isRecord } from '../json/raw.ts';
import { filterLanguage } from '../requests/expressions.ts';
import { bodyFormat, checkBody, shownBody } from '../requests/options.ts';
import { type BodyTemplate, compileBody } from '../templates/body.ts';
import { type RenderError, type RenderOptions, tryRender } from '../templates/rendering.ts';
import { buildVariables, type Variables } from '../templates/variables.ts';
import { Filters } from './filter.ts';
import { SUBSCRIPTIONS_PATH } from './routes.ts';
import { templateField } from './schema.ts';

const MAX_EVENTS = 50;
const MAX_TOTAL_BYTES = 2 * MIB;
const MEMORY_BYTES = 16 * MIB;
const MEMORY_WAIT_MS = 10_000;

const draft = z.strictObject({
  tenantId: hostId.nullish(),
  events: z.array(eventType).min(1).max(100),
  definitionId: blankAsNull(definitionId).optional(),
  filter: filterLanguage.field.optional(),
  bodyFormat: bodyFormat.nullish(),
  bodyTemplate: templateField.optional(),
});
type Draft = z.output<typeof draft>;

export const previewResult = z.object({
  tried: z.int(),
  matched: z.int(),
  /** The fields that the filter or the template uses, and that none of the events has. */
  missingFields: z.array(z.string()),
  /** How many events would give a dead job. `error` is the reason for the newest of them. */
  failed: z.int(),
  error: z.string().nullable(),
  /** `eventId` and `body` are those of the newest event that matches and renders. */
  eventId: z.string().nullable(),
  body: shownBody.nullable(),
});
nameSchemas({ SubscriptionPreview: previewResult });
type PreviewResult = z.input<typeof previewResult>;

type StoredEvent = InstanceKey & { seq: number; eventId: string; body: string };

export function previewRoute(db: Queryable, memory: Budget, zone: string): Route {
  return route({
    method: 'POST',
    path: `${SUBSCRIPTIONS_PATH}/preview`,
    name: 'previewSubscription',
    summary: 'Try a filter and a template on the latest events; also needs to view, create or edit subscriptions',
    access: 'workflow:event:view',
    body: draft,
    reply: previewResult,
    handle({ caller, body }) {
      const { view, create, edit } = crudPermissions('event-subscription');
      if (!can(caller, create) && !can(caller, edit)) checkAccess(caller, view);
      checkBody(body);
      return memory.run(caller.tenantId, MEMORY_BYTES, () => previewDraft(db, caller, body, zone), MEMORY_WAIT_MS);
    },
  });
}

async function previewDraft(db: Queryable, caller: Caller, given: Draft, zone: string): Promise<PreviewResult> {
  const builder = new PreviewBuilder(given, zone);
  const events = await readLatestEvents(db, caller, given);
  const versions = await findVersionsAt(db, events);
  for (const event of events) {
    const version = versions.get(event.seq) ?? { ...event, sources: {} };
    const parse = await loadVersions(db, [version]);
    await runInSlice(caller.tenantId, event.body.length + bytesOf(version), () =>
      builder.add(event, buildVariables(event, parseExact(event.body) as object, parse(version, event.seq))),
    );
  }
  return builder.result;
}

/** Reads the newest matching events, as many as fit in `MAX_TOTAL_BYTES`. */
function readLatestEvents(
  db: Queryable,
  caller: Caller,
  { tenantId, events, definitionId }: Draft,
): Promise<StoredEvent[]> {
  const where = all(
    visibleTo(caller, 'tenant_id', tenantId ?? undefined),
    equals('definition_id', definitionId),
    sql`type = any (${events}) and body is not null`,
  );
  return db.query(sql`
    select seq, tenant_id, instance_id, event_id, body
    from (
      select *, sum(octet_length(body)) over (order by seq desc) as bytes
      from (select * from zenith_bus.events where ${where} order by seq desc limit ${MAX_EVENTS}) latest
    ) measured
    where bytes <= ${MAX_TOTAL_BYTES} order by seq desc`);
}

class PreviewBuilder {
  readonly #counts: Omit<PreviewResult, 'missingFields'> = {
    tried: 0,
    matched: 0,
    failed: 0,
    error: null,
    eventId: null,
    body: null,
  };
  /** For each field that was looked up, whether any event had it. */
  readonly #isFieldFound = new Map<string, boolean>();
  readonly #filters = new Filters();
  readonly #filterFields: string[][];
  readonly #template: BodyTemplate | undefined;

  constructor(
    private readonly given: Draft,
    private readonly zone: string,
  ) {
    this.#filterFields = given.filter ? filterLanguage.listFields(given.filter) : [];
    this.#template = compileBody(given);
  }

  get result(): PreviewResult {
    return {
      ...this.#counts,
      missingFields: [...this.#isFieldFound].filter(([, isFound]) => !isFound).map(([field]) => field),
    };
  }

  add({ eventId, body }: StoredEvent, variables: Variables): void {
    const counts = this.#counts;
    counts.tried += 1;
    const onLookUp = (field: string, isFound: boolean): void =>
      void this.#isFieldFound.set(field, this.#isFieldFound.get(field) || isFound);
    for (const path of this.#filterFields) onLookUp(path.join('.'), hasPath(variables, path));
    // With `onLookUp`, rendering continues past a missing field, so this pass finds all of them.
    this.#render(variables, onLookUp);

    const passes = this.#filters.check(this.given.filter ?? null, variables.event, variables.instance);
    if (!passes) return;
    if (passes === true) counts.matched += 1;
    const rendered = passes === true ? (this.#render(variables) ?? body) : passes;
    if (typeof rendered !== 'string') {
      counts.failed += 1;
      counts.error ??= 'error' in rendered ? rendered.error : rendered.message;
    } else if (counts.body === null) Object.assign(counts, { eventId, body: rendered });
  }

  #render(variables: Variables, onLookUp?: RenderOptions['onLookUp']): string | RenderError | undefined {
    return tryRender(() => this.#template?.render(variables, { zone: this.zone, quotesValues: true, onLookUp }));
  }
}

function hasPath(value: unknown, [key, ...rest]: string[]): boolean {
  return key === undefined || (isRecord(value) && Object.hasOwn(value, key) && hasPath(value[key], rest));
}
