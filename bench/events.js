// What the benchmark publishes.
let sequence = 0;

const instanceOf = (instanceId, status) => ({
  title: `Purchase request ${instanceId}`,
  serialNo: `CG-${instanceId}`,
  status,
  initiatorId: instanceId % 500,
  initiatorName: 'Initiator',
  formData: { item: 'Laptop', quantity: 3, amount: 25800, supplier: 'Supplier', note: '' },
});

function eventOf(type, instanceId, fields, bytes = 1024) {
  const event = {
    eventId: `e${++sequence}`,
    type,
    instanceId,
    definitionId: 1,
    actor: { userId: 12 },
    instance: instanceOf(instanceId, 'running'),
    ...fields,
  };
  event.instance.formData.note = 'x'.repeat(Math.max(0, bytes - JSON.stringify(event).length));
  return event;
}

const taskOf = (id, status, assigneeId) => ({
  task: { id, nodeKey: `step${id}`, nodeName: `Step ${id}`, status, assigneeId },
});

/** A `task.approved` of this size, with its instance, which no other event shares. */
export function plainEvent(bytes) {
  return eventOf('task.approved', sequence + 1, taskOf(1, 'approved', sequence % 500), bytes);
}

/** The ten events of a two-step approval, which between them make notifications, cards and pushes. */
function approvalEvents() {
  const id = sequence + 1;
  const step = (number) => {
    const [node, assignee] = [{ nodeKey: `step${number}`, nodeName: `Step ${number}` }, (id + number) % 500];
    return [
      eventOf('node.entered', id, node),
      eventOf('task.created', id, taskOf(number, 'pending', assignee)),
      eventOf('task.approved', id, taskOf(number, 'approved', assignee)),
      eventOf('node.left', id, node),
    ];
  };
  return [
    eventOf('instance.created', id),
    ...step(1),
    ...step(2),
    eventOf('instance.approved', id, { instance: instanceOf(id, 'approved') }),
  ];
}

export const plainEvents = (count, bytes) => Array.from({ length: count }, () => plainEvent(bytes));
export const mixedEvents = (count) => Array.from({ length: count / 10 }, approvalEvents).flat();

/** A body as an ERP might want it. */
export const VOUCHER = {
  Model: {
    FBillNo: '{{serialNo}}',
    FSource: 'approval {{instanceId}} ({{eventId}})',
    FDate: "{{event.occurredAt | date: 'yyyy-MM-dd HH:mm:ss'}}",
    FStatus: "{{event.task.status | map: 'approved' = 'A', 'rejected' = 'R'}}",
    FSupplier: '{{formData.supplier}}',
    FMemo: '{{formData.memo ?? null}}',
    FNote: '{{formData.note}}',
    FEntity: [
      { FItem: '{{formData.item}}', FQty: '{{formData.quantity}}', FAmount: '{{formData.amount | times: 100}}' },
    ],
  },
};
