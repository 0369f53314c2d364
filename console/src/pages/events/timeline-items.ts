// Merges an instance's history with its other events into one list, and describes each entry in a sentence.
import { describeAutomatic } from '../../../../src/approvals/actions.ts';
import { groupBy, indexBy } from '../../../../src/base/collections.ts';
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
  // An event that made several entries, such as a result that ends tasks, is shown with the last.
  const lastEntries = indexBy(history, (entry) => entry.eventId);
  const others = events
    .filter(({ eventId }) => !lastEntries.has(eventId))
    .sort((a, b) => a.occurredAt.localeCompare(b.occurredAt));
  const byPlace = groupBy(others, ({ occurredAt }) => history.findLastIndex(({ at }) => at <= occurredAt));
  const itemsAfter = (place: number): TimelineItem[] =>
    (byPlace.get(place) ?? []).map((event) => ({ round: history[place]?.round ?? 1, at: event.occurredAt, event }));
  const items = history.flatMap((entry, place): TimelineItem[] => {
    const { round, at, eventId } = entry;
    const event = lastEntries.get(eventId) === entry ? byId.get(eventId) : undefined;
    return [{ round, at, entry, event }, ...itemsAfter(place)];
  });
  return [...itemsAfter(-1), ...items];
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
