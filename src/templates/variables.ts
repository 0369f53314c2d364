// The variables that a template can read.

import { formatHostId, formatTenant, hostIdText } from '../api/host-id.ts';
import { partsRead } from '../approvals/instances.ts';
import type { InstanceKey } from '../events/opened.ts';
import { isRecord } from '../json/raw.ts';

const EVENT_NAMES = ['instanceId', 'eventId', 'tenantId'] as const;
const INSTANCE_NAMES = ['title', 'status', 'initiator', 'initiatorId', 'serialNo', 'bizId'] as const;

/** Each of these is short for `system.<name>`. */
export const SYSTEM_NAMES = [...EVENT_NAMES, ...INSTANCE_NAMES];
/** The names under `notification`. One that does not apply is empty. */
export const NOTIFICATION_NAMES = ['label', 'node', 'assignee', 'actor', 'comment'] as const;
/** The names available inside `$as`. */
export const ROW_NAMES = ['item', 'index', 'position'];

/** A variable that is undefined counts as missing. */
export interface Variables {
  system: Partial<Record<(typeof SYSTEM_NAMES)[number], unknown>>;
  event: object;
  instance: object | undefined;
  formData: object | undefined;
  notification?: Record<(typeof NOTIFICATION_NAMES)[number], string>;
  /** For an automation, by the position of the action in its rule. */
  steps?: Record<string, { instanceId: unknown }>;
}

/** `event` and `instance` are as the host wrote them. */
export function buildVariables(ids: InstanceKey & { eventId: string }, event: object, instance: unknown): Variables {
  const record = isRecord(instance) ? instance : undefined;
  const initiatorId = record && formatHostId(hostIdText(record.initiatorId) ?? '');
  const system = {
    instanceId: formatHostId(ids.instanceId),
    eventId: ids.eventId,
    tenantId: formatTenant(ids.tenantId),
    title: record?.title,
    status: record?.status,
    initiator: record?.initiatorName ?? initiatorId,
    initiatorId,
    serialNo: record?.serialNo,
    bizId: record?.bizId,
  };
  return { system, event, instance: record, formData: record && (record.formData ?? {}) };
}

/** The parts of the instance that a variable reads, as bits. */
export function partsOfVariable([root, name]: string[]): number {
  if (root === 'instance') return partsRead(name);
  if (root === 'formData') return partsRead(root);
  if (root !== 'system' || !INSTANCE_NAMES.some((each) => each === name)) return 0;
  return name === 'initiator' ? partsRead('initiatorName') | partsRead('initiatorId') : partsRead(name);
}
