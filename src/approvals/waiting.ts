// When a filter, a template or an action must wait for its instance, or be left to a person.
import type { Queryable } from '../db/database.ts';
import { sql } from '../db/sql.ts';
import { bitOf } from '../events/facts.ts';
import type { Owner } from '../host/host.ts';
import type { ClaimedJob } from '../jobs/job.ts';
import { failure, type Outcome } from '../outbound/outcome.ts';
import type { VersionAtEvent } from './instances.ts';
import { readWithin } from './reading-job.ts';
import { QUIET_GAP_MS } from './readings.ts';

/** Usually enough for a reading, or for an instance that was published beside its task. */
export const FIRST_WAIT_MS = 250;

/** An engine's restart, and the pause of its readings that follows, are over well within this. */
const MAX_READING_WAIT_MS = 60 * 60 * 1000;
/** A loop starts a reading that has been asked for within a second. */
const ASKED_READING_MS = 3_000;
const UNREAD = 'instance_unread';
export const FORM_IN_DOUBT = 'form_in_doubt';

export interface WaitRules {
  retryBaseMs: number;
  isReadable(owner: Owner): boolean;
}

/** Why something that reads these parts may not go on, as the outcome of its attempt. */
export function findHold(version: VersionAtEvent | undefined, parts: number, rules: WaitRules): Outcome | undefined {
  const lacking = version ? parts & ~version.carries : 0;
  if (!version || lacking === 0) return undefined;
  const readsForm = (lacking & bitOf('formData')) !== 0;
  const retryAfterMs = msToWait(version, readsForm, rules);
  if (retryAfterMs > 0) {
    const message = 'Not sent yet: waits for the instance that it reads';
    return { ...failure('released', 'waiting_for_instance', message), retryAfterMs };
  }
  if (!readsForm) return undefined;
  if (version.isFormInDoubt) return formInDoubt();
  if (!version.needsReading || !rules.isReadable(version)) return undefined;
  return failure('permanent', UNREAD, 'Not sent: the form may have changed, and the engine cannot be read');
}

/** The same for a job, whose earlier attempts count. */
export async function findHoldOfJob(
  db: Queryable,
  { id, generation }: ClaimedJob,
  ...[version, parts, rules]: Parameters<typeof findHold>
): Promise<Outcome | undefined> {
  const hold = findHold(version, parts, rules);
  if (!version || !hold) return hold;
  const readNow = async (): Promise<Outcome> => {
    await readWithin(db, version, 0);
    return { ...hold, kind: 'released', retryAfterMs: ASKED_READING_MS };
  };
  // The gaps of a failing reading double, so one that is further off than the event is old was not meant for it.
  const isFarOff =
    version.needsReading && !version.isDispatching && (version.nextReadingInMs ?? 0) > version.ageMs + ASKED_READING_MS;
  if (hold.kind === 'released') return isFarOff ? readNow() : hold;
  const earlier = await db.query<{ generation: number; errorCode: string }>(sql`
    select distinct generation, error_code from zenith_bus.attempts
    where job_id = ${id} and error_code in (${UNREAD}, ${FORM_IN_DOUBT})`);
  // A person has retried it since, and so accepted the earlier form.
  if (earlier.some(({ errorCode }) => errorCode === FORM_IN_DOUBT)) return undefined;
  if (hold.errorCode === FORM_IN_DOUBT) return hold;
  // If a retry finds no reading either, the choice goes to a person.
  if (earlier.some((attempt) => attempt.generation === generation)) return earlier.length > 1 ? formInDoubt() : hold;
  // The engine may be back long before its next reading is due.
  return readNow();
}

/** A write into the form waits for the event's reading, which would take it for part of what was approved. */
export function findHoldOfWrite(version: VersionAtEvent | undefined, rules: WaitRules): Outcome | undefined {
  const hold = version?.needsReading ? findHold(version, bitOf('formData'), rules) : undefined;
  return hold?.kind === 'released' ? hold : undefined;
}

function formInDoubt(): Outcome {
  const message = 'Not sent: the form may have changed at this event, unseen. A retry accepts the earlier form.';
  return failure('permanent', FORM_IN_DOUBT, message);
}

function msToWait(version: VersionAtEvent, readsForm: boolean, rules: WaitRules): number {
  const { sources, isSubmitted, isDispatching, nextReadingInMs, ageMs } = version;
  const lacksForm = readsForm && !sources.formData && !isSubmitted;
  const limitMs = Math.max(!sources.rest || lacksForm ? 2 * rules.retryBaseMs : 0, limitForReading(version, rules));
  // After an outage the event is old, and yet its reading is near.
  const waitMs = Math.min(ageMs / 2, Math.max(rules.retryBaseMs, isDispatching ? 0 : (nextReadingInMs ?? 0)));
  return limitMs > ageMs ? Math.ceil(Math.min(Math.max(FIRST_WAIT_MS, waitMs), limitMs - ageMs)) : 0;
}

/** Up to what age an event waits for a reading. Without that, the form that is known may be one that was changed. */
function limitForReading(version: VersionAtEvent, rules: WaitRules): number {
  const { needsReading, isDispatching, dispatchedAfterMs, nextReadingInMs } = version;
  if (!needsReading || !rules.isReadable(version)) return 0;
  // However old the event, a reading that is about to be made, or has just been asked for, is worth its wait.
  if (isDispatching || Math.abs(nextReadingInMs ?? Infinity) <= QUIET_GAP_MS) return Infinity;
  // The wait counts from the first try, which after an outage of the bus comes long after the event.
  return dispatchedAfterMs + MAX_READING_WAIT_MS;
}
