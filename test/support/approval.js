export const PEOPLE = { initiator: 1, manager: 2, finance: 3, copied: 4 };
export const ALL_CHANNELS = { notifyChannels: { email: true, sms: true, smsTemplateId: 7 } };

let nextInstanceId = 1;

/** Makes the events of one approval. Only its instance events carry the instance, and only the first the snapshot. */
export function approval({ settings = {}, nodes = [], instanceId = nextInstanceId++, ...fields } = {}) {
  const common = { instanceId, definitionId: 'purchase' };
  const instance = {
    title: '采购申请',
    serialNo: 'CG-1',
    initiatorId: PEOPLE.initiator,
    initiatorName: '申请人',
    ...fields,
  };
  return {
    instanceId,
    created: () => ({
      ...common,
      type: 'instance.created',
      instance: { ...instance, status: 'running', definitionSnapshot: { flowData: { settings, nodes } } },
    }),
    ended: (status) => ({ ...common, type: `instance.${status}`, instance: { ...instance, status } }),
    task(verb, id, assigneeId, more = {}) {
      const status =
        { approved: 'approved', rejected: 'rejected', skipped: 'skipped', reduceSigned: 'skipped' }[verb] ?? 'pending';
      return {
        ...common,
        type: `task.${verb}`,
        task: { id, nodeKey: 'finance', nodeName: '财务审批', status, assigneeId, ...more },
      };
    },
  };
}
