// A year of made-up approvals, which the demo imports so that its reports have something to show.
import { inBatches } from '../../base/collections.ts';
import { MAX_PUBLISH_EVENTS } from '../../events/publish.ts';
import type { EventInput } from '../../events/schema.ts';
import type { CallApi } from '../client.ts';
import { DEFINITIONS, type DefinitionId, INITIATOR } from './approvals.ts';

const APPROVALS = 240;
const HOUR_MS = 60 * 60 * 1000;
const YEAR_HOURS = 360 * 24;
const DUE_HOURS = 72;

/** Each step's name, its holders, and the hours that it usually takes. Nobody here is one of the demo's own users. */
type Step = [name: string, holders: string[], hours: number];
const MANAGER: Step = ['部门审批', ['研发总监', '市场总监', '销售总监'], 6];
const STEPS: Record<DefinitionId, Step[]> = {
  purchase: [MANAGER, ['法务审核', ['法务专员'], 52], ['采购复核', ['采购主管'], 15]],
  payment: [MANAGER, ['总经理审批', ['总经理'], 30]],
  expense: [MANAGER, ['票据核验', ['出纳'], 11]],
};

export async function importPast(call: CallApi): Promise<void> {
  const events = Array.from({ length: APPROVALS }, (_, n) => playApproval(n)).flat();
  for (const batch of inBatches(events, MAX_PUBLISH_EVENTS))
    await call('POST', '/api/workflows/events?import=true', batch);
}

function playApproval(n: number): EventInput[] {
  const definitionId = Object.keys(STEPS)[n % 3] as DefinitionId;
  const { name, prefix } = DEFINITIONS[definitionId];
  const formData = { 用途: '往期示例', 金额: Math.round(50_000 + 3_000_000 * Math.random() ** 2) / 100 };
  const instance = {
    title: `${name}（往期 ${n + 1}）`,
    serialNo: `${prefix}-H${n + 1}`,
    initiatorId: INITIATOR.userId,
    formData,
  };
  // More of them are recent.
  let at = Date.now() - YEAR_HOURS * HOUR_MS * (1 - n / APPROVALS) ** 1.3;
  const events: EventInput[] = [];
  const publish = (type: string, fields: object): number =>
    events.push({
      type,
      eventId: `past-${n + 1}-${events.length + 1}`,
      instanceId: `past-${n + 1}`,
      definitionId,
      occurredAt: new Date(at).toISOString(),
      ...fields,
    } as EventInput);

  publish('instance.created', { instance: { ...instance, status: 'running' } });
  let result = 'approved';
  for (const [step, [nodeName, holders, hours]] of STEPS[definitionId].entries()) {
    const holder = holders[Math.floor(Math.random() * holders.length)];
    const dueAt = new Date(at + DUE_HOURS * HOUR_MS).toISOString();
    const task = {
      id: step + 1,
      nodeKey: `step${step + 1}`,
      nodeName,
      assigneeId: holder,
      assigneeName: holder,
      dueAt,
    };
    publish('task.created', { task: { ...task, status: 'pending' } });
    at += hours * HOUR_MS * (0.3 - Math.log(1 - Math.random()));
    if (at > Date.now() || (n > 0.8 * APPROVALS && Math.random() < hours / 100)) return events;
    if (Math.random() < 0.07) result = Math.random() < 0.6 ? 'rejected' : 'returned';
    const status = result === 'approved' ? result : 'rejected';
    publish(`task.${status}`, { task: { ...task, status } });
    if (result !== 'approved') break;
  }
  publish(`instance.${result}`, { instance: { ...instance, status: result } });
  return events;
}
