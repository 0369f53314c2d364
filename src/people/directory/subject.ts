// The title, link and people of a message or card.
import type { Subject } from '../../approvals/news.ts';
import { briefOfApproval, settingsOf } from '../../approvals/news.ts';
import type { TaskBrief } from '../../approvals/offers.ts';
import type { InstanceRow } from '../../approvals/rows.ts';
import { oneLine } from '../../base/text.ts';
import type { Recipient } from './recipients.ts';
import { type UserKey, userKey } from './user.ts';

type Titled = Pick<Subject, 'approval' | 'instanceId'>;

export function formatTitle({ approval, instanceId }: Titled): string {
  return oneLine(approval.title || `#${instanceId}`);
}

/** The title, then the serial number in brackets. */
export function formatTitleWithSerial(subject: Titled): string {
  const { serialNo } = subject.approval;
  return serialNo ? `${formatTitle(subject)} (${oneLine(serialNo, 64)})` : formatTitle(subject);
}

/** Fills in the address of the engine's page for an approval. `hostLink` is ZENITH_APP_LINK. */
export function buildAppLink(
  hostLink: string | undefined,
  { instanceId, task, source }: Pick<Subject, 'instanceId' | 'task' | 'source'>,
): string | undefined {
  const page = task?.isCc ? 'cc' : task?.status === 'pending' ? 'task' : 'instance';
  return (source ? source.links[page] : hostLink)
    ?.replaceAll('{instanceId}', encodeURIComponent(instanceId))
    .replaceAll('{taskId}', encodeURIComponent(task?.taskId ?? ''));
}

/** The people whom a subject names, and whose names the recipients may know. */
export function peopleOf({ tenantId, approval, task, actor }: Subject): UserKey[] {
  const ids = [!approval.initiatorName && approval.initiatorId, !task?.assigneeName && task?.assigneeId, actor?.id];
  return ids.flatMap((userId) => (userId ? [{ tenantId, userId }] : []));
}

/** Gives each person the best name there is. An actor's own is often only a login. */
export function withNames<Named extends Subject>(subject: Named, recipients: Map<string, Recipient>): Named {
  const { tenantId, approval, task, actor } = subject;
  const known = (userId?: string | null): string | undefined =>
    (userId && recipients.get(userKey({ tenantId, userId }))?.name) || undefined;
  const initiatorName = approval.initiatorName ?? known(approval.initiatorId);
  const assigneeName = task?.assigneeName ?? known(task?.assigneeId);
  const ownName = actor?.id === task?.assigneeId ? assigneeName : actor?.id === approval.initiatorId && initiatorName;
  return {
    ...subject,
    approval: { ...approval, initiatorName },
    task: task && { ...task, assigneeName },
    actor: actor && { id: actor.id, name: ownName || (known(actor.id) ?? actor.name) },
  };
}

/** For a task when no event is at hand: as if it were offered now. */
export function buildTaskSubject(
  offer: Pick<Subject, 'eventId' | 'seq' | 'eventSeq' | 'sameKeysBefore'>,
  task: TaskBrief,
  { tenantId, instanceId, definitionId, ...row }: InstanceRow,
): Subject {
  const state = JSON.parse(row.state ?? '');
  const [approval, settings] = [briefOfApproval(state), settingsOf(JSON.parse(row.settings), state)];
  return {
    ...offer,
    tenantId,
    instanceId,
    definitionId: definitionId ?? '',
    source: row.source,
    type: 'task.created',
    approval,
    settings,
    task,
  };
}
