import type { EventInput, WorkflowInstance } from './schema.ts';
import type { EventType } from './types.ts';
import { TASK_ENDINGS } from './types.ts';

/** A plausible event of each type, from one purchase approval. */
export function sampleEvent(type: EventType, instanceId = 1001): EventInput {
  const [family, verb] = type.split('.');
  const initiator = { userId: 7, name: '申请人' };
  const approver = { userId: 12, name: '财务经理' };
  const instance: WorkflowInstance = {
    id: instanceId,
    title: '采购申请：研发部笔记本电脑',
    serialNo: `CG-${instanceId}`,
    status: family === 'instance' && verb !== 'created' ? String(verb) : 'running',
    initiatorId: initiator.userId,
    initiatorName: initiator.name,
    definitionName: '采购审批',
    formData: { 物品: '笔记本电脑', 数量: 3, 金额: 25800 },
  };
  const node = { nodeKey: 'finance', nodeName: '财务审批', nodeType: 'approve' };
  const status = TASK_ENDINGS[type] ?? 'pending';
  const comment = { approved: '同意，按预算执行。', rejected: '超出本季度预算。' }[status as string];
  const task = { id: instanceId * 10 + 1, ...node, status, assigneeId: approver.userId, assigneeName: approver.name };

  return {
    type,
    instanceId,
    definitionId: 1,
    actor: comment || /approved|rejected|returned/.test(type) ? approver : initiator,
    instance,
    ...(family === 'node' && node),
    ...(family === 'task' && { task: { ...task, comment }, comment }),
  } as EventInput;
}

/** A sample that may really be sent. Its ids are 0, so that it touches no real instance, definition, task or person. */
export function harmlessSample(type: EventType): EventInput {
  return JSON.parse(JSON.stringify(sampleEvent(type)), (key, value) =>
    key === 'id' || key.endsWith('Id') ? 0 : key === 'serialNo' ? 'TEST' : value,
  );
}
