// What subscribers are told: what one fact did to its approval. It is plain JSON, so a job can keep it for later.
import { oneLine } from '../base/text.ts';
import type { Fact, Person } from '../events/facts.ts';
import type { InstanceKey } from '../events/opened.ts';
import type { DefinitionSettings } from '../events/schema.ts';
import type { EventIdentity } from '../jobs/enqueue.ts';
import type { State } from './approval.ts';
import type { Offer, TaskBrief, TaskChange } from './offers.ts';

const COMMENT_LENGTH = 500;

/** What messages and cards show of an approval, or need in order to read its form. */
export type ApprovalBrief = Pick<
  State,
  | 'title'
  | 'status'
  | 'initiatorId'
  | 'initiatorName'
  | 'serialNo'
  | 'bizType'
  | 'bizId'
  | 'formHash'
  | 'sources'
  | 'hiddenFields'
  | 'round'
> & {
  /** The `seq` of the event that approved or rejected it. */
  finishedSeq?: number;
};

/** What cards and messages need of the source that an instance belongs to. */
export interface SourceBrief {
  id: number;
  canAct: boolean;
  /** The engine's pages, with `{instanceId}` and `{taskId}`: for a task's holder, for a cc, and for the initiator. */
  links: { task?: string; cc?: string; instance?: string };
}

/** What a message is about. For a reading or a reminder, `eventId` and `eventSeq` are of the last event before it. */
export interface Subject extends InstanceKey, EventIdentity {
  type: Fact['type'];
  /** The `id` of the fact. */
  seq: number;
  /** Null once retention has deleted that event. */
  eventSeq: number | null;
  definitionId: string;
  source?: SourceBrief | null;
  approval: ApprovalBrief;
  settings: DefinitionSettings;
  actor?: Person;
  nodeName?: string;
  /** For a task event: its task, as the bus knows it afterwards. */
  task?: TaskBrief;
  /** The actor's comment. A rejection or return without one has the comment of the task that caused it. */
  comment?: string;
}

export interface News extends Subject {
  imported?: true;
  changes: TaskChange[];
  /** Who has the event's task. Nobody, if the bus knows that it has ended or moved on. */
  holders: Offer[];
  /** Why that task, though it is pending, is nobody's to do. */
  unoffered?: 'nobody_to_tell' | 'too_many_candidates';
  /** Set if what cards show may have changed. `offered` has the tasks that had been offered before. */
  revision?: { before: ApprovalBrief; offered: { task: TaskBrief; offers: Offer[] }[] };
  /** Something has arrived that should have come first, so what was said without it is to be said again. */
  repair?: { result?: Pick<Subject, 'type' | 'seq' | 'comment'>; hadReminders?: boolean };
}

/** A `fact` that waits to be applied may know what the state does not yet. */
export function briefOfApproval(state: State, fact?: Fact): ApprovalBrief {
  const { status, initiatorName, serialNo, bizId, formHash, sources, hiddenFields, round } = state;
  const {
    title = fact?.instance?.title,
    initiatorId = fact?.instance?.initiatorId,
    bizType = fact?.instance?.bizType,
  } = state;
  const finishedSeq =
    state.stop?.result === 'approved' || state.stop?.result === 'rejected' ? state.stop.id : undefined;
  return {
    finishedSeq,
    title,
    status,
    initiatorId,
    initiatorName,
    serialNo,
    bizType,
    bizId,
    formHash,
    sources,
    hiddenFields,
    round,
  };
}

export function commentOf({ id, type, comment, task }: Fact, { stop }: State): string | undefined {
  // In any other event, the task's comment may be about something earlier.
  const isOfTask = type === 'task.rejected' || type === 'task.transferred';
  return shorten(comment ?? (isOfTask ? task?.comment : stop?.id === id ? stop.comment : undefined));
}

function shorten(comment: string | undefined): string | undefined {
  return (comment && oneLine(comment, COMMENT_LENGTH)) || undefined;
}

export function showsOtherwise(before: State, after: State): boolean {
  return (
    before.formHash !== after.formHash ||
    before.title !== after.title ||
    before.serialNo !== after.serialNo ||
    before.initiatorName !== after.initiatorName ||
    !before.sources.formSnapshot !== !after.sources.formSnapshot ||
    differs(before.settings, after.settings) ||
    differs(before.hiddenFields, after.hiddenFields)
  );
}

export function findRepair(before: State, after: State): News['repair'] {
  const isDescribed = (before.title === undefined && after.title !== undefined) || (!before.settings && after.settings);
  const { stop } = after;
  const wasTold = stop && stop.id === before.stop?.id && stop.result !== 'cancelled';
  if (!isDescribed && !(wasTold && stop.comment !== before.stop?.comment)) return undefined;
  return wasTold
    ? { result: { type: `instance.${stop.result}` as Fact['type'], seq: stop.id, comment: shorten(stop.comment) } }
    : {};
}

function differs(a: unknown, b: unknown): boolean {
  return a !== b && JSON.stringify(a) !== JSON.stringify(b);
}

/** A snapshot's settings override the stored ones key by key. */
export function settingsOf(stored: DefinitionSettings, { settings }: State): DefinitionSettings {
  const over = <Keys extends object>(base?: Keys | null, top?: Keys | null): Keys =>
    ({ ...base, ...Object.fromEntries(Object.entries(top ?? {}).filter(([, value]) => value != null)) }) as Keys;
  if (!settings && !stored.summaryFields) return stored;
  return {
    ...over(stored, settings),
    notifyChannels: over(stored.notifyChannels, settings?.notifyChannels),
    print: over(stored.print, settings?.print),
    cardFields: settings?.cardFields ?? settings?.summaryFields ?? stored.cardFields ?? stored.summaryFields,
  };
}
