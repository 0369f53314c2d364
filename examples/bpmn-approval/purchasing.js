// The application: a table of purchases, their approvals, and the bus embedded between them.
import { PGlite } from '@electric-sql/pglite';
import { createBus, HostRefusal } from 'zenith-bus';
import { Approval } from './approval.js';

export async function openPurchasing(busOptions) {
  const db = await PGlite.create();
  await db.exec(`create table purchases (
    id serial primary key, item text, amount numeric, status text default 'draft', approval_id integer, payment_id integer)`);
  const approvals = new Map();

  function approvalOf(instanceId) {
    if (!approvals.has(instanceId)) throw new HostRefusal(`There is no approval ${instanceId}.`);
    return approvals.get(instanceId);
  }

  async function startApproval(definitionId, fields) {
    const id = approvals.size + 1;
    approvals.set(id, new Approval(bus, definitionId, { id, ...fields }));
    await approvals.get(id).start();
    return id;
  }

  const bus = await createBus({
    ...busOptions,
    host: {
      getInstance: ({ instanceId }) => ({ instance: approvals.get(instanceId)?.instance ?? null }),
      actOnTask: (input) => approvalOf(input.instanceId).decide(input),
      startWorkflow: async ({ definitionId, title, formData, initiatorId }) => ({
        instanceId: await startApproval(definitionId, { title, formData, initiatorId }),
      }),
      async updateField({ instanceId, fields }) {
        const { formData, bizId } = approvalOf(instanceId).instance;
        Object.assign(formData, fields);
        await db.query('update purchases set payment_id = $1 where id = $2', [formData.paymentId, bizId]);
      },
    },
  });

  // Setting a status twice does no harm, which is what the bridge asks of a handler.
  const setStatus = (status) => (event) =>
    db.query('update purchases set status = $1, approval_id = $2 where id = $3', [
      status,
      event.instanceId,
      event.instance.bizId,
    ]);
  bus.onWorkflowResult('purchase', {
    onCreated: setStatus('in review'),
    onApproved: setStatus('approved'),
    onRejected: setStatus('rejected'),
    onWithdrawn: setStatus('withdrawn'),
  });
  await bus.start();

  const list = async () => (await db.query('select * from purchases order by id')).rows;
  return {
    bus,
    list,
    async submit(formData) {
      const { rows } = await db.query('insert into purchases (item, amount) values ($1, $2) returning id', [
        formData.item,
        formData.amount,
      ]);
      const fields = {
        title: `采购：${formData.item}`,
        initiatorId: 'buyer',
        formData,
        bizType: 'purchase',
        bizId: rows[0].id,
      };
      return { purchaseId: rows[0].id, approvalId: await startApproval('purchase', fields) };
    },
    withdraw: (approvalId) => approvalOf(approvalId).withdraw(),
    close: () => bus.stop().then(() => db.close()),
  };
}
