// A timeline as a story: what people did, in sentences, with the engine's other events between.
import { indexBy } from '../../../../src/base/collections.ts';
import { t } from '../../language.ts';
import type { Timeline } from '../../types.ts';

type Entry = Timeline['history'][number];
export type TimelineEvent = Timeline['events'][number];

/** An entry of the history with the event that it came from, or an event that made no entry. */
export interface Chapter {
  round: number;
  at: string;
  entry?: Entry;
  event?: TimelineEvent;
}

export function chaptersOf({ history, events }: Timeline): Chapter[] {
  const byId = indexBy(events, (event): string | null => event.eventId);
  const isTold = new Set(history.map((entry) => entry.eventId));
  // Each other event follows the entry whose event was published before it.
  const following = new Map<string | null | undefined, TimelineEvent[]>();
  let previous: string | undefined;
  for (const event of events) {
    if (isTold.has(event.eventId)) previous = event.eventId;
    else following.set(previous, [...(following.get(previous) ?? []), event]);
  }
  const after = (eventId: string | null | undefined, round: number): Chapter[] =>
    (following.get(eventId) ?? []).map((event) => ({ round, at: event.occurredAt, event }));

  const told = history.flatMap((entry): Chapter[] => {
    const { round, at, eventId } = entry;
    return [{ round, at, entry, event: byId.get(eventId) }, ...after(eventId, round)];
  });
  // Earlier entries have lost their events to retention, or to the limit.
  const first = told.findIndex((chapter) => chapter.event);
  const at = first < 0 ? told.length : first;
  return told.toSpliced(at, 0, ...after(undefined, told[at - 1]?.round ?? 1));
}

export function sentenceOf(entry: Entry): string {
  const name = (userName: string | null, id: Entry['userId']): string => userName || (id === null ? '' : `#${id}`);
  const [user, holder] = [name(entry.userName, entry.userId), name(entry.forUserName, entry.forUserId)];
  const who = holder ? t(`${user} (for ${holder})`, `${user}（代 ${holder}）`) : user;
  const to = name(entry.toUserName, entry.toUserId);
  const by = who && ` by ${who}`;
  const [en, zh] = (
    {
      submitted: [`submitted${by}`, '发起申请'],
      resubmitted: [`resubmitted${by}`, '重新提交'],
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
  const deed = t(
    entry.nodeName ? en : en.charAt(0).toUpperCase() + en.slice(1),
    `${entry.action === 'finished' ? '' : who} ${zh}`.trim(),
  );
  return [entry.nodeName, deed, entry.comment].filter(Boolean).join(t(': ', '：'));
}
