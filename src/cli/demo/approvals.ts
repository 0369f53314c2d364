import type { EventInput, WorkflowInstance, WorkflowTask } from '../../events/schema.ts';

export const INITIATOR = { userId: 7, name: '申请人' };
export const APPROVER = { userId: 12, name: '财务经理' };
export const DEPUTY = { userId: 13, name: '财务主管' };

export const DEFINITIONS = {
  purchase: { name: '采购审批', prefix: 'CG' },
  payment: { name: '付款审批', prefix: 'FK' },
  expense: { name: '费用报销', prefix: 'BX' },
};
export type DefinitionId = keyof typeof DEFINITIONS;

export const SETTINGS = {
  notifyChannels: { email: true, sms: true, chat: true, smsTemplateId: 'approval' },
  print: { autoArchive: true },
  cardFields: ['金额', '用途'],
};

/** Makes a task one that either of two candidates may take. */
const GROUP_TASK_FIELDS = { assigneeId: null, assigneeName: null, candidateIds: [APPROVER.userId, DEPUTY.userId] };
const REMIND = { afterSec: 2 };

const NODE = { nodeKey: 'finance', nodeName: '财务审批' };

export class SampleApproval {
  readonly #instance: WorkflowInstance;
  readonly #task: WorkflowTask;

  constructor(
    readonly instanceId: number,
    private readonly definitionId: DefinitionId,
    title: string,
    formData: Record<string, unknown>,
    listenerUrl: string,
    isForGroup = false,
  ) {
    const { name: definitionName, prefix } = DEFINITIONS[definitionId];
    const nodeListeners = [{ type: 'webhook' as const, url: listenerUrl, events: ['onApprove' as const] }];
    const settings = isForGroup ? { ...SETTINGS, remind: REMIND } : SETTINGS;
    this.#instance = {
      title,
      status: 'running',
      serialNo: `${prefix}-${instanceId}`,
      definitionName,
      initiatorId: INITIATOR.userId,
      initiatorName: INITIATOR.name,
      formData,
      bizType: definitionId,
      bizId: instanceId,
      definitionSnapshot: { flowData: { settings, nodes: [{ data: { key: NODE.nodeKey, nodeListeners } }] } },
    };
    this.#task = {
      id: instanceId,
      ...NODE,
      status: 'pending',
      assigneeId: APPROVER.userId,
      assigneeName: APPROVER.name,
      ...(isForGroup && GROUP_TASK_FIELDS),
    };
  }

  submit(): EventInput[] {
    const common = this.#common(INITIATOR);
    return [
      { ...common, type: 'instance.created' },
      { ...common, type: 'node.entered', ...NODE },
      { ...common, type: 'task.created', task: this.#task },
    ];
  }

  decide(status: 'approved' | 'rejected', comment: string | null, by = APPROVER): EventInput[] {
    const common = this.#common(by);
    return [
      {
        ...common,
        type: `task.${status}`,
        task: { ...this.#task, status, assigneeId: by.userId, assigneeName: by.name },
        comment,
      },
      { ...common, type: 'node.left', ...NODE },
      { ...common, type: `instance.${status}`, instance: { ...this.#instance, status } },
    ];
  }

  #common(
    actor: typeof INITIATOR,
  ): Pick<EventInput<'instance.created'>, 'instanceId' | 'definitionId' | 'actor' | 'instance'> {
    return { instanceId: this.instanceId, definitionId: this.definitionId, actor, instance: this.#instance };
  }
}

export const PURCHASE = {
  用途: '研发部新员工入职',
  金额: 28590,
  明细: [
    { 品名: '笔记本电脑', 数量: 3, 单价: 8600 },
    { 品名: '显示器', 数量: 3, 单价: 930 },
  ],
};
