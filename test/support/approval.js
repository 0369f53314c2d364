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

/** Approved at 25,800, returned, and resubmitted at 19,800, with a claim, a transfer and an added signer. */
export function twoRounds(fields = {}) {
  const settings = { print: { autoArchive: true }, fieldLabels: { amount: '金额', item: '物品' } };
  const round = (amount) =>
    approval({
      settings,
      definitionName: '采购审批',
      ...fields,
      instanceId,
      formData: { item: '笔记本电脑', amount, ...fields.formData },
    });
  const instanceId = fields.instanceId ?? nextInstanceId++;
  const [first, second] = [round(25800), round(19800)];
  const names = { 2: '部门经理', 3: '财务经理', 5: '财务主管', 6: '法务' };
  const task = (verb, id, user, more, event) => ({
    ...first.task(verb, id, user, { nodeName: id === 1 ? '部门审批' : '财务审批', assigneeName: names[user], ...more }),
    ...event,
  });
  const events = [
    first.created(),
    task('created', 1, 2),
    task('approved', 1, 2, {}, { comment: '同意' }),
    task('created', 2, null, { candidateIds: [3, 5] }),
    task('assigned', 2, 3),
    task('transferred', 2, 5, {}, { comment: '请代为处理' }),
    task('rejected', 2, 5, {}, { comment: '超出预算' }),
    { ...first.ended('returned'), actor: { userId: 5 }, comment: '请压到两万以内' },
    second.created(),
    task('created', 1, 2),
    task('addSigned', 3, 6, {}, { actor: { userId: 2 } }),
    task('approved', 3, 6),
    task('approved', 1, 2, {}, { comment: '同意' }),
    second.ended('approved'),
  ];
  return { instanceId, events };
}
