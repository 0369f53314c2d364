// Books each approved payment once. Load schema.sql first.
// DATABASE_URL=… SECRET=… PORT=8080 node receiver.mjs
import { createServer } from 'node:http';
import pg from 'pg';
import { createReceiver, Refusal } from 'zenith-bus/receiver';

const db = new pg.Pool({ connectionString: process.env.DATABASE_URL }).on('error', console.error);

const receiver = createReceiver({
  secret: process.env.SECRET,
  db,
  key: (event) => event.instanceId,
  async handle({ type, tenantId, instanceId, instance }, tx) {
    if (type !== 'instance.approved') throw new Refusal('Only an approval is paid');
    const amount = String(instance.formData?.amount);
    if (!/^\d+(\.\d+)?$/.test(amount)) throw new Refusal('The form has no amount');
    await tx.query('insert into payments values ($1, $2, $3)', [tenantId ?? '', instanceId, amount]);
  },
});

const server = createServer(receiver).listen(process.env.PORT ?? 8080, '127.0.0.1', () =>
  console.log(`listening on http://127.0.0.1:${server.address().port}`),
);
