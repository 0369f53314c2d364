// The one description of an event: validation, the exported types and OpenAPI all come from it.
import { z } from 'zod';
import { nameSchemas } from '../api/components.ts';
import { listOf } from '../api/fields.ts';
import { definitionId, hostId } from '../api/host-id.ts';
import { timeInput } from '../api/time.ts';
import { issueMessage } from '../api/validate.ts';
import { RawJson } from '../json/raw.ts';
import { EVENT_TYPES, type EventType, typesOf } from './types.ts';

export const eventType = z.enum(EVENT_TYPES);

const optionalText = z.string().nullish();

/** A business number, which hosts write either way. */
const reference = z
  .custom<string | number | bigint>(
    (value) => typeof value === 'string' || typeof value === 'number' || value instanceof RawJson,
    issueMessage('must be a string or a number', '须为字符串或数字'),
  )
  .transform(String)
  .meta({ type: ['string', 'number'] });

const channels = {
  email: z.boolean().nullish(),
  sms: z.boolean().nullish(),
  chat: z.boolean().nullish(),
  smsTemplateId: reference.nullish(),
};
const print = { autoArchive: z.boolean().nullish() };
const fieldLabels = z.record(z.string(), z.string());

const seconds = z
  .int()
  .min(1)
  .max(366 * 24 * 60 * 60);
const remind = z.object({
  afterSec: seconds,
  everySec: seconds.nullish(),
  maxTimes: z.int().min(1).max(10_000).nullish(),
  escalateTo: z.array(hostId).max(50).nullish(),
});
export type RemindRule = z.output<typeof remind>;

const settings = {
  notifyChannels: z.object(channels).nullish(),
  notifyInitiator: z.boolean().nullish(),
  print: z.object(print).nullish(),
  cardFields: listOf(z.string()).nullish(),
  summaryFields: listOf(z.string()).nullish(),
  fieldLabels: fieldLabels.nullish(),
  remind: remind.nullish(),
};

/** For a field that the bus can do without: one of the host's own, or one that is read long after it was accepted. */
function unlessMalformed<Schema extends z.ZodType>(schema: Schema): z.ZodOptional<z.ZodCatch<z.ZodNullable<Schema>>> {
  return schema.nullable().catch(null).optional();
}

/** In a snapshot, where the host has settings of its own beside these. */
export const definitionSettings = z.object({
  ...settings,
  notifyChannels: z.object({ ...channels, chat: unlessMalformed(z.boolean()) }).nullish(),
  summaryFields: unlessMalformed(listOf(z.string())),
});

/** As they are stored for a definition, where any other key is a mistake. */
export const storedSettings = z.strictObject({
  ...settings,
  notifyChannels: z.strictObject(channels).nullish(),
  print: z.strictObject(print).nullish(),
  remind: remind.strict().nullish(),
});

const nodeListener = z.looseObject({
  type: z.literal('webhook'),
  url: z.string(),
  method: z
    .string()
    .toUpperCase()
    .pipe(z.enum(['GET', 'POST']))
    .nullish(),
  headers: z.record(z.string(), z.string()).nullish(),
  events: listOf(z.enum(['onCreate', 'onApprove', 'onReject'])),
});

const flowNode = z.looseObject({
  data: z
    .looseObject({
      key: optionalText,
      nodeListeners: listOf(nodeListener).nullish(),
      fieldPermissions: unlessMalformed(z.record(z.string(), z.unknown())),
    })
    .nullish(),
});

function snapshotWith<Settings extends z.ZodType>(own: Settings) {
  return z.looseObject({
    flowData: z.looseObject({ settings: own.nullish(), nodes: listOf(flowNode).nullish() }).nullish(),
  });
}

const task = z.looseObject({
  id: hostId,
  nodeKey: z.string(),
  nodeName: optionalText,
  status: z.enum(['pending', 'waiting', 'approved', 'rejected', 'skipped']),
  nodeType: optionalText,
  assigneeId: hostId.nullish(),
  assigneeName: optionalText,
  candidateIds: listOf(hostId).nullish(),
  comment: optionalText,
  actionAt: timeInput.nullish(),
  dueAt: timeInput.nullish(),
  /** Deciding it takes more than a press, so its cards have no buttons. */
  linkOnly: unlessMalformed(z.boolean()),
});

