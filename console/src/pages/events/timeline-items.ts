// Merges an instance's history with its other events into one list, and describes each entry in a sentence.
import { describeAutomatic } from '../../../../src/approvals/actions.ts';
import { indexBy } from '../../../../src/base/collections.ts';
import { locale, t } from '../../language.ts';
import type { Timeline } from '../../types.ts';

type Entry = Timeline['history'][number];
export type TimelineEvent = Timeline['events'][number];

/** A history entry with the event that it came from, or an event that made no entry. */
export interface TimelineItem {
  round: number;
  at: string;
  entry?: Entry;
  event?: TimelineEvent;
}

export function buildTimelineItems({ history, events }: Timeline): TimelineItem[] {
  const byId = indexBy(events, (event): string | null => event.eventId);
  const eventIdsWithEntry = new Set(history.map((entry) => entry.eventId));
  // An event without an entry is placed after the last event before it that has one.
  const following = new Map<string | null | undefined, TimelineEvent[]>();
  let previous: string | undefined;
  for (const event of events) {
    if (eventIdsWithEntry.has(event.eventId)) previous = event.eventId;
    else following.set(previous, [...(following.get(previous) ?? []), event]);
  }
  const itemsAfter = (eventId: string | null | undefined, round: number): TimelineItem[] =>
    (following.get(eventId) ?? []).map((event) => ({ round, at: event.occurredAt, event }));

  // An event that made several entries, such as a result that ends tasks, is shown with the last.
  const lastEntries = indexBy(history, (entry) => entry.eventId);
  const items = history.flatMap((entry): TimelineItem[] => {
    const { round, at, eventId } = entry;
    if (lastEntries.get(eventId) !== entry) return [{ round, at, entry }];
    return [{ round, at, entry, event: byId.get(eventId) }, ...itemsAfter(eventId, round)];
  });
  // The first entries may have lost their events, to retention or to the limit. Leading events go after those entries.
  const first = items.findIndex((item) => item.event);
  const at = first < 0 ? items.length : first;
  return items.toSpliced(at, 0, ...itemsAfter(undefined, items[at - 1]?.round ?? 1));
}

export function describeEntry(entry: Entry): string {
  const displayName = (userName: string | null, id: Entry['userId']): string =>
    userName || (id === null ? '' : `#${id}`);
  const [user, holder] = [displayName(entry.userName, entry.userId), displayName(entry.forUserName, entry.forUserId)];
  const who = holder && user ? t(`${user} (for ${holder})`, `${user}（代 ${holder}）`) : user;
  const to = displayName(entry.toUserName, entry.toUserId);
  const by = who && ` by ${who}`;
  const [en, zh] = (
    {
      submitted: [`submitted${by}`, '发起申请'],
      resubmitted: [`resubmitted${by}`, '重新提交'],
      formChanged: [`form changed${by}`, who ? '修改表单' : '表单变更'],
      cancelled: ['cancelled', '已取消'],
      claimed: [`claimed${by}`, '认领'],
      released: [`given back${by}`, '取消认领'],
      approved: [`approved${by}`, '通过'],
      rejected: [`rejected${by}`, '驳回'],
      transferred: [`transferred${to && ` to ${to}`}${by}`, `转办${to && `给 ${to}`}`],
      addSigned: [`${to || 'a signer'} added${by}`, `加签 ${to}`],
      reduceSigned: [`${to || 'a signer'} removed${by}`, `减签 ${to}`],
      skipped: [`skipped${who && ` for ${who}`}`, '无需处理'],
      urged: [`${to && `${to} `}urged${by}`, `催办 ${to}`],
      returned: [`returned for changes${by}`, '退回'],
      withdrawn: [`withdrawn${by}`, '撤回'],
      finished: [`finished as ${entry.result}`, entry.result === 'approved' ? '审批结束，已通过' : '审批结束，已驳回'],
    } as const
  )[entry.action];
  const sentence = t(
    entry.nodeName ? en : en.charAt(0).toUpperCase() + en.slice(1),
    `${entry.action === 'finished' ? '' : who} ${zh}`.trim(),
  );
  const setOffBy = entry.setOffByUserId === 0 ? '' : displayName(entry.setOffByUserName, entry.setOffByUserId);
  const how = entry.automatic ? ` · ${describeAutomatic(setOffBy || undefined)[locale]}` : '';
  return [entry.nodeName, sentence + how, entry.comment].filter(Boolean).join(t(': ', '：'));
}
