// A user approves or rejects from a card, and the host is asked once.

import type { Caller } from '../../api/caller.ts';
import { showHostId } from '../../api/host-id.ts';
import { BusError, conflict } from '../../base/errors.ts';
import { text } from '../../base/text.ts';
import type { Writable } from '../../db/database.ts';
import { findOne } from '../../db/database.ts';
import { sql } from '../../db/sql.ts';
import type { HostPort } from '../../host/host.ts';
import { ownedBy } from '../../messages/user.ts';
import type { Outcome } from '../../outbound/outcome.ts';
import { type CardRow, type CardSettings, pushCards } from './card.ts';

const ENDINGS = { approve: 'approved', reject: 'rejected' };

export interface CardParts {
  db: Writable;
  host: HostPort;
  settings: CardSettings;
  timeoutMs: number;
}

type State = CardRow['state'];

export async function decideFromCard(
  { db, host, settings, timeoutMs }: CardParts,
  caller: Caller,
  id: number,
  decision: keyof typeof ENDINGS,
  comment: string | null,
): Promise<CardRow> {
  const theCard = sql`id = ${id} and ${ownedBy(caller)}`;
  const find = (): Promise<CardRow> =>
    findOne(db, text('card', '卡片'), sql`select * from zenith_bus.cards where ${theCard}`);
  const move = (from: State, to: State, ending: string | null = null): Promise<CardRow[]> =>
    db.query(sql`
      update zenith_bus.cards set state = ${to}, ending = ${ending}, updated_at = now()
      where ${theCard} and state = ${from} returning *`);

  // Unconfirmed is committed first, so that neither a second click nor a crash can lead to a second call.
  const [card] = settings.canAct ? await move('open', 'unconfirmed') : [];
  if (!card) throw notActionable(await find());

  const input = {
    instanceId: showHostId(card.instanceId),
    taskId: showHostId(card.taskId ?? ''),
    userId: showHostId(card.userId),
    decision,
    comment,
  };
  const terms = { tenantId: card.tenantId, operationKey: crypto.randomUUID(), timeoutMs };
  const { outcome } = await host.call({ operation: 'actOnTask', input, ...terms });
  if (outcome.kind === 'delivered') await move('unconfirmed', 'closed', ENDINGS[decision]);
  else if (outcome.kind !== 'unknown') await move('unconfirmed', 'open');

  const after = await find();
  await pushCards(db, [after], settings);
  if (outcome.kind !== 'delivered') throw decisionFailed(outcome);
  return after;
}

const CHECK_IN_HOST = text(
  'Your decision may or may not have been recorded. Check it in the approval system.',
  '无法确认你的操作是否已生效，请到审批系统中查看。',
);

function notActionable({ state }: CardRow): BusError {
  if (state === 'unconfirmed') return conflict('card_unconfirmed', CHECK_IN_HOST);
  if (state === 'closed') return conflict('card_closed', text('This task has already ended.', '该任务已结束。'));
  return conflict('no_host', text('Open the approval system to decide on this task.', '请到审批系统中处理该任务。'));
}

function decisionFailed({ kind, errorCode, errorMessage = '' }: Outcome): BusError {
  if (kind === 'unknown') return new BusError(502, 'card_unconfirmed', CHECK_IN_HOST);
  if (errorCode === 'host_refused') return conflict('host_refused', text(errorMessage, errorMessage));
  const why = text(
    'The approval system did not take the request. Nothing was changed.',
    '审批系统未接受该请求，未做任何更改。',
  );
  return new BusError(502, 'host_unavailable', why);
}