export const instanceSchema = z.looseObject({
  title: z.string(),
  status: z.string(),
  initiatorId: hostId,
  id: hostId.nullish(),
  serialNo: reference.nullish(),
  initiatorName: optionalText,
  definitionName: optionalText,
  formData: z.record(z.string(), z.unknown()).nullish(),
  bizType: optionalText,
  bizId: reference.nullish(),
  tasks: listOf(task).nullish(),
  formSnapshot: z.unknown().optional(),
  definitionSnapshot: snapshotWith(definitionSettings).nullish(),
});

const common = {
  eventId: z
    .string()
    .refine(
      (id) => /^[!-~]{1,128}$/.test(id),
      issueMessage('must be 1 to 128 visible ASCII characters', '须为 1 至 128 个可见 ASCII 字符'),
    )
    .nullish(),
  occurredAt: timeInput.nullish(),
  instanceId: hostId,
  definitionId,
  tenantId: hostId.nullish(),
  actor: z.looseObject({ userId: hostId, name: optionalText }).nullish(),
  instance: instanceSchema.nullish(),
};

export const instanceEvent = z.object({ ...common, type: z.enum(typesOf('instance')), instance: instanceSchema });
const nodeEvent = z.object({
  ...common,
  type: z.enum(typesOf('node')),
  nodeKey: z.string(),
  nodeName: optionalText,
  nodeType: optionalText,
});
const taskEvent = z.object({ ...common, type: z.enum(typesOf('task')), task, comment: optionalText });

export const eventSchema = z.discriminatedUnion('type', [instanceEvent, nodeEvent, taskEvent]);
nameSchemas({
  EventType: eventType,
  Event: eventSchema,
  InstanceEvent: instanceEvent,
  NodeEvent: nodeEvent,
  TaskEvent: taskEvent,
  EventInstance: instanceSchema,
  EventTask: task,
});

export const storedTask = task.extend({
  candidateIds: unlessMalformed(listOf(hostId)),
  dueAt: unlessMalformed(timeInput),
});

/** For a reading or a stored event, which nobody can be asked to correct. */
export const storedInstance = instanceSchema.extend({
  tasks: listOf(storedTask).nullish(),
  definitionSnapshot: snapshotWith(
    definitionSettings.extend({ fieldLabels: unlessMalformed(fieldLabels), remind: unlessMalformed(remind) }),
  ).nullish(),
});
export const storedEvent = z.discriminatedUnion('type', [
  instanceEvent.extend({ instance: storedInstance }),
  nodeEvent.extend({ instance: storedInstance.nullish() }),
  taskEvent.extend({ instance: storedInstance.nullish(), task: storedTask }),
]);

export function nameOfNode({ nodeName, nodeKey }: { nodeName?: string | null; nodeKey: string }): string {
  return nodeName?.trim() ? nodeName : nodeKey;
}

export function schemaOf(type: EventType): z.ZodObject {
  const family = eventSchema.options.find((option) => option.shape.type.safeParse(type).success) ?? taskEvent;
  return (family as z.ZodObject).extend({ type: z.literal(type) });
}

/** An event as the bus reads it, with every host id as text. */
export type CheckedEvent = z.output<typeof eventSchema>;
export type CheckedInstance = z.output<typeof instanceSchema>;
export type CheckedTask = z.output<typeof task>;
export type DefinitionSettings = z.output<typeof definitionSettings>;
export type NodeListener = z.output<typeof nodeListener>;

export type WorkflowInstance = z.input<typeof instanceSchema>;
export type WorkflowTask = z.input<typeof task>;

type OfType<Type, Family = z.input<typeof eventSchema>> = Type extends EventType
  ? Family extends { type: infer Types }
    ? Type extends Types
      ? Omit<Family, 'type'> & { type: Type }
      : never
    : never
  : never;

/** An event as it is published. Fields that are not listed are kept and delivered. */
export type EventInput<Type extends EventType = EventType> = OfType<Type> & Record<string, unknown>;

type Named<Event> = Event extends { task: unknown }
  ? Event & { task: { nodeName: string; actionAt?: string | null } }
  : Event extends { nodeKey: string }
    ? Event & { nodeName: string }
    : Event;

/**
 * An event as it is delivered. `WorkflowEvent<'task.approved'>` is that one type.
 * It is typed for a host that names its nodes and writes times as text. What another publishes arrives as written.
 */
export type WorkflowEvent<Type extends EventType = EventType> = Named<OfType<Type>> & {
  eventId: string;
  occurredAt: string;
  tenantId: string | number | null;
  /** True for the samples that a subscription's test and `publish --sample` send. */
  test?: boolean;
};
